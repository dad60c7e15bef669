-- Hot items: every 2 seconds, the auctions with the most bids in the last 10.
CREATE TABLE q5 (
    auction BIGINT, bids BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'out/q5', 'format' = 'json');

INSERT INTO q5
WITH counts AS (
    SELECT auction, window_start, window_end, COUNT(*) AS bids
    FROM TABLE(HOP(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
    GROUP BY auction, window_start, window_end
)
SELECT c.auction, c.bids
FROM counts c
JOIN (SELECT window_start, window_end, MAX(bids) AS most FROM counts GROUP BY window_start, window_end) m
    ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids >= m.most;
