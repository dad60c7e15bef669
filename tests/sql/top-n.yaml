# Top-N, deduplication and LIMIT. `c` changes, and `t` appends.
oracle: DuckDB
seeds: 3
tables:
  c: {schema: "id INT, k INT, n INT, s TEXT", primaryKey: [id], largeRows: 3000}
  t: {schema: "k INT, n INT, s TEXT, ts TIMESTAMP", distinctTimes: true, largeRows: 3000}
cases:
  - name: top three of changes with their places
    sql: |
      SELECT * FROM (SELECT k, id, n, row_number() OVER (PARTITION BY k ORDER BY n DESC, id) AS place FROM c)
      WHERE place <= 3
  - name: top three of appends without their places
    sql: SELECT k, n, s FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY n NULLS FIRST, s DESC) <= 3
  - name: rank with ties
    sql: SELECT k, id, rank() OVER (PARTITION BY k ORDER BY n) AS place FROM c QUALIFY place < 5
  - name: dense rank without a partition
    sql: SELECT id, s, dense_rank() OVER (ORDER BY s DESC) AS place FROM c QUALIFY place BETWEEN 2 AND 3
  - name: leaderboard of an aggregate
    steps:
      - {name: totals, sql: "SELECT n, count(*) AS total FROM t GROUP BY n"}
    sql: SELECT n, total, row_number() OVER (ORDER BY total DESC, n) AS place FROM totals QUALIFY place <= 5
  - name: last row in time
    sql: SELECT k, n, ts FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY ts DESC) = 1
  - name: first row in time
    sql: SELECT k, n, ts FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY ts) = 1
    appends: true
  - name: first row to arrive
    sql: SELECT k, s FROM t QUALIFY row_number() OVER (PARTITION BY k, s ORDER BY PROCTIME()) = 1
    batch: SELECT DISTINCT k, s FROM t
    appends: true
  - name: order by with limit
    sql: SELECT id, n FROM c ORDER BY n DESC, id LIMIT 10
  - name: order by with offset, on a column that is not selected
    sql: SELECT s FROM c ORDER BY id DESC OFFSET 3 ROWS FETCH FIRST 4 ROWS ONLY
