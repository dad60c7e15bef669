-- The average winning price of each seller's last ten auctions. Flink cannot run it on a stream.
CREATE TABLE q6 (
    seller BIGINT, average BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'out/q6', 'format' = 'debezium-json');

INSERT INTO q6
SELECT seller, AVG(price) OVER (PARTITION BY seller ORDER BY `dateTime` ROWS BETWEEN 9 PRECEDING AND CURRENT ROW)
FROM (
    SELECT a.seller, b.price, b.`dateTime`,
        ROW_NUMBER() OVER (PARTITION BY a.id, a.seller ORDER BY b.price DESC, b.`dateTime`) AS place
    FROM auction a JOIN bid b ON b.auction = a.id AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
)
WHERE place = 1;
