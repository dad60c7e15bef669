# Two workers ran this job over in/a.csv. log/ is the checkpoint log that they left. Every later release must resume from
# it, so never write it anew.
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata: {name: test}
spec:
  parallelism: 2
  checkpointing: {interval: 100ms, retain: 1, retainFor: 0s}
  pipeline:
    sources:
      - name: t
        schema: k TEXT, n BIGINT, ts TIMESTAMP
        eventTime: {column: ts}
        file: {path: in, watch: true}
    steps:
      - name: last
        sql: SELECT k, n, ts FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY ts DESC) = 1
      - name: result
        sql: |
          SELECT 'left join' AS what, concat(a.n, '-', b.n) AS v FROM t a LEFT JOIN t b ON a.k = b.k AND b.n = a.n + 1
          UNION ALL SELECT 'interval join', concat(a.n, '-', b.n) FROM t a JOIN t b
            ON a.k = b.k AND b.ts BETWEEN a.ts + INTERVAL '1 second' AND a.ts + INTERVAL '2 seconds'
          UNION ALL SELECT 'temporal join', concat(a.n, '-', b.n) FROM t a JOIN last FOR SYSTEM_TIME AS OF a.ts b ON a.k = b.k
          UNION ALL SELECT 'below the mean', concat(n) FROM t WHERE n < (SELECT avg(n) FROM last)
          UNION ALL SELECT 'aggregates', concat_ws(' ', count(DISTINCT n), median(n), var_pop(n), approx_distinct(n), sum(n),
            string_agg(concat(n), '+' ORDER BY n)) FROM t GROUP BY k
          UNION ALL SELECT 'of changes', concat_ws(' ', min(n), last_value(n)) FROM last
          UNION ALL SELECT 'top', concat(n) FROM (SELECT n FROM t ORDER BY n DESC LIMIT 2)
          UNION ALL SELECT 'rank', concat(n) FROM (SELECT n FROM t QUALIFY rank() OVER (ORDER BY n DESC) <= 2)
          UNION ALL SELECT 'distinct', k FROM (SELECT DISTINCT k FROM t)
          UNION ALL SELECT 'except', concat(n) FROM (SELECT n FROM t EXCEPT SELECT n - 1 FROM t)
          UNION ALL SELECT 'over', concat_ws(' ', sum(n) OVER (w ROWS 1 PRECEDING), lead(n) OVER w) FROM t
            WINDOW w AS (PARTITION BY k ORDER BY ts)
          UNION ALL SELECT 'lag', concat(n, '-', lag(n) OVER (ORDER BY n DESC)) FROM t
          UNION ALL SELECT 'session', concat(sum(n)) FROM t GROUP BY k, session(ts, INTERVAL '2 seconds')
    sinks:
      - {name: out, envelope: Debezium, file: {path: out}}
