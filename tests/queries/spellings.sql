-- Other ways to write the Nexmark queries. Each has the columns and the answer of the query that its name starts with.

INSERT INTO q2_remainder
SELECT `bid`.`auction`, `bid`.`price` FROM `bid` WHERE auction % 123 = 0;

INSERT INTO q3_comma_join
SELECT P.name, P.city, P.state, A.id
FROM auction AS A, person AS P
WHERE A.seller = P.id AND A.category = 10 AND (P.state = 'OR' OR P.state = 'ID' OR P.state = 'CA');

INSERT INTO q3_outer_join_and_subquery
SELECT name, city, state, auction.id
FROM auction LEFT OUTER JOIN person ON seller = person.id
WHERE category = 10 AND seller IN (SELECT id FROM person WHERE state IN ('OR', 'ID', 'CA'));

INSERT INTO q3_star_of_a_join
SELECT name, city, state, id0
FROM (SELECT * FROM person P JOIN auction A ON A.seller = P.id)
WHERE category = 10 AND state IN ('OR', 'ID', 'CA');

INSERT INTO q3_using
SELECT /*+ STATE_TTL('person' = '1d') */ name, city, state, item
FROM (SELECT id AS item, seller AS id FROM auction WHERE category = 10) JOIN person USING (id)
WHERE state NOT IN ('AZ', 'WA', 'WY');

INSERT INTO q4_keyword_as_alias
SELECT Q.category, AVG(Q.final)
FROM (
    SELECT MAX(B.price) AS final, A.category
    FROM auction A, bid B
    WHERE A.id = B.auction AND B.`dateTime` BETWEEN A.`dateTime` AND A.expires
    GROUP BY A.id, A.category
) Q
GROUP BY Q.category;

INSERT INTO q5_group_windows
SELECT Counts.auction, Counts.num
FROM (
    SELECT B1.auction, count(*) AS num,
        HOP_START(B1.`dateTime`, INTERVAL '2' SECOND, INTERVAL '10' SECOND) AS starttime,
        HOP_END(B1.`dateTime`, INTERVAL '2' SECOND, INTERVAL '10' SECOND) AS endtime
    FROM bid B1
    GROUP BY B1.auction, HOP(B1.`dateTime`, INTERVAL '2' SECOND, INTERVAL '10' SECOND)
) AS Counts
JOIN (
    SELECT max(Again.num) AS maxn, Again.starttime, Again.endtime
    FROM (
        SELECT count(*) AS num,
            HOP_START(B2.`dateTime`, INTERVAL '2' SECOND, INTERVAL '10' SECOND) AS starttime,
            HOP_END(B2.`dateTime`, INTERVAL '2' SECOND, INTERVAL '10' SECOND) AS endtime
        FROM bid B2
        GROUP BY B2.auction, HOP(B2.`dateTime`, INTERVAL '2' SECOND, INTERVAL '10' SECOND)
    ) AS Again
    GROUP BY Again.starttime, Again.endtime
) AS Most
ON Counts.starttime = Most.starttime AND Counts.endtime = Most.endtime AND Counts.num >= Most.maxn;

INSERT INTO q5_renamed_bounds
SELECT Counts.auction, Counts.num
FROM (
    SELECT auction, count(*) AS num, window_start AS starttime, window_end AS endtime
    FROM TABLE(HOP(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
    GROUP BY auction, window_start, window_end
) AS Counts
JOIN (
    SELECT max(Again.num) AS maxn, Again.starttime, Again.endtime
    FROM (
        SELECT count(*) AS num, window_start AS starttime, window_end AS endtime
        FROM HOP(DATA => TABLE bid, TIMECOL => DESCRIPTOR(`dateTime`), SLIDE => INTERVAL '2' SECONDS, SIZE => INTERVAL '10' SECONDS)
        GROUP BY auction, window_start, window_end
    ) AS Again
    GROUP BY Again.starttime, Again.endtime
) AS Most
ON Counts.starttime = Most.starttime AND Counts.endtime = Most.endtime AND Counts.num >= Most.maxn;

INSERT INTO q5_correlated_maximum
WITH counts AS (
    SELECT auction, window_start, window_end, COUNT(*) AS num
    FROM TABLE(HOP(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
    GROUP BY auction, window_start, window_end
)
SELECT auction, num FROM counts c
WHERE num = (SELECT MAX(num) FROM counts d WHERE d.window_start = c.window_start AND d.window_end = c.window_end);

INSERT INTO q7_group_window
SELECT B.auction, B.bidder, B.price, B.`dateTime`, B.extra
FROM bid B
JOIN (
    SELECT MAX(B1.price) AS maxprice, TUMBLE_ROWTIME(B1.`dateTime`, INTERVAL '10' SECOND) AS `dateTime`
    FROM bid B1
    GROUP BY TUMBLE(B1.`dateTime`, INTERVAL '10' SECOND)
) B1 ON B.price = B1.maxprice
WHERE B.`dateTime` BETWEEN B1.`dateTime` - INTERVAL '10' SECOND AND B1.`dateTime`;

INSERT INTO q7_window_end_as_the_time
SELECT B.auction, B.bidder, B.price, B.`dateTime`, B.extra
FROM bid B, (
    SELECT MAX(price) AS maxprice, window_end AS `dateTime`
    FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))
    GROUP BY window_start, window_end
) B1
WHERE B.price = B1.maxprice AND B.`dateTime` BETWEEN TIMESTAMPADD(SECOND, -10, B1.`dateTime`) AND B1.`dateTime`;

INSERT INTO q7_window_top_n
SELECT auction, bidder, price, `dateTime`, extra
FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS rownum
    FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '10' SECONDS))
)
WHERE rownum <= 1;

