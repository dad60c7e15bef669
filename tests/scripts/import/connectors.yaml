- name: kafka from the group's offsets, with tuning
  script: |
    CREATE TABLE s (id INT, part INT METADATA FROM 'partition', sent TIMESTAMP_LTZ(3) METADATA FROM 'timestamp') WITH (
      'connector' = 'kafka', 'topic' = 'a;b', 'properties.bootstrap.servers' = 'PLAINTEXT://k1:9092, k2:9092',
      'properties.group.id' = 'g', 'properties.max.poll.records' = '500', 'properties.isolation.level' = 'read_committed',
      'format' = 'json', 'json.fail-on-missing-field' = 'false', 'sink.partitioner' = 'fixed');
    INSERT INTO void SELECT id FROM s
  pipeline:
    sources/0/kafka:
      brokers: ["k1:9092", "k2:9092"]
      topics: [a, b]
      startFrom: Group
      format: Json
      flinkFormat: {}
      groupId: g
      columns: {partition: part, timestamp: sent}
      properties: {isolation.level: read_committed}
  notes: ["line 3: 'properties.max.poll.records' only tunes Flink", "line 1: a partition for which the group has no offset"]
- name: kafka between two times, with Debezium's Avro and logins
  script: |
    CREATE TABLE s (id INT PRIMARY KEY NOT ENFORCED) WITH (
      'connector' = 'kafka', 'topic-pattern' = 'shop.*', 'properties.bootstrap.servers' = 'k:9093',
      'scan.startup.mode' = 'timestamp', 'scan.startup.timestamp-millis' = '1500',
      'scan.bounded.mode' = 'timestamp', 'scan.bounded.timestamp-millis' = '86400000',
      'properties.security.protocol' = 'SASL_SSL', 'properties.sasl.mechanism' = 'PLAIN',
      'properties.sasl.jaas.config' = 'PlainLoginModule required username=''me'' password="a=\"hunter2\";";',
      'properties.ssl.truststore.location' = '/a.jks', 'properties.ssl.truststore.password' = 'hunter2',
      'format' = 'debezium-avro-confluent', 'debezium-avro-confluent.url' = 'https://r:8081',
      'debezium-avro-confluent.basic-auth.credentials-source' = 'USER_INFO',
      'debezium-avro-confluent.basic-auth.user-info' = 'key:hunter2');
    INSERT INTO void SELECT id FROM s
  pipeline:
    sources/0/envelope: Debezium
    sources/0/primaryKey: [id]
    sources/0/kafka/startFrom: "1970-01-01T00:00:01.5Z"
    sources/0/kafka/stopAt: "1970-01-02T00:00:00Z"
    sources/0/kafka/registry: {url: "https://r:8081", secretName: job-s-registry}
    sources/0/kafka/properties: {security.protocol: SASL_SSL, sasl.mechanism: PLAIN}
  secrets: {job-s: {username: me, password: 'a="hunter2";'}, job-s-registry: {username: key, password: hunter2}}
  notes: ["line 7: 'properties.ssl.truststore.location' is a Java store"]
- name: kafka with OAuth, and with MSK's IAM
  script: |
    CREATE TABLE a (id INT) WITH ('connector' = 'kafka', 'topic' = 'a', 'format' = 'csv',
      'properties.bootstrap.servers' = 'b-1.shop.c2.kafka.eu-west-1.amazonaws.com:9098',
      'properties.security.protocol' = 'SASL_SSL', 'properties.sasl.mechanism' = 'AWS_MSK_IAM',
      'properties.sasl.jaas.config' = 'software.amazon.msk.auth.iam.IAMLoginModule required;');
    CREATE TABLE b WITH ('topic' = 'b', 'properties.sasl.mechanism' = 'OAUTHBEARER',
      'properties.sasl.oauthbearer.token.endpoint.url' = 'https://login/token',
      'properties.sasl.jaas.config' = 'M required clientId="me" clientSecret="hunter2" extension_logicalCluster="c";') LIKE a;
    INSERT INTO b SELECT * FROM a
  pipeline:
    sources/0/kafka/mskIam: {region: eu-west-1}
    sinks/0/kafka/oauth: {tokenUrl: "https://login/token", extensions: {logicalCluster: c}}
    sinks/0/delivery: AtLeastOnce
  secrets: {job-b: {clientId: me, clientSecret: hunter2}}
