# Queries whose plans are easy to get wrong.
oracle: DuckDB
seeds: 3
tables:
  t: {schema: "k INT, n INT, ts TIMESTAMP", mostRows: 60, largeRows: 0}
  l: {schema: "id INT, k INT, n INT", primaryKey: [id], mostRows: 40, largeRows: 0}
  r: {schema: "id INT, m INT", primaryKey: [id], mostRows: 40, largeRows: 0}
cases:
  - name: the key of an updating result is not appended again
    sql: SELECT count(*) AS keys FROM (SELECT k FROM (SELECT k, sum(n) AS total FROM t GROUP BY k))
  - name: a limit without an order
    sql: SELECT count(*) AS few FROM (SELECT k FROM t LIMIT 3)
  - name: distinct on, without a further order
    sql: SELECT DISTINCT ON (k) k FROM l
  - name: above the mean of its own key
    sql: SELECT id FROM l WHERE n >= (SELECT avg(n) FROM l i WHERE i.k = l.k)
  - name: in the greatest of its own key
    sql: SELECT id FROM l WHERE n IN (SELECT max(n) FROM t WHERE t.k = l.k HAVING count(*) > 0) OR id = 1
  - name: tables in an order without equalities
    sql: SELECT l.id, t.n, r.m FROM t, r, l WHERE l.k = t.k AND l.id = r.id
  - name: the key after a full join with using
    sql: SELECT * FROM l FULL JOIN r USING (id)
  - name: the key after a right join with using, in an order
    sql: SELECT m FROM l RIGHT JOIN r USING (id) ORDER BY id DESC LIMIT 2
  - name: using with a subquery without a name
    sql: SELECT m, n FROM (SELECT k AS id, n FROM t) JOIN r USING (id)
