# OVER. Rows of `t` share times, those of `u` do not, and `c` changes.
oracle: DuckDB
seeds: 3
tables:
  t: {schema: "k INT, n INT, ts TIMESTAMP", largeRows: 3000}
  u: {schema: "k INT, n INT, s TEXT, ts TIMESTAMP", distinctTimes: true, largeRows: 3000}
  c: {schema: "id INT, k INT, n INT", primaryKey: [id], mostRows: 100, largeRows: 1000}
cases:
  - name: running totals, in which rows of one time count together
    sql: SELECT k, ts, sum(n) OVER w AS total, count(*) OVER w AS so_far FROM t WINDOW w AS (PARTITION BY k ORDER BY ts)
    appends: true
  - name: range of ten seconds
    sql: |
      SELECT k, ts, max(n) OVER w AS most, count(DISTINCT n) OVER w AS kinds FROM t
      WINDOW w AS (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL '10' SECOND PRECEDING AND CURRENT ROW)
    appends: true
  - name: the last four rows
    sql: |
      SELECT ts, avg(n) OVER w AS mean, min(s) OVER w AS least, array_agg(n) OVER w AS ns, first_value(s) OVER w AS first
      FROM u WINDOW w AS (PARTITION BY k ORDER BY ts ROWS BETWEEN 3 PRECEDING AND CURRENT ROW)
    appends: true
  - name: lag and lead in event time
    sql: |
      SELECT ts, lag(n) OVER w AS last, lag(s, 2, 'none') OVER w AS earlier, lead(n) OVER w AS next
      FROM u WINDOW w AS (PARTITION BY k ORDER BY ts)
    appends: true
  - name: two windows with different partitions
    sql: SELECT ts, count(*) OVER (PARTITION BY k ORDER BY ts) AS own, count(*) OVER (ORDER BY ts) AS everyone FROM t
    appends: true
  - name: over changes
    sql: |
      SELECT id, sum(n) OVER (w ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS total, lag(n) OVER w AS last,
             lead(n, 2) OVER w AS later, row_number() OVER w AS place
      FROM c WINDOW w AS (PARTITION BY k ORDER BY id)
  - name: range of numbers over changes
    sql: SELECT id, count(*) OVER (PARTITION BY k ORDER BY n DESC RANGE BETWEEN 2 PRECEDING AND CURRENT ROW) AS near FROM c
