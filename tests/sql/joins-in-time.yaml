# Interval joins and temporal joins. `v` is a table with versions, all of which `batch` finds in `v_changes`.
oracle: DuckDB
seeds: 3
tables:
  t: {schema: "k INT, n INT, ts TIMESTAMP", mostRows: 100, largeRows: 2000}
  u: {schema: "k INT, n INT, ts TIMESTAMP", distinctTimes: true, mostRows: 60, largeRows: 0}
  v: {schema: "id INT, n INT, ts TIMESTAMP", primaryKey: [id], mostRows: 60, largeRows: 2000}
cases:
  - name: interval join
    sql: |
      SELECT t.k, t.ts, u.ts AS later FROM t JOIN u ON t.k = u.k AND u.ts BETWEEN t.ts AND t.ts + INTERVAL '5' SECOND
    appends: true
  - name: rows without a partner in their interval
    sql: |
      SELECT t.k, t.ts FROM t LEFT JOIN u ON t.k = u.k AND u.ts > t.ts AND u.ts < t.ts + INTERVAL '10' SECOND
      WHERE u.k IS NULL
    appends: true
  - name: full interval join with a further condition
    sql: |
      SELECT t.n, t.ts, u.n AS m, u.ts AS other FROM t FULL JOIN u
      ON t.k = u.k AND t.n < u.n AND t.ts BETWEEN u.ts - INTERVAL '8' SECOND AND u.ts - INTERVAL '2' SECOND
    appends: true
  - name: windows after an interval join
    sql: |
      SELECT tumble(t.ts, INTERVAL '10 seconds') AS start, count(*) AS pairs
      FROM t JOIN u ON t.k = u.k AND u.ts BETWEEN t.ts - INTERVAL '3' SECOND AND t.ts + INTERVAL '20' SECOND GROUP BY 1
    batch: |
      SELECT bucket(t.ts, 10), count(*)
      FROM t JOIN u ON t.k = u.k AND u.ts BETWEEN t.ts - INTERVAL '3' SECOND AND t.ts + INTERVAL '20' SECOND GROUP BY 1
    appends: true
  - name: temporal join on the versions of a table
    sql: SELECT t.k, t.ts, v.n, v.ts AS since FROM t JOIN v FOR SYSTEM_TIME AS OF t.ts ON t.k = v.id
    batch: |
      SELECT t.k, t.ts, v.n, v.ts FROM t ASOF JOIN v_changes AS v ON t.k = v.id AND t.ts >= v.ts WHERE deleted IS NOT TRUE
    appends: true
  - name: left temporal join on a deduplication
    steps:
      # A deduplication drops a version that arrives after a newer one, so this first puts them in order.
      - {name: ordered, sql: "SELECT k, n, ts, count(*) OVER (PARTITION BY k ORDER BY ts) AS place FROM u"}
      - name: newest
        sql: SELECT * FROM ordered QUALIFY row_number() OVER (PARTITION BY k ORDER BY ts DESC) = 1
    sql: SELECT t.k, t.ts, r.n, r.place > 0 AS found FROM t LEFT JOIN newest FOR SYSTEM_TIME AS OF t.ts AS r ON t.k = r.k
    batch: SELECT t.k, t.ts, u.n, u.k = u.k FROM t ASOF LEFT JOIN u ON t.k = u.k AND t.ts >= u.ts
    appends: true
  - name: temporal join whose further condition does not reach older versions
    sql: SELECT t.k, t.ts, u.n FROM t JOIN u FOR SYSTEM_TIME AS OF t.ts ON t.k = u.k AND u.n > 0
    batch: SELECT t.k, t.ts, u.n FROM t ASOF JOIN u ON t.k = u.k AND t.ts >= u.ts WHERE u.n > 0
    appends: true
