-- Each view is a case. No row is late.
CREATE TABLE readings (k STRING, n INT, tag STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
WITH ('connector' = 'filesystem', 'path' = 'readings.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE stock (
    id INT, n INT, ts TIMESTAMP(3), PRIMARY KEY (id) NOT ENFORCED, WATERMARK FOR ts AS ts - INTERVAL '1' HOUR
) WITH ('connector' = 'filesystem', 'path' = 'stock.jsonl', 'format' = 'debezium-json');

CREATE VIEW sessions_one_gap_apart AS
SELECT k, window_start, window_end, window_time, COUNT(*) AS readings
FROM TABLE(SESSION(TABLE readings PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' MINUTE))
GROUP BY k, window_start, window_end, window_time;

CREATE VIEW sessions_without_a_key AS
SELECT SESSION_START(ts, INTERVAL '2' MINUTE) AS since, SESSION_END(ts, INTERVAL '2' MINUTE) AS till, SUM(n) AS total
FROM readings GROUP BY SESSION(ts, INTERVAL '2' MINUTE);

CREATE VIEW rows_with_their_session AS
SELECT k, n, window_start, window_end
FROM TABLE(SESSION(TABLE readings PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' MINUTE));

CREATE VIEW cumulating AS
SELECT window_start, window_end, SUM(n) AS total, COUNT(DISTINCT k) AS sensors
FROM TABLE(CUMULATE(TABLE readings, DESCRIPTOR(ts), INTERVAL '5' MINUTE, INTERVAL '20' MINUTE))
GROUP BY window_start, window_end;

CREATE VIEW tumbling_with_a_negative_offset AS
SELECT window_start, window_end, COUNT(*) AS readings
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' MINUTE, INTERVAL '-4' MINUTE))
GROUP BY window_start, window_end;

CREATE VIEW hopping_with_an_offset AS
SELECT window_start, window_end, MAX(n) AS highest
FROM TABLE(HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '5' MINUTE, INTERVAL '10' MINUTE, INTERVAL '1' MINUTE))
GROUP BY window_start, window_end;

CREATE VIEW hopping_by_a_slide_that_does_not_divide AS
SELECT HOP_START(ts, INTERVAL '7' MINUTE, INTERVAL '10' MINUTE) AS since, COUNT(*) AS readings
FROM readings GROUP BY HOP(ts, INTERVAL '7' MINUTE, INTERVAL '10' MINUTE);

CREATE VIEW windows_of_windows AS
WITH small AS (
    SELECT window_time AS ts, COUNT(*) AS readings
    FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '5' MINUTE))
    GROUP BY window_start, window_end, window_time
)
SELECT window_start, MAX(readings) AS most
FROM TABLE(TUMBLE(TABLE small, DESCRIPTOR(ts), INTERVAL '15' MINUTE))
GROUP BY window_start, window_end;

CREATE VIEW rollup_in_a_window AS
SELECT window_start, k, SUM(n) AS total
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '15' MINUTE))
GROUP BY window_start, window_end, ROLLUP (k);

CREATE VIEW windows_over_changes AS
SELECT window_start, COUNT(*) AS items, MAX(n) AS highest
FROM TABLE(TUMBLE(TABLE stock, DESCRIPTOR(ts), INTERVAL '10' MINUTE))
GROUP BY window_start, window_end;
