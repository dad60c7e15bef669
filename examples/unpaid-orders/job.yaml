# Reports each order that is not paid within an hour, once that hour is over. Order 2 is paid too late, and 4 never.
# The join keeps a row only while a match can still come, so its state does not grow.
#
#   streamjob run examples/unpaid-orders/job.yaml
#   cat examples/unpaid-orders/out/*
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata: {name: unpaid-orders}
spec:
  parallelism: 2
  checkpointing: {interval: 2s}
  pipeline:
    sources:
      - name: orders
        schema: id INT, customer TEXT, placed TIMESTAMP
        eventTime: {column: placed, lateness: 1m}
        file: {path: orders.jsonl}
      - name: payments
        schema: order_id INT, paid TIMESTAMP
        eventTime: {column: paid, lateness: 1m}
        file: {path: payments.jsonl}
    steps:
      - name: unpaid
        sql: |
          SELECT o.id, o.customer, o.placed + INTERVAL '1 hour' AS due
          FROM orders o
          LEFT JOIN payments p ON p.order_id = o.id AND p.paid BETWEEN o.placed AND o.placed + INTERVAL '1 hour'
          WHERE p.order_id IS NULL
    sinks:
      - name: reminders
        file: {path: out}
