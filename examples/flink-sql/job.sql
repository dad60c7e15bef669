SET 'pipeline.name' = 'revenue';
SET 'execution.checkpointing.interval' = '10 s';

CREATE TABLE orders (
  id BIGINT,
  country STRING,
  amount DECIMAL(10, 2),
  placed TIMESTAMP(3),
  WATERMARK FOR placed AS placed - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv');

CREATE TABLE revenue (`hour` TIMESTAMP(3), country STRING, total DECIMAL(12, 2))
WITH ('connector' = 'print');

INSERT INTO revenue
SELECT window_start, country, SUM(amount)
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(placed), INTERVAL '1' HOUR))
GROUP BY window_start, window_end, country;
