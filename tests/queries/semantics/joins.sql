-- Each view is a case. No row is late.
CREATE TABLE orders (id INT, currency STRING, amount INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE payments (order_id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
WITH ('connector' = 'filesystem', 'path' = 'payments.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE quotes (currency STRING, rate INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
WITH ('connector' = 'filesystem', 'path' = 'quotes.csv', 'format' = 'csv');

CREATE TABLE rates (
    currency STRING, rate INT, ts TIMESTAMP(3),
    PRIMARY KEY (currency) NOT ENFORCED, WATERMARK FOR ts AS ts - INTERVAL '1' HOUR
) WITH ('connector' = 'filesystem', 'path' = 'rates.jsonl', 'format' = 'debezium-json');

CREATE VIEW left_interval_join AS
SELECT o.id, CAST(p.ts AS TIMESTAMP(3)) AS paid
FROM orders o LEFT JOIN payments p ON p.order_id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '5' MINUTE;

CREATE VIEW full_interval_join_with_open_bounds AS
SELECT o.id, p.order_id
FROM orders o FULL JOIN payments p
    ON p.order_id = o.id AND p.ts > o.ts AND p.ts < o.ts + INTERVAL '5' MINUTE AND o.amount < 80;

CREATE VIEW window_after_interval_join AS
SELECT TUMBLE_START(ts, INTERVAL '10' MINUTE) AS since, COUNT(*) AS unpaid
FROM (
    SELECT o.ts FROM orders o
    LEFT JOIN payments p ON p.order_id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '5' MINUTE
    WHERE p.order_id IS NULL
)
GROUP BY TUMBLE(ts, INTERVAL '10' MINUTE);

CREATE VIEW full_window_join AS
SELECT o.id, p.order_id, COALESCE(o.window_start, p.window_start) AS since
FROM (SELECT * FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' MINUTE))) o
FULL JOIN (SELECT * FROM TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' MINUTE))) p
    ON p.order_id = o.id AND p.window_start = o.window_start AND p.window_end = o.window_end;

CREATE VIEW anti_window_join AS
SELECT id, window_end
FROM (SELECT * FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' MINUTE))) o
WHERE NOT EXISTS (
    SELECT * FROM (SELECT * FROM TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' MINUTE))) p
    WHERE p.order_id = o.id AND p.window_start = o.window_start AND p.window_end = o.window_end
);

CREATE VIEW temporal_join_with_a_delete AS
SELECT o.id, r.rate FROM orders o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON r.currency = o.currency;

CREATE VIEW temporal_join_with_a_condition AS
SELECT o.id, r.rate FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON r.currency = o.currency AND r.rate < 105;

CREATE VIEW latest_quotes AS
SELECT currency, rate, ts
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY currency ORDER BY ts DESC) AS place FROM quotes)
WHERE place = 1;

CREATE VIEW temporal_join_on_a_view AS
SELECT o.id, q.rate FROM orders o LEFT JOIN latest_quotes FOR SYSTEM_TIME AS OF o.ts q ON q.currency = o.currency;

CREATE VIEW left_join_on_changes AS
SELECT o.id, r.rate FROM orders o LEFT JOIN rates r ON r.currency = o.currency;

CREATE VIEW not_in_a_column_with_a_null AS
SELECT id FROM orders WHERE id NOT IN (SELECT order_id FROM payments);

CREATE VIEW null_not_in_a_column AS
SELECT id FROM orders WHERE currency NOT IN (SELECT currency FROM quotes);

CREATE VIEW null_not_in_nothing AS
SELECT id FROM orders WHERE currency NOT IN (SELECT currency FROM quotes WHERE rate < 0);

CREATE VIEW scalar_subquery AS
SELECT id, (SELECT COUNT(*) FROM payments WHERE order_id = id) AS payments
FROM orders WHERE amount > (SELECT AVG(amount) FROM orders);