- name: upsert-kafka with a raw key and Protobuf
  script: |
    CREATE TABLE u (k STRING, n BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH (
      'connector' = 'upsert-kafka', 'topic' = 'u', 'properties.bootstrap.servers' = 'k:9092', 'key.format' = 'raw',
      'value.format' = 'protobuf', 'value.protobuf.message-class-name' = 'shop.Outer$Total',
      'value.protobuf.schema' = 'syntax = "proto3"; message Total { string k = 1; int64 n = 2; }');
    INSERT INTO u SELECT k, COUNT(*) FROM t GROUP BY k
  pipeline: {sinks/0/kafka/key: [k], sinks/0/kafka/keyFormat: {format: Raw}, sinks/0/kafka/protobuf/message: Total, sinks/0/notNull: [k]}
- name: Avro's schema is Flink's
  script: |
    CREATE TABLE s (d DECIMAL(5, 2) NOT NULL, r ROW<a ARRAY<DATE NOT NULL> NOT NULL>) WITH (
      'connector' = 'kafka', 'topic' = 's', 'properties.bootstrap.servers' = 'k:9092', 'format' = 'avro');
    SELECT * FROM s
  pipeline:
    sources/0/kafka/avroSchema: '{"fields":[{"name":"d","type":{"logicalType":"decimal","precision":5,"scale":2,"type":"bytes"}},{"default":null,"name":"r","type":["null",{"fields":[{"name":"a","type":{"items":{"logicalType":"date","type":"int"},"type":"array"}}],"name":"record_r","type":"record"}]}],"name":"record","namespace":"org.apache.flink.avro.generated","type":"record"}'
- name: jdbc as a scan and as a lookup, in the legacy spelling
  script: |
    CREATE TABLE d (id INT, name STRING) WITH ('connector.type' = 'jdbc', 'connector.table' = 'users',
      'connector.url' = 'jdbc:postgresql://db/shop?currentSchema=crm&user=a%40b&password=hunter2&ssl=true&ApplicationName=x',
      'connector.lookup.cache.max-rows' = '500', 'connector.lookup.cache.ttl' = '10s', 'connector.write.flush.max-rows' = '1');
    INSERT INTO void SELECT id FROM d;
    INSERT INTO void SELECT d.id FROM t JOIN d FOR SYSTEM_TIME AS OF t.now ON t.id = d.id
  pipeline:
    sources/0/postgres: {url: "postgres://a%40b@db/shop?sslmode=verify-full", secretName: job-d, table: crm.users}
    sources/0/lookup: null
    sources/2/name: d-lookup
    sources/2/lookup: {cacheTtl: 10s, cacheKeys: 500}
  secrets: {job-d: {password: hunter2}}
  notes: ["line 2: 'connector.url' has the parameter ApplicationName"]
- name: a lookup has no cache by default, and a file is one too
  script: |
    CREATE TABLE d (id INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://db/shop', 'table-name' = 'd');
    CREATE TABLE f (id INT) WITH ('connector' = 'filesystem', 'path' = 'file:///data/f', 'format' = 'csv');
    SELECT t.id FROM t JOIN d FOR SYSTEM_TIME AS OF t.now AS x ON t.id = x.id
    LEFT JOIN f FOR SYSTEM_TIME AS OF t.now ON t.id = f.id
  pipeline:
    sources/1/lookup: {cacheTtl: 0s}
    sources/2/lookup: {}
    sources/2/file: {path: /data/f, format: Csv, header: false, flinkFormat: {}}
- name: files that roll, and partitions that are committed
  script: |
    SET 'execution.checkpointing.interval' = '1 min';
    CREATE TABLE lake (id INT, dt STRING, hr STRING) PARTITIONED BY (dt, hr) WITH (
      'connector' = 'filesystem', 'path' = 's3a://lake/clicks', 'format' = 'parquet', 'parquet.compression' = 'GZIP',
      'sink.rolling-policy.file-size' = '64MB', 'sink.rolling-policy.rollover-interval' = '5 min',
      'sink.rolling-policy.check-interval' = '1 min', 'auto-compaction' = 'true',
      'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1 h',
      'sink.partition-commit.policy.kind' = 'success-file', 'sink.partition-commit.watermark-time-zone' = 'Asia/Shanghai',
      'partition.time-extractor.timestamp-pattern' = '$dt $hr:00:00', 'partition.default-name' = 'none');
    CREATE TABLE s (WATERMARK FOR ts AS ts) LIKE t;
    INSERT INTO lake SELECT id, k, k FROM s
  pipeline:
    sinks/0/file:
      path: s3://lake/clicks
      format: Parquet
      flinkFormat: {nullFolder: none}
      partitionBy: [dt, hr]
      rollAfter: 5m
      rollSize: 64Mi
      compression: Zstd
      successFile: {start: "$dt $hr:00:00", length: 1h, timeZone: Asia/Shanghai}
  notes: ["line 3: 'parquet.compression' names a codec", "line 5: 'auto-compaction' only tunes Flink"]
- name: datagen's fields
  script: |
    CREATE TABLE g (id INT, code CHAR(3), price DOUBLE) WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence',
      'fields.id.start' = '1', 'fields.id.end' = '9', 'fields.price.min' = '0.5', 'fields.price.null-rate' = '0.1');
    SELECT * FROM g
  pipeline:
    sources/0/datagen/fields: {id: {kind: Sequence, start: 1, end: 9}, code: {length: 3}, price: {min: 0.5, nullRate: 0.1}}
- name: an Iceberg table that exists, and one of the connector
  script: |
    CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-impl' = 'org.apache.iceberg.rest.RESTCatalog',
      'uri' = 'https://catalog', 'warehouse' = 'w', 'credential' = 'me:hunter2', 'scope' = 'all');
    INSERT INTO lake.web.clicks SELECT id, k FROM t;
    CREATE TABLE other (id INT) PARTITIONED BY (id) WITH ('connector' = 'iceberg', 'catalog-name' = 'c',
      'catalog-type' = 'rest', 'uri' = 'https://catalog', 'catalog-database' = 'web', 'catalog-table' = 'ids');
    INSERT INTO other SELECT id FROM t
  pipeline:
    sinks/0/iceberg:
      {catalog: "https://catalog", warehouse: w, table: web.clicks, secretName: job-clicks, oauth: {scope: all}, addColumns: false, commitInterval: 0s}
    sinks/1/iceberg/table: web.ids
    sinks/1/iceberg/partitionBy: [id]
  secrets: {job-clicks: {clientId: me, clientSecret: hunter2}}
  notes: ["line 3: the script does not list the table's columns"]

