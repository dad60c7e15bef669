-- Each auction's ten highest bids.
CREATE TABLE q19 (
    auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, `dateTime` TIMESTAMP(3),
    extra VARCHAR, place BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'out/q19', 'format' = 'debezium-json');

INSERT INTO q19
SELECT *
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid)
WHERE place <= 10;
