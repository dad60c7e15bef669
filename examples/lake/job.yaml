# Files clicks from Kafka as Parquet in a bucket, in a folder for each day. A day that is over gets a _SUCCESS.
# Set the addresses and the bucket to yours, and create the topic. Then:
#
#   python make_clicks.py | kafka-console-producer.sh --bootstrap-server kafka:9092 --topic clicks
#   kubectl create secret generic s3 --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -f job.yaml
#
# Without a cluster, put the Secret's keys as files in a folder, and:
#
#   streamjob run job.yaml --secret s3=keys
#
# A day's files appear when it is over, or else after five minutes. DuckDB reads them:
#
#   CREATE SECRET (TYPE s3, KEY_ID '...', SECRET '...', ENDPOINT 'minio:9000', URL_STYLE 'path', USE_SSL false);
#   FROM read_parquet('s3://lake/clicks/*/*.parquet', hive_partitioning = true);
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata:
  name: lake
spec:
  parallelism: 2
  checkpointing:
    interval: 10s
    storage: {url: s3://lake/checkpoints, endpoint: "http://minio:9000", secretName: s3}
  pipeline:
    sources:
      - name: clicks
        schema: |
          id BIGINT, ms BIGINT, page TEXT, device ROW<os TEXT, version INT>, tags ARRAY<TEXT>,
          seen AS to_timestamp_millis(ms)
        # A partition of the topic that stays silent does not keep a day from ending.
        eventTime: {column: seen, lateness: 1m, idleAfter: 5m}
        kafka: {brokers: "kafka:9092", topic: clicks}
    steps:
      - name: by_day
        sql: SELECT id, seen, page, device, tags, CAST(seen AS DATE) AS day FROM clicks
    sinks:
      - name: lake
        file:
          path: s3://lake/clicks
          endpoint: http://minio:9000
          secretName: s3
          format: Parquet
          partitionBy: [day]
          rollAfter: 5m
          successFile: {}
