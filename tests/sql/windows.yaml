# Windows. DataFusion has none, so each case also asks its question with date_bin.
tables:
  t: k TEXT, n INT, ts TIMESTAMP
  u: k TEXT, n INT, ts TIMESTAMP
cases:
  - name: tumble
    sql: SELECT tumble(ts, INTERVAL '10 seconds') AS start, k, count(*) AS total, max(n) AS n FROM t GROUP BY 1, 2
    batch: SELECT date_bin('10 seconds', ts), k, count(*), max(n) FROM t GROUP BY 1, 2
  - name: tumble with having
    sql: SELECT tumble(ts, INTERVAL '3 seconds') AS start, sum(n) AS n FROM t GROUP BY 1 HAVING count(*) > 2
    batch: SELECT date_bin('3 seconds', ts), sum(n) FROM t GROUP BY 1 HAVING count(*) > 2
  - name: hop whose size is no multiple of its slide
    sql: SELECT hop(ts, INTERVAL '4 seconds', INTERVAL '10 seconds') AS start, n > 0 AS up, count(*) AS total FROM t GROUP BY 1, 2
    batch: |
      SELECT start, n > 0, count(*)
      FROM (SELECT *, date_bin('4 seconds', ts) - back AS start
            FROM t, (VALUES (INTERVAL '0 seconds'), (INTERVAL '4 seconds'), (INTERVAL '8 seconds')) AS steps(back))
      WHERE ts < start + INTERVAL '10 seconds' GROUP BY 1, 2
  - name: tumble over a union
    sql: |
      SELECT tumble(ts, INTERVAL '7 seconds') AS start, avg(n) AS mean
      FROM (SELECT ts, n FROM t UNION ALL SELECT ts, n * 2 FROM u) GROUP BY 1
    batch: |
      SELECT date_bin('7 seconds', ts), avg(n) FROM (SELECT ts, n FROM t UNION ALL SELECT ts, n * 2 FROM u) GROUP BY 1
  - name: windows of windows
    sql: |
      SELECT tumble(start, INTERVAL '20 seconds') AS start, max(total) AS busiest, count(*) AS keys
      FROM (SELECT tumble(ts, INTERVAL '6 seconds') AS start, k, count(*) AS total FROM t GROUP BY 1, 2) GROUP BY 1
    batch: |
      SELECT date_bin('20 seconds', start), max(total), count(*)
      FROM (SELECT date_bin('6 seconds', ts) AS start, k, count(*) AS total FROM t GROUP BY 1, 2) GROUP BY 1
  - name: running totals of windows
    sql: |
      SELECT k, count(*) AS windows, sum(total) AS total
      FROM (SELECT k, count(*) AS total FROM t GROUP BY k, tumble(ts, INTERVAL '5 seconds')) GROUP BY k
    batch: |
      SELECT k, count(*), sum(total) FROM (SELECT k, count(*) AS total FROM t GROUP BY k, date_bin('5 seconds', ts)) GROUP BY k
