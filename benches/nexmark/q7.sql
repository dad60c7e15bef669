-- The highest bids of every 10 seconds.
CREATE TABLE q7 (
    auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` TIMESTAMP(3), extra VARCHAR
) WITH ('connector' = 'filesystem', 'path' = 'out/q7', 'format' = 'json');

INSERT INTO q7
SELECT b.auction, b.bidder, b.price, b.`dateTime`, b.extra
FROM bid b
JOIN (
    SELECT window_end, MAX(price) AS highest
    FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))
    GROUP BY window_start, window_end
) w ON b.price = w.highest AND b.`dateTime` BETWEEN w.window_end - INTERVAL '10' SECOND AND w.window_end;
