-- Each bid with the three folders of its URL.
CREATE TABLE q22 (
    auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, folder1 VARCHAR, folder2 VARCHAR, folder3 VARCHAR
) WITH ('connector' = 'filesystem', 'path' = 'out/q22', 'format' = 'json');

INSERT INTO q22
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5)
FROM bid;
