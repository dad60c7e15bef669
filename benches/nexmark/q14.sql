-- Calculation on the dearer bids. Built-in functions count the letter c, where the benchmark has one in Java.
CREATE TABLE q14 (
    auction BIGINT, bidder BIGINT, price DECIMAL(23, 3), time_of_day VARCHAR, `dateTime` TIMESTAMP(3), extra VARCHAR,
    letters BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'out/q14', 'format' = 'json');

INSERT INTO q14
SELECT auction, bidder, 0.908 * price,
    CASE
        WHEN HOUR(`dateTime`) BETWEEN 8 AND 18 THEN 'dayTime'
        WHEN HOUR(`dateTime`) <= 6 OR HOUR(`dateTime`) >= 20 THEN 'nightTime'
        ELSE 'otherTime'
    END,
    `dateTime`, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))
FROM bid
WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;
