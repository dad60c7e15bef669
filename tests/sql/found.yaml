# What random queries found, once shrunk.
oracle: DuckDB
tables:
  a: k INT, n INT, s TEXT, ts TIMESTAMP
cases:
  - name: hop whose offset is longer than its size, which is no multiple of its slide
    sql: |
      SELECT window_start, window_end
      FROM TABLE(HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '4' SECOND, INTERVAL '10' SECOND, INTERVAL '13' SECOND))
    batch: SELECT window_start, window_end FROM hops(a, 4, 10, shift := 13)
    rows:
      a: [{ts: "1970-01-01T00:00:09Z"}]
  - name: rollup of a column that the other keys determine
    sql: SELECT k, total, count(*) AS keys FROM (SELECT k, count(*) AS total FROM a GROUP BY k) GROUP BY k, ROLLUP (total)
    rows:
      a: [{k: 1}]
  - name: range over ranks
    sql: |
      SELECT n, count(*) OVER (ORDER BY place RANGE BETWEEN 1 PRECEDING AND CURRENT ROW) AS near,
             count(*) OVER (ORDER BY place - 2 DESC RANGE BETWEEN 2 PRECEDING AND CURRENT ROW) AS further
      FROM (SELECT n, rank() OVER (ORDER BY n) AS place FROM a)
    rows:
      a: [{n: 1}, {n: 1}, {n: 2}, {n: 3}, {n: 4}]
  - name: rollup of a column that a key given by position determines
    sql: SELECT k, total, count(*) AS keys FROM (SELECT k, count(*) AS total FROM a GROUP BY k) GROUP BY 1, ROLLUP (total)
    rows:
      a: [{k: 1}]
  - name: unnest that follows no table
    sql: SELECT x FROM UNNEST([1, 2]) AS u(x) WHERE x NOT IN (SELECT k FROM a)
    rows:
      a: [{k: 1}]
  - name: temporal join between a delete and the next insert of its key
    tables:
      v: {schema: "id INT, ts TIMESTAMP", primaryKey: [id]}
    sql: SELECT a.k, v.ts FROM a LEFT JOIN v FOR SYSTEM_TIME AS OF a.ts ON a.k = v.id
    batch: SELECT 1, NULL
    rows:
      a: [{k: 1, ts: "1970-01-01T00:00:02Z"}]
      v:
        - {id: 1, ts: "1970-01-01T00:00:01Z"}
        - {id: 1, ts: "1970-01-01T00:00:02Z", deleted: true}
        - {id: 1, ts: "1970-01-01T00:00:03Z"}
  - name: first rows under a second bound that lets none through
    sql: |
      SELECT k FROM (SELECT k, row_number() OVER (PARTITION BY k ORDER BY ts) AS place FROM a QUALIFY place = 1)
      WHERE place < 1 UNION ALL SELECT n FROM a
    appends: true
    rows:
      a: [{k: 1, n: 2, ts: "1970-01-01T00:00:09Z"}]
  - name: in a count of no rows
    sql: SELECT k FROM a WHERE k IN (SELECT total FROM (SELECT count(*) AS total FROM a WHERE n > 5))
    rows:
      a: [{k: 0, n: 1}]
  - name: temporal join whose condition bounds a rank of its left side
    sql: |
      SELECT l.k, r.n FROM (SELECT k, ts, rank() OVER (ORDER BY ts) AS place FROM a) AS l
      JOIN a FOR SYSTEM_TIME AS OF l.ts AS r ON l.k = r.k AND l.place <= 1
    batch: SELECT k, n FROM a QUALIFY rank() OVER (ORDER BY ts) <= 1
    appends: true
    rows:
      a: [{k: 1, n: 2, ts: "1970-01-01T00:00:08Z"}, {k: 1, n: 3, ts: "1970-01-01T00:00:09Z"}]
  - name: window join that first compares unlike window columns
    steps:
      - name: w
        sql: SELECT k, window_start AS t0, window_end AS t1 FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '7' SECOND))
    sql: |
      SELECT l.t0, l.t1, count(*) AS pairs, count(r.k) AS matches
      FROM w AS l LEFT JOIN w AS r ON l.t1 = r.t0 AND l.t0 = r.t0 AND l.t1 = r.t1 GROUP BY l.t0, l.t1
    batch: SELECT window_start, window_end, count(*), 0 FROM tumbles(a, 7) GROUP BY ALL
    appends: true
