-- Each bid, with its bidder and with every auction in which that person sells.
CREATE TABLE q23 (
    auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, `dateTime` TIMESTAMP(3),
    extra VARCHAR, name VARCHAR, emailAddress VARCHAR, creditCard VARCHAR, city VARCHAR, state VARCHAR,
    person_time TIMESTAMP(3), person_extra VARCHAR, itemName VARCHAR, description VARCHAR, initialBid BIGINT,
    reserve BIGINT, auction_time TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT,
    auction_extra VARCHAR
) WITH ('connector' = 'filesystem', 'path' = 'out/q23', 'format' = 'json');

INSERT INTO q23
SELECT b.*, p.name, p.emailAddress, p.creditCard, p.city, p.state, p.`dateTime`, p.extra,
    a.itemName, a.description, a.initialBid, a.reserve, a.`dateTime`, a.expires, a.seller, a.category, a.extra
FROM bid b JOIN person p ON p.id = b.bidder JOIN auction a ON a.seller = b.bidder;
