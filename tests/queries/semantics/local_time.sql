-- Each view is a case. The instants lie around both changes of New York's clocks in 2024.
SET 'table.local-time-zone' = 'America/New_York';

CREATE TABLE instants (ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
WITH ('connector' = 'filesystem', 'path' = 'instants.csv', 'format' = 'csv');

CREATE VIEW local_days AS
SELECT window_start, window_end, window_time, COUNT(*) AS instants
FROM TABLE(TUMBLE(TABLE instants, DESCRIPTOR(ts), INTERVAL '1' DAY))
GROUP BY window_start, window_end, window_time;

CREATE VIEW local_hours AS
SELECT window_start, window_end, COUNT(*) AS instants
FROM TABLE(TUMBLE(TABLE instants, DESCRIPTOR(ts), INTERVAL '1' HOUR))
GROUP BY window_start, window_end;

CREATE VIEW local_days_as_group_windows AS
SELECT TUMBLE_START(ts, INTERVAL '1' DAY) AS since, COUNT(*) AS instants
FROM instants GROUP BY TUMBLE(ts, INTERVAL '1' DAY);
