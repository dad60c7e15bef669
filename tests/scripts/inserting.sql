-- How a query's columns reach a table's.
SET 'table.exec.sink.not-null-enforcer' = 'DROP';
CREATE TABLE `my source` (id INT, s STRING, m DECIMAL(10, 2), ts TIMESTAMP(3), twice AS id * 2)
  WITH ('connector' = 'filesystem', 'path' = 'in/values.json', 'format' = 'json');
CREATE TEMPORARY VIEW named (k, label) AS SELECT `my source`.id, s FROM `my source` WHERE id < 6;
CREATE TABLE narrow (n BIGINT, code VARCHAR(4), amount DECIMAL(9, 1), sec TIMESTAMP(0), ratio DOUBLE)
  WITH ('connector' = 'filesystem', 'path' = 'out/narrow', 'format' = 'json');
CREATE TABLE parted (id INT, label STRING, origin STRING) PARTITIONED BY (origin, label)
  WITH ('connector' = 'filesystem', 'path' = 'out/parted', 'format' = 'csv');
CREATE TABLE strict (id INT, label STRING NOT NULL)
  WITH ('connector' = 'filesystem', 'path' = 'out/strict', 'format' = 'csv');
CREATE TABLE totals (odd INT, n BIGINT) WITH ('connector' = 'print', 'print-identifier' = 'totals');
CREATE TABLE copied WITH ('connector' = 'filesystem', 'path' = 'out/copied', 'format' = 'json')
  AS SELECT id AS Id, twice FROM `my source` WHERE id < 3;

EXECUTE STATEMENT SET BEGIN
  INSERT INTO narrow SELECT id, s, m, ts, id FROM `my source` WHERE id IN (1, 4, 5);
  INSERT INTO narrow (code, n) SELECT 'x', twice FROM default_catalog.default_database.`my source` WHERE id = 7;
  INSERT INTO parted PARTITION (origin = 'a/b') SELECT * FROM named WHERE k IN (1, 3, 4);
  INSERT INTO strict SELECT * FROM named;
  INSERT INTO totals SELECT MOD(k, 2), COUNT(*) FROM named WHERE k < 3 GROUP BY MOD(k, 2);
END;
