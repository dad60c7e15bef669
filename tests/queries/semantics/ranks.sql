-- Each view is a case. No row is late.
CREATE TABLE readings (k STRING, n INT, tag STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
WITH ('connector' = 'filesystem', 'path' = 'readings.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE VIEW first_of_tied_times AS
SELECT k, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) AS place FROM readings) WHERE place = 1;

CREATE VIEW last_of_tied_times AS
SELECT k, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS place FROM readings) WHERE place = 1;

CREATE VIEW first_to_arrive AS
SELECT k, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY PROCTIME()) AS place FROM readings) WHERE place = 1;

CREATE VIEW last_in_each_window AS
SELECT k, n, window_start
FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k ORDER BY ts DESC) AS place
    FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' MINUTE))
)
WHERE place = 1;

CREATE VIEW nulls_rank_lowest AS
SELECT k, n, place FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY n) AS place FROM readings) WHERE place <= 2;

CREATE VIEW highest_three AS
SELECT k, n FROM readings ORDER BY n DESC LIMIT 3;

CREATE VIEW over_with_peers AS
SELECT k, n, SUM(n) OVER (PARTITION BY k ORDER BY ts) AS total FROM readings;

CREATE VIEW over_a_range AS
SELECT k, n, COUNT(*) OVER w AS readings, AVG(n) OVER w AS average
FROM readings WINDOW w AS (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL '5' MINUTE PRECEDING AND CURRENT ROW);

CREATE VIEW over_rows_with_tied_times AS
SELECT k, n, SUM(n) OVER (PARTITION BY k ORDER BY ts ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) AS total FROM readings;

CREATE VIEW previous_reading AS
SELECT k, n, LAG(n) OVER (PARTITION BY k ORDER BY ts) AS previous FROM readings WHERE n NOT IN (2, 8);

CREATE VIEW values_in_order_of_arrival AS
SELECT k, LISTAGG(tag) AS tags, LISTAGG(DISTINCT tag, '|') AS distinct_tags, FIRST_VALUE(n) AS first_n, LAST_VALUE(n) AS last_n
FROM readings GROUP BY k;

CREATE VIEW counts_of_counts AS
SELECT readings, COUNT(*) AS sensors FROM (SELECT k, COUNT(n) AS readings FROM readings GROUP BY k) GROUP BY readings;

CREATE VIEW distinct_tags AS
SELECT DISTINCT tag FROM readings;

CREATE VIEW except_all AS
SELECT k FROM readings EXCEPT ALL SELECT k FROM readings WHERE n > 5;
