-- Each bidder's bids in every 10 seconds of processing time.
CREATE VIEW arrived_bid AS SELECT *, PROCTIME() AS arrival FROM bid;

CREATE TABLE q12 (
    bidder BIGINT, bids BIGINT, since TIMESTAMP(3), till TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = 'out/q12', 'format' = 'json');

INSERT INTO q12
SELECT bidder, COUNT(*), window_start, window_end
FROM TABLE(TUMBLE(TABLE arrived_bid, DESCRIPTOR(arrival), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;
