# Sums up each visit, which ends after 20 minutes without a click. A click may arrive up to 30 minutes out of order.
# Ada's at 09:18 does, and joins what had been two sessions.
#
#   streamjob run examples/sessions/job.yaml
#   cat examples/sessions/out/*
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata: {name: sessions}
spec:
  parallelism: 2
  checkpointing: {interval: 2s}
  pipeline:
    sources:
      - name: clicks
        schema: visitor TEXT, page TEXT, seen TIMESTAMP
        eventTime: {column: seen, lateness: 30m}
        file: {path: clicks.jsonl}
    steps:
      - name: visits
        sql: |
          SELECT visitor, window_start AS began, max(seen) AS ended, count(*) AS clicks, count(DISTINCT page) AS pages
          FROM TABLE(SESSION(TABLE clicks PARTITION BY visitor, DESCRIPTOR(seen), INTERVAL '20 minutes'))
          GROUP BY visitor, window_start, window_end
    sinks:
      - name: report
        file: {path: out}
