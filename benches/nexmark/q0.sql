-- Pass-through: every bid.
CREATE TABLE q0 (
    auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` TIMESTAMP(3), extra VARCHAR
) WITH ('connector' = 'filesystem', 'path' = 'out/q0', 'format' = 'json');

INSERT INTO q0
SELECT auction, bidder, price, `dateTime`, extra FROM bid;
