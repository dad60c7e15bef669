# Mistakes in SQL over the table `orders` of tests/e2e/authoring/messages.rs. Each is tried in both dialects, unless it
# has `only`. A ¦ marks where the message must point; without one it must point nowhere. `says` is a part of the message
# in the default dialect, and in Flink's too unless `flink` gives another.

# Names
- {sql: "SELECT ¦amont FROM orders", says: "there is no column `amont`; did you mean `amount`?"}
- {sql: "SELECT id,\n  ¦o.amont FROM orders o", says: "did you mean `amount`?"}
- {sql: "SELECT ¦orders.amount FROM orders o", says: "did you mean `o.amount`?"}
- {sql: "SELECT ¦zzzzz FROM orders", says: "write one of: id, name, amount"}
- {sql: 'SELECT ¦"Amount" FROM orders', says: "letter case matters, so write `amount`"}
- {sql: 'SELECT id FROM orders WHERE name = ¦"bob"', says: "in single quotes: 'bob'"}
- {sql: "SELECT 'amont' AS amont /* amont */ FROM orders WHERE ¦amont > 1", says: "no column `amont`"}
- {sql: "WITH w AS (SELECT id FROM orders WHERE name > '') SELECT ¦name FROM w", says: "write one of: id"}
- {sql: "SELECT ¦name FROM (SELECT id FROM orders WHERE name > '') w", says: "no column `name`"}
- {sql: "SELECT items[1].price AS p FROM orders WHERE ¦price > 1", says: "no column `price`"}
- {sql: "SELECT ¦id FROM orders a JOIN orders b ON a.id = b.id", says: "`id` is ambiguous"}
- {sql: "SELECT a.id FROM orders a JOIN orders b USING (¦idd)", says: "did you mean `id`?"}
- {sql: "SELECT id FROM ¦ordres", says: "named `ordres`; did you mean `orders`?"}
- {sql: "WITH big AS (SELECT id FROM orders) SELECT id FROM ¦bigg", says: "did you mean `big`?"}
- {sql: "SELECT ¦uper(name) FROM orders", says: "did you mean `upper`?", flink: "did you mean UPPER?"}
- {sql: "SELECT ¦cont(*) FROM orders", says: "did you mean `count`?", flink: "did you mean COUNT?"}
- {sql: "SELECT ¦qqqqqq(name) FROM orders", says: "`qqqqqq`; check its spelling", flink: "Flink; if it is a Java"}
- {sql: "SELECT ¦row_number() FROM orders", says: "needs an OVER"}
- {sql: "SELECT o.device.¦oss FROM orders o", says: "`device` has no field `oss`; did you mean `os`?"}
- {sql: "SELECT items[1].price AS p, device.¦price FROM orders", says: "write one of: os, v"}
- {sql: "SELECT items[1].¦prise FROM orders", says: "did you mean `price`?"}

# Within syntax that is rewritten before it is parsed
- {sql: "SELECT * FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(¦tss), INTERVAL '1' HOUR))", says: "did you mean `ts`?"}
- {sql: "SELECT * FROM TABLE(TUMBLE(TABLE ¦ordrs, DESCRIPTOR(ts), INTERVAL '1' HOUR))", says: "did you mean `orders`?"}
- {sql: "SELECT CAST(device AS ROW(os STRING, v INT)) AS d, ARRAY[id, ¦idd] AS a FROM orders", says: "no column `idd`"}
- {sql: "SELECT JSON_VALUE(¦nam, '$.a' RETURNING INT) AS a FROM orders", says: "did you mean `name`?"}
- {sql: "SELECT id FROM orders a FULL JOIN (SELECT ts AS id FROM orders) b USING (id)", says: "TIMESTAMP"}

# Syntax
- {sql: "¦SELEC id FROM orders", says: "expected SELECT, but found `SELEC`"}
- {sql: "SELECT id name ¦amount FROM orders", says: "expected a comma"}
- {sql: "SELECT (id\n¦FROM orders", says: "expected ), but found `FROM`"}
- {sql: "SELECT id FROM orders ¦WHERE -- none\n", says: "expected an expression, but nothing follows"}
- {sql: "SELECT ¦'abc FROM orders", says: "Unterminated string"}
- {sql: "SELECT id FROM orders WHERE name ¦REGEXP 'a'", says: "REGEXP is not supported"}
- {sql: "SELECT id FROM orders ¦PIVOT(sum(id) FOR name IN ('a'))", says: "Pivot is not supported"}
- {sql: 'SELECT ¦name COLLATE "x" FROM orders', says: "Collate is not supported"}
- {sql: "SELECT ¦ts + INTERVAL id DAY FROM orders", says: "INTERVAL takes a constant", only: DataFusion}
- {sql: "SELECT ts AT TIME ZONE 5 FROM orders", says: '"ts AT TIME ZONE 5"', only: Flink}
- {sql: "SELECT ¦upper(*) FROM orders", says: "`*` stands only in", flink: "UPPER is not supported"}
- {sql: "SELECT a.b.c.d.e.f FROM orders", says: "is no column"}
- {sql: "SELECT id FROM orders WHERE ¦id = @x", says: "`@x` has no value"}