INSERT INTO q8_group_windows
SELECT P.id, P.name, P.starttime
FROM (
    SELECT P.id, P.name,
        TUMBLE_START(P.`dateTime`, INTERVAL '10' SECOND) AS starttime,
        TUMBLE_END(P.`dateTime`, INTERVAL '10' SECOND) AS endtime
    FROM person P
    GROUP BY P.id, P.name, TUMBLE(P.`dateTime`, INTERVAL '10' SECOND)
) P
JOIN (
    SELECT A.seller,
        TUMBLE_START(A.`dateTime`, INTERVAL '10' SECOND) AS starttime,
        TUMBLE_END(A.`dateTime`, INTERVAL '10' SECOND) AS endtime
    FROM auction A
    GROUP BY A.seller, TUMBLE(A.`dateTime`, INTERVAL '10' SECOND)
) A ON P.id = A.seller AND P.starttime = A.starttime AND P.endtime = A.endtime;

INSERT INTO q8_exists
SELECT id, name, window_start
FROM (SELECT * FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))) P
WHERE EXISTS (
    SELECT * FROM (SELECT * FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))) A
    WHERE A.seller = P.id AND A.window_start = P.window_start AND A.window_end = P.window_end
);

INSERT INTO q9_comma_join
SELECT id, itemName, description, initialBid, reserve, `dateTime`, expires, seller, category, extra,
    auction, bidder, price, bid_dateTime, bid_extra
FROM (
    SELECT A.*, B.auction, B.bidder, B.price, B.`dateTime` AS bid_dateTime, B.extra AS bid_extra,
        ROW_NUMBER() OVER (PARTITION BY A.id ORDER BY B.price DESC, B.`dateTime` ASC) AS rownum
    FROM auction A, bid B
    WHERE A.id = B.auction AND B.`dateTime` BETWEEN A.`dateTime` AND A.expires
)
WHERE rownum <= 1;

INSERT INTO q11_group_window
SELECT B.bidder, count(*) AS bid_count,
    SESSION_START(B.`dateTime`, INTERVAL '10' SECOND) AS starttime,
    SESSION_END(B.`dateTime`, INTERVAL '10' SECOND) AS endtime
FROM bid B
GROUP BY B.bidder, SESSION(B.`dateTime`, INTERVAL '10' SECOND);

INSERT INTO q17_case_in_aggregates
SELECT auction, `day`, count(1) AS `count`,
    sum(CASE WHEN price < 10000 THEN 1 ELSE 0 END),
    count(CASE WHEN price BETWEEN 10000 AND 999999 THEN price END),
    sum(IF(price >= 1000000, 1, 0)),
    min(price) AS `min`, max(price) AS `max`, sum(price) / count(price), sum(price)
FROM (SELECT *, CAST(CAST(`dateTime` AS DATE) AS STRING) AS `day` FROM bid)
GROUP BY auction, `day`;

INSERT INTO q18_at_most_one
SELECT auction, bidder, price, channel, url, `dateTime`, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY `dateTime` DESC) AS rank_number FROM bid)
WHERE rank_number <= 1;

INSERT INTO q18_join_with_maximum
SELECT B.*
FROM bid B
JOIN (SELECT bidder, auction, MAX(CAST(`dateTime` AS TIMESTAMP(3))) AS latest FROM bid GROUP BY bidder, auction) L
    ON B.bidder = L.bidder AND B.auction = L.auction AND CAST(B.`dateTime` AS TIMESTAMP(3)) = L.latest;

INSERT INTO q19_with
WITH ranked AS (SELECT B.*, ROW_NUMBER() OVER (PARTITION BY B.auction ORDER BY B.price DESC) AS `rank` FROM bid AS B)
SELECT * FROM ranked WHERE `rank` < 11;

INSERT INTO q20_unqualified_columns
SELECT auction, bidder, price, channel, url, B.`dateTime`, B.extra,
    itemName, description, initialBid, reserve, A.`dateTime`, expires, seller, category, A.extra
FROM bid AS B INNER JOIN auction AS A ON B.auction = A.id
WHERE A.category = 10;
