# The window table functions and the older group windows. tests/sql/oracle/batch.py has the macros that `batch` calls.
oracle: DuckDB
seeds: 3
tables:
  t: {schema: "k INT, n INT, s TEXT, ts TIMESTAMP", mostRows: 150, largeRows: 3000}
  u: {schema: "k INT, n INT, ts TIMESTAMP", mostRows: 40, largeRows: 0}
cases:
  - name: tumble with an offset
    sql: |
      SELECT window_start, window_end, k, count(DISTINCT s) AS texts, median(CAST(n AS DOUBLE)) AS middle
      FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '-3' SECOND))
      GROUP BY window_start, window_end, k
    batch: |
      SELECT window_start, window_end, k, count(DISTINCT s), median(n) FROM tumbles(t, 10, shift := -3) GROUP BY ALL
    appends: true
  - name: rows of hopping windows
    sql: |
      SELECT k, ts, window_start, window_end
      FROM TABLE(HOP(TABLE u, DESCRIPTOR(ts), INTERVAL '4' SECOND, INTERVAL '12' SECOND, INTERVAL '1' SECOND))
    batch: SELECT k, ts, window_start, window_end FROM hops(u, 4, 12, shift := 1)
    appends: true
  - name: cumulate
    sql: |
      SELECT window_start, window_end, sum(n) AS n, max(s) AS s
      FROM TABLE(CUMULATE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '20' SECOND))
      GROUP BY window_start, window_end
    batch: SELECT window_start, window_end, sum(n), max(s) FROM cumulates(t, 5, 20) GROUP BY ALL
    appends: true
  - name: sessions by key
    sql: |
      SELECT k, window_start, window_end, count(*) AS total, min(n) AS n
      FROM TABLE(SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '3' SECOND))
      GROUP BY k, window_start, window_end
    batch: SELECT k, window_start, window_end, count(*), min(n) FROM sessions(t, k, 3) GROUP BY ALL
    appends: true
  - name: a row that joins two sessions exactly one gap away
    sql: |
      SELECT window_start, window_end, count(*) AS total
      FROM TABLE(SESSION(TABLE u, DESCRIPTOR(ts), INTERVAL '2' SECOND)) GROUP BY window_start, window_end
    batch: SELECT TIMESTAMP '1970-01-01 00:00:00', TIMESTAMP '1970-01-01 00:00:06', 3
    rows:
      u: [{ts: "1970-01-01T00:00:00Z"}, {ts: "1970-01-01T00:00:04Z"}, {ts: "1970-01-01T00:00:02Z"}]
  - name: group windows of sessions
    sql: |
      SELECT k, SESSION_START(ts, INTERVAL '2' SECOND) AS began, SESSION_END(ts, INTERVAL '2' SECOND) AS ended, sum(n) AS n
      FROM t GROUP BY k, SESSION(ts, INTERVAL '2' SECOND)
    batch: SELECT k, window_start, window_end, sum(n) FROM sessions(t, k, 2) GROUP BY ALL
    appends: true
  - name: windows over the time of windows
    steps:
      - name: short
        sql: |
          SELECT window_time AS ts, k, count(*) AS total FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND))
          GROUP BY window_start, window_end, window_time, k
    sql: |
      SELECT window_start, max(total) AS busiest FROM TABLE(TUMBLE(TABLE short, DESCRIPTOR(ts), INTERVAL '20' SECOND))
      GROUP BY window_start, window_end
    batch: |
      SELECT bucket(window_start, 20), max(total)
      FROM (SELECT window_start, k, count(*) AS total FROM tumbles(t, 5) GROUP BY ALL) GROUP BY ALL
    appends: true
  - name: top two of each window
    sql: |
      SELECT window_end, k, total
      FROM (SELECT window_start, window_end, k, count(*) AS total
            FROM TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND))
            GROUP BY window_start, window_end, k)
      QUALIFY row_number() OVER (PARTITION BY window_start, window_end ORDER BY total DESC, k) <= 2
    batch: |
      SELECT window_end, k, total FROM (SELECT window_end, k, count(*) AS total FROM hops(t, 5, 10) GROUP BY ALL)
      QUALIFY row_number() OVER (PARTITION BY window_end ORDER BY total DESC, k) <= 2
    appends: true
  - name: full join of windows
    sql: |
      SELECT l.window_start, l.n, r.window_end, r.n AS m
      FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND)) AS l
      FULL JOIN TABLE(TUMBLE(TABLE u, DESCRIPTOR(ts), INTERVAL '5' SECOND)) AS r
      ON l.window_start = r.window_start AND l.window_end = r.window_end AND l.k = r.k
    batch: |
      SELECT l.window_start, l.n, r.window_end, r.n
      FROM tumbles(t, 5) AS l FULL JOIN tumbles(u, 5) AS r ON l.window_start = r.window_start AND l.k = r.k
    appends: true
  - name: join on the start of the short spelling of windows
    sql: |
      SELECT l.start, l.k, l.total
      FROM (SELECT tumble(ts, INTERVAL '10 seconds') AS start, k, count(*) AS total FROM t GROUP BY 1, 2) AS l
      LEFT JOIN (SELECT tumble(ts, INTERVAL '10 seconds') AS start, max(k) AS k FROM u GROUP BY 1) AS r
      ON l.start = r.start AND l.k = r.k WHERE r.k IS NULL
    batch: |
      SELECT * FROM (SELECT bucket(ts, 10) AS start, k, count(*) FROM t GROUP BY ALL) AS l
      ANTI JOIN (SELECT bucket(ts, 10) AS start, max(k) AS k FROM u GROUP BY ALL) AS r USING (start, k)
    appends: true
