# One worker ran this job over the keys 0 to 4999, each with `v` equal to `k`, at 00:00:10. It had no `stateTtl` and no
# `count(*)` in `totals`. Then two workers ran it as it is here over the keys 0 to 9, with a `v` of 1, at 00:00:20, and
# were stopped before a timer fired. log/ is the checkpoint log that they left. Every later release must resume from it,
# so never write it anew.
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata: {name: test}
spec:
  parallelism: 3
  checkpointing: {interval: 100ms, retain: 1, retainFor: 0s}
  pipeline:
    sources:
      - name: t
        schema: k INT, v INT, seen TIMESTAMP
        eventTime: {column: seen}
        file: {path: in, watch: true}
    steps:
      - name: totals
        stateTtl: 36500d
        sql: SELECT k, count(*) AS n, sum(v) AS total FROM t GROUP BY k
      - name: minutes
        sql: SELECT tumble(seen, INTERVAL '1 minute') AS start, count(*) AS n FROM t GROUP BY 1
      - name: few
        sql: SELECT k, seen FROM t WHERE k IN (0, 1) AND seen < '2025-01-01T00:00:15Z'
      - name: untimed
        sql: SELECT k FROM few
      - name: sessions
        function:
          command: [python3, sessions.py]
          env: [{name: CLOCK, value: eventTime}, {name: GAP, value: "60"}]
          from: few
          keyBy: [k]
          schema: k INT, n INT, seen TIMESTAMP
      - name: later
        function:
          command: [python3, sessions.py]
          env: [{name: CLOCK, value: processingTime}, {name: GAP, value: "60"}]
          from: untimed
          keyBy: [k]
          schema: k INT, n INT, seen TIMESTAMP
    sinks:
      - {name: totals, from: totals, file: {path: totals}}
      - {name: minutes, from: minutes, file: {path: minutes}}
      - {name: sessions, from: sessions, file: {path: sessions}}
      - {name: later, from: later, file: {path: later}}
