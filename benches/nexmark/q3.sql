-- Local item suggestion: who sells in category 10 in three states.
CREATE TABLE q3 (
    name VARCHAR, city VARCHAR, state VARCHAR, id BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'out/q3', 'format' = 'json');

INSERT INTO q3
SELECT p.name, p.city, p.state, a.id
FROM auction a JOIN person p ON p.id = a.seller
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');
