# Joins without a bound in time. `l` and `r` change, and `t` and `u` append.
oracle: DuckDB
seeds: 3
tables:
  l: {schema: "id INT, k INT, n INT, s TEXT", primaryKey: [id], mostRows: 60, largeRows: 2000}
  r: {schema: "id INT, part TEXT, k BIGINT, n INT, s TEXT", primaryKey: [part, id], mostRows: 24, largeRows: 0}
  t: {schema: "k INT, n INT, s TEXT", mostRows: 60, largeRows: 2000}
  u: {schema: "k INT, n INT", mostRows: 16, largeRows: 0}
cases:
  - name: inner join of appends
    sql: SELECT t.k, t.s, u.n FROM t JOIN u ON t.k = u.k
    appends: true
  - name: inner join of changes with a further condition
    sql: SELECT l.id, l.s, r.id AS other, r.part FROM l JOIN r ON l.k = r.k AND l.n < r.n
  - name: left join of appends to a table by its key
    sql: SELECT t.k, t.n, l.s FROM u AS t LEFT JOIN l ON t.n = l.id
  - name: left join with conditions on each side
    sql: SELECT l.id, l.s, r.n FROM l LEFT JOIN r ON l.k = r.k AND l.n > 0 AND r.s <> 'a'
  - name: right join of appends
    sql: SELECT t.n, u.k, u.n AS m FROM t RIGHT JOIN u ON t.k = u.k AND t.n > u.n
  - name: full join on two keys
    sql: SELECT l.k, l.s, r.k AS other, r.n FROM l FULL JOIN r ON l.k = r.k AND l.n % 2 = r.n % 2
  - name: join on a null-safe key
    sql: SELECT l.k, l.n, r.s FROM l LEFT JOIN r ON (l.k IS NOT DISTINCT FROM r.k) AND l.n = r.n
  - name: join without an equality
    sql: SELECT r.id, r.n, u.n AS m FROM r FULL JOIN u ON r.n < u.n
  - name: cross join
    sql: SELECT r.s, u.k FROM r, u
  - name: join with using
    sql: SELECT k, l.s, u.n FROM l FULL JOIN u USING (k)
  - name: join of a table with itself
    sql: SELECT one.id, other.id AS next FROM r AS one LEFT JOIN r AS other ON one.n = other.id AND one.part = other.part
  - name: join of three tables, then grouped
    sql: |
      SELECT r.part, count(*) AS pairs, count(u.n) AS triples
      FROM l JOIN r ON l.id = r.id LEFT JOIN u ON l.k = u.k GROUP BY r.part
  - name: join of two aggregates in steps
    steps:
      - {name: totals, sql: "SELECT k, sum(n) AS total FROM t GROUP BY k"}
      - {name: peaks, sql: "SELECT k, max(n) AS peak FROM l GROUP BY k"}
    sql: SELECT coalesce(totals.k, peaks.k) AS k, total, peak FROM totals FULL JOIN peaks ON totals.k = peaks.k
  - name: join to a list of values
    sql: SELECT l.id, word FROM l LEFT JOIN (VALUES (0, 'none'), (1, 'one')) AS words(k, word) ON l.k = words.k
  - name: lateral subquery with an aggregate
    sql: SELECT l.id, others FROM l, LATERAL (SELECT count(*) AS others FROM r WHERE r.k = l.k) AS found
