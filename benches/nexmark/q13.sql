-- Each bid, with a value that is looked up in a file.
CREATE TABLE side_input (key BIGINT, `value` VARCHAR)
WITH ('connector' = 'filesystem', 'path' = 'side_input.csv', 'format' = 'csv');

CREATE TABLE q13 (
    auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` TIMESTAMP(3), `value` VARCHAR
) WITH ('connector' = 'filesystem', 'path' = 'out/q13', 'format' = 'json');

INSERT INTO q13
SELECT b.auction, b.bidder, b.price, b.`dateTime`, s.`value`
FROM (SELECT *, PROCTIME() AS arrival FROM bid) b
JOIN side_input FOR SYSTEM_TIME AS OF b.arrival AS s ON MOD(b.auction, 10000) = s.key;
