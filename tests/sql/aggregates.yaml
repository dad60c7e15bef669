# Aggregates whose input or result takes rows back. `c` changes, and `t` appends.
oracle: DuckDB
seeds: 3
tables:
  c: {schema: "id INT, k INT, n INT, s TEXT, f DOUBLE, d DECIMAL(8, 2), b BOOLEAN", primaryKey: [id], largeRows: 3000}
  t: {schema: "k INT, n INT, s TEXT", largeRows: 3000}
cases:
  - name: sums and counts of changes
    sql: SELECT k, count(*) AS total, count(s) AS texts, sum(n) AS n, sum(d) AS d, avg(f) AS f FROM c GROUP BY k
  - name: least and greatest of changes
    sql: SELECT k, min(n) AS n, max(s) AS s, min(d) AS d, max(f) FILTER (WHERE b) AS f FROM c GROUP BY k
  - name: aggregates of changes without a key
    sql: SELECT count(*) AS total, max(n) AS n FROM c
    batch: SELECT count(*), max(n) FROM c HAVING count(*) > 0
  - name: a group whose last row is deleted
    sql: SELECT k, count(*) AS total FROM c GROUP BY k
    rows:
      c: [{id: 1, k: 1}, {id: 2, k: 2}, {id: 1, deleted: true}, {id: 2, k: 3}]
  - name: distinct within aggregates
    sql: |
      SELECT k, count(DISTINCT s) AS texts, sum(DISTINCT n) AS n, count(DISTINCT n) FILTER (WHERE b) AS chosen
      FROM c GROUP BY k
  - name: distinct within aggregates of appends
    sql: SELECT k, count(DISTINCT s) AS texts, avg(DISTINCT n) AS n FROM t GROUP BY k
  - name: spread and booleans
    sql: |
      SELECT k, stddev(n) AS sample, stddev_pop(f) AS whole, var_samp(f) AS f, var_pop(n) AS n, bool_and(b) AS every,
             bool_or(n > 1) AS some_big
      FROM c GROUP BY k
  - name: percentiles
    sql: SELECT k, median(f) AS middle, percentile_cont(0.75) WITHIN GROUP (ORDER BY f) AS high FROM c GROUP BY k
  - name: first and last values in an order
    sql: |
      SELECT k, first_value(s ORDER BY n, id) AS first, last_value(n ORDER BY id) IGNORE NULLS AS last FROM c GROUP BY k
    batch: SELECT k, first(s ORDER BY n, id), last(n ORDER BY id) FILTER (n IS NOT NULL) FROM c GROUP BY k
  - name: arrays and text of a group
    sql: |
      SELECT k, array_agg(n ORDER BY id DESC) AS ns, string_agg(DISTINCT s, ',' ORDER BY s) AS texts FROM c GROUP BY k
  - name: having over appends
    sql: SELECT n, count(*) AS total FROM t GROUP BY n HAVING count(*) % 2 = 1
  - name: aggregate of an aggregate
    sql: SELECT total, count(*) AS keys, min(n) AS least FROM (SELECT n, count(*) AS total FROM t GROUP BY n) GROUP BY total
  - name: aggregate without its key
    sql: SELECT count(*) AS total FROM c GROUP BY n
  - name: aggregate without its key, which is a time of day
    sql: SELECT count(*) AS total FROM (SELECT to_timestamp_seconds(n % 5) AS ts FROM t WHERE n > 0) GROUP BY CAST(ts AS TIME)
    batch: SELECT count(*) FROM t WHERE n > 0 GROUP BY n % 5
  - name: rollup
    sql: SELECT k, b, grouping(k, b) AS level, sum(n) AS n FROM c GROUP BY ROLLUP (k, b) HAVING count(*) > 0
  - name: cube, whose nulls look like the input's
    sql: SELECT k, b, count(*) AS total FROM c GROUP BY CUBE (k, b) HAVING count(*) > 0
  - name: grouping sets
    sql: SELECT k, s, max(n) AS n FROM t GROUP BY GROUPING SETS ((k), (s), (k, s))
