# Subqueries in expressions. `l` and `r` change, and `t` appends.
oracle: DuckDB
seeds: 3
tables:
  l: {schema: "id INT, k INT, n INT", primaryKey: [id], mostRows: 60, largeRows: 2000}
  r: {schema: "id INT, k BIGINT, n INT", primaryKey: [id], mostRows: 16, largeRows: 0}
  t: {schema: "k INT, n INT", mostRows: 12, largeRows: 0}
cases:
  - name: in
    sql: SELECT id, n FROM l WHERE k IN (SELECT k FROM r)
  - name: in, with the large table inside
    sql: SELECT k, n FROM t WHERE k IN (SELECT k FROM l WHERE l.n > t.n)
  - name: not in
    sql: SELECT id, k FROM l WHERE k NOT IN (SELECT k FROM r WHERE n > 0)
  - name: not in, while a null comes and goes
    sql: SELECT id, k FROM l WHERE k NOT IN (SELECT k FROM r)
    rows:
      l: [{id: 1, k: 1}, {id: 2, k: 2}, {id: 3}]
      r: [{id: 1, k: 1}, {id: 2}, {id: 2, deleted: true}]
  - name: not in, of a null in a table that becomes empty
    sql: SELECT id, k FROM l WHERE k NOT IN (SELECT k FROM r)
    rows:
      l: [{id: 1}]
      r: [{id: 1, k: 1}, {id: 1, deleted: true}]
  - name: correlated not in
    sql: SELECT id FROM l WHERE n NOT IN (SELECT n FROM r WHERE r.k = l.k)
  - name: exists with a further condition
    sql: SELECT id, n FROM l WHERE EXISTS (SELECT 1 FROM r WHERE r.k = l.k AND r.n <> l.n)
  - name: not exists
    sql: SELECT k, n FROM t WHERE NOT EXISTS (SELECT 1 FROM l WHERE l.k = t.k AND l.n > 1)
  - name: subqueries under or
    sql: SELECT id FROM l WHERE n IN (SELECT n FROM t) OR NOT EXISTS (SELECT 1 FROM r WHERE r.k = l.k)
  - name: in and exists as values
    sql: SELECT id, k IN (SELECT k FROM r) AS is_in, EXISTS (SELECT 1 FROM t WHERE t.n = l.n) AS is_there FROM l
  - name: any and all as values
    sql: SELECT id, n > ANY (SELECT n FROM r) AS above, n <= ALL (SELECT n FROM r WHERE r.k = l.k) AS least FROM l
  - name: scalar subquery in where
    sql: SELECT id, n FROM l WHERE n >= (SELECT max(n) - 1 FROM l)
  - name: scalar subquery over no rows
    sql: SELECT id, (SELECT count(*) FROM t WHERE n > 1000) AS none, (SELECT max(n) FROM t WHERE n > 1000) AS most FROM r
  - name: correlated count, which is 0 without a match
    sql: SELECT id, (SELECT count(*) FROM r WHERE r.k = l.k) AS matches FROM l
  - name: scalar subquery by a primary key
    sql: SELECT id, (SELECT r.n FROM r WHERE r.id = l.k) AS found FROM l
  - name: subquery in having
    sql: SELECT k, count(*) AS total FROM l GROUP BY k HAVING count(*) > (SELECT count(*) FROM r WHERE n > 1)
  - name: subquery within a subquery
    sql: SELECT id FROM l WHERE k IN (SELECT k FROM r WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.n = r.n))
