-- The average winning price in each category.
CREATE TABLE q4 (
    category BIGINT, average BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'out/q4', 'format' = 'debezium-json');

INSERT INTO q4
SELECT category, AVG(winning)
FROM (
    SELECT a.category, MAX(b.price) AS winning
    FROM auction a JOIN bid b ON b.auction = a.id AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
    GROUP BY a.id, a.category
)
GROUP BY category;
