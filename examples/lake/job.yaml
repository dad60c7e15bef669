# Files clicks from Kafka as Parquet in a bucket, in a folder for each day. A day that is over gets a _SUCCESS.
# Set the addresses and the bucket to yours, create the topic, and put the bucket's keys in the Secret s3. Then:
#
#   python make_clicks.py | kafka-console-producer.sh --bootstrap-server kafka:9092 --topic clicks
#   kubectl apply -f job.yaml
#
# DuckDB reads the result:
#
#   FROM read_parquet('s3://lake/clicks/*/*.parquet', hive_partitioning = true)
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
