# Queries that look at one row at a time. docs/contributing.md describes this format.
tables:
  t: k TEXT, n INT, big BIGINT NOT NULL, f DOUBLE, d DECIMAL(8, 2), b BOOLEAN, day DATE
  u: k TEXT, n INT
cases:
  - name: every column
    sql: SELECT * FROM t
  - name: filter on a column that is not selected
    sql: SELECT k, d FROM t WHERE n > 0 OR b
  - name: expressions
    sql: |
      SELECT upper(k) || '!' AS word, n * big AS product, coalesce(f, 0) + 1 AS more, day + INTERVAL '1 day' AS next,
             CASE WHEN n <> 0 THEN big / n END AS quotient
      FROM t
  - name: union of two tables
    sql: SELECT k, n FROM t WHERE b UNION ALL SELECT k, -n FROM u
  - name: union of a table with itself
    sql: WITH some AS (SELECT k, n FROM u WHERE n < 1) SELECT * FROM some UNION ALL SELECT * FROM some
