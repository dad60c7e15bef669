# Each script starts with the tables t (id, k, ts, now) and void (id). tests/e2e/scripts/translation.rs runs the cases.
- name: a view, and a cast only where the type differs
  script: |
    CREATE TABLE wide (n BIGINT, name STRING) WITH ('connector' = 'blackhole');
    CREATE VIEW v (a, b) COMMENT 'renamed' AS SELECT id, k -- why
      FROM t;
    CREATE VIEW unused AS SELECT * FROM t;
    INSERT INTO wide SELECT * FROM v
  pipeline:
    dialect: Flink
    sources/0/schema: "`id` INT,\n`k` STRING,\n`ts` TIMESTAMP(3),\n`now` AS PROCTIME()"
    steps:
      - {name: v, sql: "SELECT * FROM (\nSELECT id, k\n  FROM t\n) AS `query` (`a`, `b`)"}
      - name: wide-rows
        sql: "SELECT CAST(`n` AS BIGINT) AS `n`, `name` FROM (\nSELECT * FROM v\n) AS `query` (`n`, `name`)"
    sinks: [{name: wide, from: wide-rows, blackhole: {}}]
  notes: ["line 4: view `unused` is neither read nor written", "line 1: table `void`"]
- name: columns of one name, and without a name
  script: |
    CREATE TABLE pair (a INT, b INT, c INT, d INT) WITH ('connector' = 'blackhole');
    INSERT INTO pair SELECT x.id, y.id, 1, 1 FROM t x JOIN t y ON x.k = y.k
  pipeline: {sources/1: null}
- name: comments, descriptions, constraints and a watermark
  script: |
    CREATE TEMPORARY TABLE IF NOT EXISTS s (
      id BIGINT NOT NULL COMMENT 'the; key', dev ROW<os STRING 'its name', tags ARRAY<INT>>, m MAP<STRING, INT>,
      at_ms BIGINT, ts AS TO_TIMESTAMP_LTZ(at_ms, 3) COMMENT 'when',
      WATERMARK FOR ts AS `ts` - INTERVAL '1:30' MINUTE TO SECOND, CONSTRAINT pk PRIMARY KEY (id) NOT ENFORCED
    ) COMMENT 'all' WITH ('connector' = 'datagen', 'scan.watermark.idle-timeout' = '1min');
    CREATE TEMPORARY TABLE IF NOT EXISTS s (other INT);
    SELECT id FROM s
  pipeline:
    sources/0/schema: "`id` BIGINT NOT NULL,\n`dev` ROW<os STRING, tags ARRAY<INT>>,\n`m` MAP<STRING, INT>,\n`at_ms` BIGINT,\n`ts` AS TO_TIMESTAMP_LTZ(at_ms, 3)"
    sources/0/eventTime: {column: ts, lateness: 1m30s, idleAfter: 1m}
    sinks: [{name: select, from: select-rows, stdout: {}}]
- name: LIKE overwrites options and computed columns, and excludes a watermark
  script: |
    CREATE TABLE a (ts TIMESTAMP(3), n AS 1, WATERMARK FOR ts AS TIMESTAMPADD(SECOND, -2, ts))
      WITH ('connector' = 'datagen', 'rows-per-second' = '1', 'number-of-rows' = '5');
    CREATE TABLE b (id INT, n AS 2) WITH ('rows-per-second' = '2') LIKE a (OVERWRITING GENERATED EXCLUDING WATERMARKS);
    SELECT n FROM a UNION ALL SELECT n FROM b
  pipeline:
    sources/0/eventTime/lateness: 2s
    sources/1: {name: b, schema: "`ts` TIMESTAMP(3),\n`n` AS 2,\n`id` INT", datagen: {rowsPerSecond: 2, numberOfRows: 5}}
- name: LIKE with an option that both have
  script: "\nCREATE TABLE b WITH ('connector' = 'print') LIKE t (INCLUDING ALL); SELECT * FROM b"
  error: "line 2: `t` has 'connector' too"
- name: FROM that names no table, and names that WITH defines
  script: |
    INSERT INTO void
    WITH t AS (SELECT id, k, ts FROM t), u (n) AS (SELECT id FROM t)
    SELECT n FROM u, (SELECT * FROM t) x
    WHERE TRIM(BOTH ' ' FROM k) IS DISTINCT FROM SUBSTRING(k FROM id) AND EXTRACT(DAY FROM ts) = n
  pipeline: {sources/0/name: t, sources/1: null}