- {name: another connector, script: "CREATE TABLE s (id INT) WITH (\n'connector' = 'hbase-2.2'); SELECT * FROM s", error: "line 2: table `s`: 'connector' = 'hbase-2.2' cannot be read"}
- {name: a misspelled option, script: "CREATE TABLE s WITH (\n'pasword' = 'hunter2') LIKE t; SELECT * FROM s", error: "line 2: table `s`: 'pasword' is not an option"}
- name: another database
  script: "CREATE TABLE d (id INT) WITH ('connector' = 'jdbc', 'table-name' = 'd',\n'url' = 'jdbc:mysql://db/a?password=hunter2'); SELECT * FROM d"
  error: "line 2: table `d`: 'url' must be jdbc:postgresql://"
- name: updates into files
  script: |
    CREATE TABLE f (n BIGINT) WITH ('connector' = 'filesystem', 'path' = '/f', 'format' = 'csv');
    INSERT INTO f SELECT COUNT(*) FROM t GROUP BY k
  error: "line 1: INSERT INTO `f`: the query updates its rows, and the table can only append"
- name: offsets of single partitions
  script: |
    CREATE TABLE s (id INT) WITH ('connector' = 'kafka', 'topic' = 's', 'properties.bootstrap.servers' = 'k', 'format' = 'json',
      'scan.startup.mode' = 'specific-offsets'); SELECT * FROM s
  error: "line 2: table `s`: 'scan.startup.mode' = 'specific-offsets' is not supported"
- name: another format
  script: "CREATE TABLE s (id INT) WITH ('connector' = 'filesystem', 'path' = '/s',\n'format' = 'canal-json'); SELECT * FROM s"
  error: "line 2: table `s`: 'format' = 'canal-json' is not supported"
- name: changes without a key
  script: "\nCREATE TABLE s (id INT) WITH ('connector' = 'filesystem', 'path' = '/s', 'format' = 'debezium-json'); SELECT * FROM s"
  error: "line 2: table `s`: its records are changes, so it needs a key"
- name: metadata that is not read
  script: "CREATE TABLE s (id INT,\nf STRING METADATA FROM 'file.path') WITH ('connector' = 'filesystem', 'path' = '/s', 'format' = 'json'); SELECT * FROM s"
  error: "line 2: table `s`: the metadata 'file.path' cannot be read"
- name: exactly once without checkpoints
  script: |
    --
    CREATE TABLE s (id INT) WITH ('connector' = 'kafka', 'topic' = 's', 'properties.bootstrap.servers' = 'k', 'format' = 'json',
      'sink.delivery-guarantee' = 'exactly-once'); INSERT INTO s SELECT id FROM t
  error: "line 2: table `s`, as `delivery` of a manifest: ExactlyOnce into Kafka needs spec.checkpointing"
- name: a password in a URL that lacks its question mark
  script: |
    CREATE TABLE d (id INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://db/shop;password=hunter2', 'table-name' = 'd');
    SELECT * FROM d
  error: "with any parameters after a `?`"
- name: a misspelled startup mode
  script: |
    CREATE TABLE s (id INT) WITH ('connector' = 'kafka', 'topic' = 'a', 'properties.bootstrap.servers' = 'kafka:9092',
      'format' = 'json', 'scan.startup.mod' = 'latest-offset');
    SELECT * FROM s
  error: "'scan.startup.mod' is not an option that streamjob knows"
