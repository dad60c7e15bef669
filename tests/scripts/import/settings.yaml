- name: checkpoints, restarts and the rest
  script: |
    SET 'pipeline.name' = 'Daily Totals (v2)';
    SET 'parallelism.default' = '4';
    SET 'execution.checkpointing.interval' = '3 min';
    SET 'execution.checkpointing.timeout' = '600000';
    SET 'state.checkpoints.num-retained' = '5';
    SET state.checkpoints.dir = s3a://state/flink;
    SET 's3.endpoint' = 'http://minio:9000'; SET 's3.access-key' = 'me'; SET 's3.secret-key' = 'hunter2';
    SET restart-strategy=fixed-delay;
    SET restart-strategy.fixed-delay.attempts = 3;
    SET 'restart-strategy.fixed-delay.delay' = '10 s';
    SET 'restart-strategy.failure-rate.delay' = '1 s';
    SET 'table.exec.state.ttl' = '36 h';
    SET 'table.local-time-zone' = 'Asia/Shanghai';
    SET 'state.backend.type' = 'rocksdb';
    SET 'security.ssl.keystore-password' = 'hunter2';
    SET 'table.exec.source.idle-timeout' = '5s';
    CREATE TABLE s (WATERMARK FOR ts AS ts) LIKE t;
    SELECT * FROM s;
    SET 'parallelism.default' = '9';
  job:
    metadata/name: daily-totals-v2
    spec/parallelism: 4
    spec/checkpointing:
      interval: 3m
      timeout: 10m
      retain: 5
      storage: {url: "s3://state/flink", endpoint: "http://minio:9000", secretName: daily-totals-v2-s3}
    spec/restartStrategy: {type: FixedDelay, attempts: 3, delay: 10s}
  pipeline: {stateTtl: 36h, timeZone: Asia/Shanghai, sources/0/eventTime: {column: ts, idleAfter: 5s}}
  secrets: {daily-totals-v2-s3: {AWS_ACCESS_KEY_ID: me, AWS_SECRET_ACCESS_KEY: hunter2}}
  notes:
    - "line 11: 'restart-strategy.failure-rate.delay' is no setting of the strategy"
    - "line 14: 'state.backend.type' only tunes Flink"
    - "line 15: 'security.ssl.keystore-password'"
    - "line 19: 'parallelism.default' is set after the last INSERT"
- name: exponential delay, and a folder that is none of ours
  script: |
    SET 'restart-strategy.type' = 'exponential-delay';
    SET 'restart-strategy.exponential-delay.initial-backoff' = '2 s';
    SET 'restart-strategy.exponential-delay.max-backoff' = '2 min';
    SET 'restart-strategy.exponential-delay.backoff-multiplier' = '2.5';
    SET 'restart-strategy.exponential-delay.jitter-factor' = '0.2';
    SET 'restart-strategy.exponential-delay.reset-backoff-threshold' = '10 min';
    SET 'execution.checkpointing.interval' = '1s'; SET 'execution.checkpointing.dir' = 'hdfs:///flink';
    SELECT * FROM t
  job:
    spec/checkpointing: {interval: 1s}
    spec/restartStrategy: {type: ExponentialDelay, initialDelay: 2s, maxDelay: 2m, multiplier: 2.5, jitter: 0.2, resetAfter: 10m}
  notes: ["line 7: 'execution.checkpointing.dir' is left out"]
- name: in batch mode no row is late
  script: SET 'execution.runtime-mode' = 'batch'; CREATE TABLE s (WATERMARK FOR ts AS ts) LIKE t; SELECT * FROM s
  pipeline: {sources/0/eventTime/lateness: 876000h}
- name: RESET forgets one setting or all
  script: |
    SET 'table.exec.state.ttl' = '1h'; RESET; SET 'parallelism.default' = '2'; SET 'pipeline.name' = 'a';
    RESET 'pipeline.name'; SELECT * FROM t
  job: {metadata/name: job, spec/parallelism: 2, spec/checkpointing: null, spec/pipeline/stateTtl: null}
- name: a time to live for only one of two inserts
  script: "SELECT * FROM t;\nSET 'table.exec.state.ttl' = '1h';\nSELECT * FROM t"
  error: "line 2: 'table.exec.state.ttl' does not hold for every INSERT"
- {name: too many workers, script: "\nSET 'parallelism.default' = '64'; SELECT * FROM t", error: "line 2: 'parallelism.default': must be from 1 to 32"}
- {name: no duration, script: "\nSET 'table.exec.state.ttl' = 'soon'; SELECT * FROM t", error: "line 2: 'table.exec.state.ttl' must be a duration"}
- {name: no zone, script: "\nSET 'table.local-time-zone' = 'Mars'; SELECT * FROM t", error: "line 2: 'table.local-time-zone'"}
- {name: early results, script: "\nSET 'table.exec.emit.early-fire.enabled' = 'true'; SELECT * FROM t", error: "line 2: 'table.exec.emit.early-fire.enabled' is supported only as 'false'"}
- {name: a savepoint, script: "\nSET 'execution.savepoint.path' = '/a'; SELECT * FROM t", error: "line 2: 'execution.savepoint.path' names a savepoint of Flink's"}
- name: a misspelt setting
  script: SET 'table.exec.state.tll' = '1h'; SELECT * FROM t
  job: {spec/pipeline/stateTtl: null}
  notes: ["'table.exec.state.tll' is no setting, and is left out; did you mean 'table.exec.state.ttl'?"]