- name: names that a manifest cannot have, or that differ by case
  script: |
    CREATE TABLE `订单 2` WITH ('connector' = 'datagen') LIKE void (EXCLUDING ALL);
    CREATE VIEW T AS SELECT `订单 2`.id FROM `订单 2`;
    SELECT T.id FROM T JOIN t ON T.id = t.id
  pipeline: {sources/0/name: table-bcfbe2, steps/0/name: T-812e2b, sources/1/name: t-5b5029}
- name: databases, and a table that is dropped and created again
  script: |
    CREATE DATABASE shop; USE shop;
    CREATE TABLE a (id INT) WITH ('connector' = 'datagen');
    INSERT INTO default_database.void SELECT shop.a.id FROM shop.a;
    DROP TABLE IF EXISTS a; DROP VIEW IF EXISTS none;
    CREATE TABLE a (id INT) WITH ('connector' = 'datagen');
    ALTER TABLE a SET ('number-of-rows' = '3');
    SHOW TABLES;
    INSERT INTO default_catalog.default_database.void (SELECT * FROM a)
  pipeline: {sources/0/name: shop-a, sources/1/name: shop-a-2, sources/1/datagen/numberOfRows: 3, sinks/1: null}
  notes: ["line 7: SHOW is for the SQL client's screen"]
- name: a hint's options apply to one use of a table, and others pass through
  script: |
    INSERT INTO void SELECT /*+ STATE_TTL('t' = '1d') */ t.id
    FROM t /*+ OPTIONS('number-of-rows' = '2') */ JOIN t AS u ON t.id = u.id
  pipeline:
    sources/0/datagen: {numberOfRows: 2}
    sources/1/datagen: {}
    steps/0/sql: "SELECT `id` FROM (\nSELECT /*+ STATE_TTL('t' = '1d') */ t.id\nFROM t JOIN `t-2` AS u ON t.id = u.id\n) AS `query` (`id`)"
- name: only values, and a clause for conflicts
  script: INSERT INTO void VALUES (1), (2) ON CONFLICT DO DEDUPLICATE
  pipeline: {sources/0/datagen: {numberOfRows: 0}}
- {name: a table as a query, script: TABLE t, pipeline: {steps/0/sql: SELECT * FROM t}}
- name: a result that updates is printed as changes
  script: SELECT k, COUNT(*) AS n FROM t GROUP BY k
  pipeline: {sinks/0/envelope: Debezium}

- {name: no statement that runs, script: "\nSET 'a' = 'b'", error: "line 2: the script ends without an INSERT INTO"}
- {name: a table in another case, script: "\nSELECT *\nFROM T", error: "line 3: there is no table or view `T`; letter case matters"}
- {name: a table twice, script: "\nCREATE TABLE t (a INT)", error: "line 2: line 1 has created table `t`"}
- {name: an unknown column, script: "INSERT INTO void\nSELECT id\nFROM t\nWHERE nope > 1", error: "line 4, column 7: INSERT INTO `void`: "}
- {name: a column that only the sink has, script: "INSERT INTO void\nSELECT\nid FROM (SELECT k FROM t)", error: "line 3, column 1: INSERT INTO `void`: "}
- {name: an unknown function, script: "INSERT INTO void\nSELECT\nmine(id) FROM t", error: "line 3, column 1: INSERT INTO `void`: MINE"}
- {name: a key that is no column, script: "\nCREATE TABLE s (a INT, PRIMARY KEY (b) NOT ENFORCED)", error: "line 2: PRIMARY KEY names `b`"}
- {name: a watermark on a number, script: "CREATE TABLE s (\nWATERMARK FOR id AS id) LIKE t; SELECT * FROM s", error: "line 2: the WATERMARK of table `s`: `id` must be a TIMESTAMP"}
- {name: a mistake in a view, script: "\nCREATE VIEW v AS\nSELECT id,\n+ * 2 FROM t;\nSELECT * FROM v", error: "line 4, column 3: view `v`: "}
- {name: a mistake in a computed column, script: "CREATE TABLE s (\na INT,\nb AS c) WITH ('connector' = 'datagen');\nSELECT * FROM s", error: "line 3: table `s`: column `b`"}
- {name: too many columns, script: "\nINSERT INTO void SELECT id, k FROM t", error: "line 2: INSERT INTO `void`: the query has 2 columns, but 1 "}
- {name: a column that the table lacks, script: "\nINSERT INTO void (n) SELECT id FROM t", error: "line 2: INSERT INTO `void`: `n` cannot be written"}
- {name: a missing semicolon, script: "SELECT * FROM t\nINSERT INTO void SELECT id FROM t", error: "line 2: the statement before this line must end with `;`"}
- {name: an open quote, script: "\nSELECT 'hunter2 FROM t", error: "line 2: the ' on this line is never closed"}
- {name: a password without quotes, script: "\nCREATE TABLE s (a INT) WITH ('password' = hunter2)", error: "line 2: the value of 'password' must be in single quotes"}
- {name: an open statement set, script: "\nEXECUTE STATEMENT SET BEGIN INSERT INTO void SELECT id FROM t;", error: "line 2: the statement set has no END"}
- {name: a Java function, script: "\nCREATE TEMPORARY SYSTEM FUNCTION f AS 'a.F'", error: "line 2: CREATE FUNCTION is not supported, since streamjob runs no Java. Write the logic as a `function` step"}
- {name: a jar, script: "\nADD JAR '/a.jar'", error: "line 2: ADD JAR is not supported"}
- {name: a pattern, script: "SELECT * FROM t\nMATCH_RECOGNIZE (PATTERN (A))", error: "line 2: MATCH_RECOGNIZE is not supported. Match the pattern in a `function` step of a manifest, or run the job on Flink with `spec.flink`"}
- {name: overwriting, script: "\nINSERT OVERWRITE void SELECT id FROM t", error: "line 2: INSERT OVERWRITE is not supported"}
- name: a watermark that is no fixed delay
  script: "CREATE TABLE s (ts TIMESTAMP(3),\nWATERMARK FOR ts AS SOURCE_WATERMARK()) WITH ('connector' = 'datagen'); SELECT * FROM s"
  error: "line 2: table `s`: a WATERMARK must be its column less a fixed time"
