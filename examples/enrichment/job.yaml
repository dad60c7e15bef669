# Looks up each order's product in a file. An order of an unknown product is kept, with nulls.
# For a table in PostgreSQL, give `products` a `postgres` in place of its `file`.
#
#   streamjob run examples/enrichment/job.yaml
#   cat examples/enrichment/out/*
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata: {name: enrichment}
spec:
  parallelism: 2
  checkpointing: {interval: 2s}
  pipeline:
    sources:
      - name: orders
        schema: id INT, sku TEXT, quantity INT
        file: {path: orders.jsonl}
      - name: products
        schema: sku TEXT, name TEXT, price DECIMAL(10, 2)
        lookup: {cacheTtl: 5m}
        file: {path: products.jsonl}
    steps:
      - name: priced
        sql: |
          SELECT o.id, o.sku, p.name AS product, o.quantity * p.price AS total
          FROM orders o LEFT JOIN products FOR SYSTEM_TIME AS OF PROCTIME() p ON p.sku = o.sku
    sinks:
      - name: report
        file: {path: out}
