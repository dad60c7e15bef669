# GROUP BY without a window, of which each key's last row counts.
tables:
  t: k TEXT, n INT, f DOUBLE, d DECIMAL(8, 2), b BOOLEAN, day DATE
  u: k TEXT, n INT
cases:
  - name: every aggregate
    sql: |
      SELECT k, count(*) AS total, count(n) AS ns, sum(n) AS n, avg(f) AS f, sum(d) AS d, min(day) AS first,
             max(b) AS b, count(*) FILTER (WHERE n > 1) AS big
      FROM t GROUP BY k
  - name: aggregates without a key
    sql: SELECT count(*) AS total, min(k) AS least, max(k) AS greatest, avg(n) AS mean FROM t
  - name: keys of every type
    sql: SELECT k, f, d, b, day, sum(n) AS n FROM t GROUP BY k, f, d, b, day
  - name: keys without aggregates
    sql: SELECT n % 3 AS remainder, length(k) AS length FROM t GROUP BY 1, 2
  - name: aggregate over a union
    sql: SELECT k, sum(n) * 2 AS twice FROM (SELECT k, n FROM t WHERE b UNION ALL SELECT k, n FROM u) GROUP BY k
