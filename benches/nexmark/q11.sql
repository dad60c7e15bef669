-- User sessions: each bidder's bids, until a pause of more than 10 seconds.
CREATE TABLE q11 (
    bidder BIGINT, bids BIGINT, since TIMESTAMP(3), till TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = 'out/q11', 'format' = 'json');

INSERT INTO q11
SELECT bidder, COUNT(*), window_start, window_end
FROM TABLE(SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;
