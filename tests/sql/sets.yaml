# DISTINCT and the set operations. `c` and `d` change, and `t` and `u` append.
oracle: DuckDB
seeds: 3
tables:
  c: {schema: "id INT, k INT, b BOOLEAN, ns INT[]", primaryKey: [id], mostRows: 100, largeRows: 3000}
  d: {schema: "id INT, k BIGINT, b BOOLEAN", primaryKey: [id], mostRows: 30, largeRows: 3000}
  t: {schema: "k INT, b BOOLEAN", mostRows: 100, largeRows: 3000}
  u: {schema: "k INT, b BOOLEAN", mostRows: 12, largeRows: 0}
cases:
  - name: distinct appends
    sql: SELECT DISTINCT k, b FROM t
    appends: true
  - name: distinct changes
    sql: SELECT DISTINCT k, b FROM c
  - name: union of appends
    sql: SELECT k, b FROM t UNION SELECT k + 1, b FROM u
    appends: true
  - name: union of changes
    sql: SELECT k, b FROM c UNION SELECT k, b FROM d
  - name: union all of tables with the same keys
    sql: SELECT id, k FROM c UNION ALL SELECT id, k FROM d
  - name: union all of an aggregate and appends
    sql: SELECT k, count(*) AS n FROM t GROUP BY k UNION ALL SELECT k, 1 FROM u
  - name: intersect
    sql: SELECT k, b FROM c INTERSECT SELECT k, b FROM d
  - name: intersect all
    sql: SELECT k, b FROM c INTERSECT ALL SELECT k, b FROM t
  - name: except
    sql: SELECT k, b FROM t EXCEPT SELECT k, b FROM u
  - name: except all
    sql: SELECT k, b FROM c EXCEPT ALL SELECT k, b FROM d
  - name: unnest of changes
    sql: SELECT id, n FROM c LEFT JOIN UNNEST(ns) AS item(n) ON TRUE
