# Keeps an Iceberg table equal to a PostgreSQL table, through inserts, updates and deletes. The database's server needs
# `wal_level = logical`, and its role `REPLICATION`. Set the addresses to yours, then:
#
#   psql postgres://app@postgres:5432/shop -f source.sql
#   kubectl create secret generic shop-db --from-literal=password=...
#   kubectl create secret generic lake --from-literal=token=... \
#       --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -f job.yaml
#
# Without a cluster, put each Secret's keys as files in a folder, and:
#
#   streamjob run job.yaml --secret shop-db=db --secret lake=lake
#
# Read the table with Spark or Trino, since PyIceberg cannot apply its deletes, and compact it now and then: see
# docs/iceberg.md. The job's replication slot outlives it, and keeps WAL until you drop it: see docs/postgres-changes.md.
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata:
  name: iceberg
spec:
  parallelism: 2
  checkpointing:
    interval: 2s
  pipeline:
    sources:
      - name: products # The columns and the key are the table's.
        postgres:
          url: postgres://app@postgres:5432/shop
          secretName: shop-db
          table: products
          changes: true
    sinks:
      - name: lake
        iceberg:
          catalog: http://catalog:8181
          secretName: lake # The bucket's keys may be left out if the catalog vends them.
          # endpoint: http://minio:9000 # For a bucket outside AWS, unless the catalog names its server.
          table: shop.products # It is created if it is missing.
          partitionBy: ["bucket(4, id)"]
          commitInterval: 1m # Changes become visible with each commit.