# Types
- {sql: "SELECT id + 1 AS a, 2 * (¦name + 1) AS b FROM orders", says: "TEXT + BIGINT", flink: "(STRING, INT)"}
- {sql: "SELECT ¦x + 1 FROM (SELECT upper(name) AS x FROM orders) u", says: "TEXT + BIGINT", flink: "(STRING, INT)"}
- {sql: "SELECT id FROM orders WHERE id > 5 AND ¦ts > 5", says: "TIMESTAMP > BIGINT", flink: "cannot be compared"}
- {sql: "SELECT id FROM orders WHERE id IN (SELECT ¦ts * ts FROM orders)", says: "TIMESTAMP * TIMESTAMP", flink: "`*`"}
- {sql: "SELECT id FROM orders WHERE ¦device = 1", says: "ROW<os TEXT, v INT> =", flink: "ROW<os STRING, v INT>"}
- {sql: "SELECT id FROM orders WHERE ¦tags = 'a'", says: "ARRAY<TEXT> = TEXT", flink: "ARRAY<STRING>"}
- {sql: "SELECT id FROM orders WHERE ¦id = 'Int64'", says: "'Int64' is not of type BIGINT", flink: "BIGINT and STRING"}
- {sql: "SELECT id FROM orders WHERE ¦id LIKE 'a%'", says: "BIGINT and TEXT", flink: "(BIGINT, STRING)"}
- {sql: "SELECT id FROM orders WHERE ¦ts IN (1, 2)", says: "IN cannot"}
- {sql: "SELECT id FROM orders WHERE ¦ts BETWEEN 1 AND 2", says: "CAST one of them"}
- {sql: "SELECT id FROM orders WHERE ¦name AND id > 1", says: "must be a condition"}
- {sql: "SELECT id FROM orders WHERE NOT ¦name", says: "NOT needs a condition"}
- {sql: "SELECT id FROM orders ¦WHERE id", says: "need a condition, not BIGINT"}
- {sql: "SELECT id FROM (SELECT id FROM orders WHERE id > 1) u WHERE id", says: "need a condition"}
- {sql: "SELECT a.id FROM orders a JOIN orders b ¦ON a.id", says: "ON needs a condition"}
- {sql: "SELECT ¦CASE WHEN id > 1 THEN ts ELSE 1 END FROM orders", says: "CASE cannot combine TIMESTAMP"}
- {sql: "SELECT ¦coalesce(ts, 1) FROM orders", says: "does not take (TIMESTAMP, BIGINT)", flink: "cannot combine"}
- {sql: "SELECT sum(id) AS a, ¦sum(name) AS b FROM orders", says: "does not take (TEXT)", flink: "(STRING)"}
- {sql: "SELECT ¦upper(id, amount) FROM orders", says: "does not take (BIGINT, DECIMAL(9, 2))"}
- {sql: "SELECT CAST(¦tags AS DATE) FROM orders", says: "cannot be cast to DATE"}
- {sql: "SELECT ARRAY[¦1, ts] FROM orders", says: "ARRAY cannot combine"}
- {sql: "SELECT ¦id[1] FROM orders", says: "BIGINT has no elements"}
- {sql: "SELECT name.x FROM orders", says: "has no fields"}
- {sql: "SELECT * FROM (VALUES (1), (true)) v", says: "and BOOLEAN"}
- {sql: "SELECT id FROM orders UNION ALL SELECT ts FROM orders", says: "BIGINT and TIMESTAMP", only: DataFusion}
- {sql: "SELECT ¦date_trunc('dya', ts) FROM orders", says: "'dya' is not a unit", only: DataFusion}

# Clauses
- {sql: "SELECT max(name) AS m, ¦name FROM orders GROUP BY id", says: "column `name` must be in GROUP BY"}
- {sql: "SELECT id FROM orders ¦WHERE count(*) > 1", says: "write HAVING"}
- {sql: "SELECT sum() FROM orders", says: "SUM needs a value", only: Flink}
- {sql: "SELECT max(*) FROM orders", says: "MAX needs a value", only: Flink}
- {sql: "SELECT id FROM orders WHERE id = ?", says: "? has no value", only: Flink}
- {sql: "SELECT sum(count(*)) FROM orders", says: "cannot hold another"}
- {sql: "SELECT id FROM orders ¦WHERE row_number() OVER (ORDER BY ts) = 1", says: "cannot stand in WHERE"}
- {sql: "SELECT id FROM orders ¦ORDER BY id", says: "ORDER BY without LIMIT"}
- {sql: "SELECT id, lag(id) OVER (ORDER BY ts) AS l FROM orders ORDER BY id", says: "ORDER BY without LIMIT"}
- {sql: "SELECT count(*) FROM orders GROUP BY ¦tumble(name, INTERVAL '1' HOUR)", says: "over the event time"}
- {sql: "SELECT id + 1, id + 1 FROM orders", says: "is selected twice", only: DataFusion}
- {sql: "SELECT 1 AS n FROM orders GROUP BY count(*) - 1.5", says: "cannot stand here"}
- {sql: "SELECT id FROM orders WHERE id IN (SELECT tags FROM orders)", says: "CAST one"}
