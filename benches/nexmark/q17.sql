-- The bids and prices of each auction and day.
CREATE TABLE q17 (
    auction BIGINT, `day` VARCHAR, bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
    lowest BIGINT, highest BIGINT, average BIGINT, total BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'out/q17', 'format' = 'debezium-json');

INSERT INTO q17
SELECT auction, DATE_FORMAT(`dateTime`, 'yyyy-MM-dd'),
    COUNT(*),
    COUNT(*) FILTER (WHERE price < 10000),
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
    COUNT(*) FILTER (WHERE price >= 1000000),
    MIN(price), MAX(price), AVG(price), SUM(price)
FROM bid
GROUP BY auction, DATE_FORMAT(`dateTime`, 'yyyy-MM-dd');