- name: reading what an earlier statement writes
  script: |
    CREATE TABLE f (id INT) WITH ('connector' = 'filesystem', 'path' = '/data', 'format' = 'json');
    INSERT INTO f SELECT id FROM t;
    SELECT * FROM f;
  error: "line 3: this reads what line 2 writes"
- name: a SET without its semicolon does not swallow an insert
  script: "\nSET 'table.exec.mini-batch.enabled' = 'true'\nINSERT INTO void SELECT 1;\nSELECT * FROM t"
  error: "line 2: this setting runs on into other text"
- name: a SET without its semicolon does not show the next one
  script: "\nSET 'parallelism.default' = '2' SET 's3.secret-key' = 'hunter2'; SELECT * FROM t"
  error: "line 2: this setting runs on into other text"
- name: a bare value with what starts a comment
  script: "\nSET s3.secret-key=a//hunter2;\nSET s3.access-key=me;\nSELECT * FROM t"
  error: "line 2: this setting runs on into other text"
- name: a statement that is left out does not swallow an insert
  script: "CREATE DATABASE d\nINSERT INTO void SELECT 1; SELECT * FROM t"
  error: "line 2: the statement before this line must end with `;`"
- name: SHOW and EXPLAIN may name another statement
  script: SHOW CREATE TABLE t; EXPLAIN INSERT INTO void SELECT 1; SELECT * FROM t
  notes: [SHOW is for the SQL client's screen, EXPLAIN is for the SQL client's screen]
- name: a password with a quote is not shown
  script: CREATE TABLE d (id INT) WITH ('connector' = 'jdbc', 'password' = 'a'hunter2'b'); SELECT * FROM d
  error: "after the value of 'password'; write a quote in it twice"
- name: a WITH does not take the place of a table that is named in full
  script: WITH t AS (SELECT 7 AS id) SELECT id FROM default_database.t
  error: "a WITH hides the table `t` here"
- name: reading an earlier insert's folder under another spelling
  script: |
    CREATE TABLE a (id INT) WITH ('connector' = 'filesystem', 'path' = 'file:///data/out', 'format' = 'csv');
    CREATE TABLE b WITH ('path' = '/data/out/') LIKE a;
    INSERT INTO a SELECT id FROM t; SELECT * FROM b
  error: "this reads what line 3 writes"
- name: columns in the wrong order
  script: |
    CREATE TABLE p (name STRING, n INT) WITH ('connector' = 'print');
    INSERT INTO p SELECT id, 'a' FROM t
  error: "line 2: INSERT INTO `p`: `n` is INT, but the query gives it text"
- name: all fields of a ROW
  script: SELECT r.* FROM (SELECT ROW(id, k) AS r FROM t)
  error: "`r.*` names no table; the fields of a ROW must be listed one by one"
- name: a window's table without TABLE
  script: SELECT * FROM TABLE(TUMBLE(t, DESCRIPTOR(ts), INTERVAL '1' HOUR))
  error: "write TABLE before a window's table"
- name: advice for a manifest is put in a script's terms
  script: SELECT count(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '1' HOUR)
  error: "In a script, eventTime is a table's WATERMARK FOR"
