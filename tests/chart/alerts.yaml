# For `promtool test rules`.
rule_files: [../../charts/streamjob/files/alerts.yaml]
tests:
  - name: a failed job alerts once, and a stalled one after five minutes
    interval: 1m
    input_series:
      - {series: 'streamjob_job_phase{namespace="a", job_name="failed", phase="Failed"}', values: 1x60}
      - {series: 'streamjob_job_stalled{namespace="a", job_name="failed"}', values: 1x60}
      - {series: 'streamjob_job_phase{namespace="a", job_name="stuck", phase="Pending"}', values: 1x60}
      - {series: 'streamjob_job_stalled{namespace="a", job_name="stuck"}', values: 1x60}
      - {series: 'streamjob_job_phase{namespace="a", job_name="well", phase="Running"}', values: 1x60}
      - {series: 'streamjob_job_stalled{namespace="a", job_name="well"}', values: 0x60}
    alert_rule_test:
      - alertname: StreamJobFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {namespace: a, job_name: failed, severity: critical}
            exp_annotations:
              summary: The job has failed and will not restart.
              description: "See why: kubectl streamjob status -n a failed"
      - alertname: StreamJobStalled
        eval_time: 4m
        exp_alerts: []
      - alertname: StreamJobStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {namespace: a, job_name: stuck, severity: warning}
            exp_annotations:
              summary: The job needs a person.
              description: "See why: kubectl streamjob status -n a stuck"
  - name: four crashes alert, but neither three nor any number of drains
    interval: 1m
    input_series:
      - {series: 'streamjob_restarts_total{namespace="a", job_name="four", reason="Crashed"}', values: 0x10 1 2 3 4x10}
      - {series: 'streamjob_restarts_total{namespace="a", job_name="three", reason="Crashed"}', values: 0x10 1 2 3x11}
      - {series: 'streamjob_restarts_total{namespace="a", job_name="drained", reason="Disrupted"}', values: 0+1x30}
    alert_rule_test:
      - alertname: StreamJobRestartingOften
        eval_time: 18m
        exp_alerts:
          - exp_labels: {namespace: a, job_name: four, severity: warning}
            exp_annotations:
              summary: The job has failed more than three times in 15 minutes.
              description: "See why: kubectl streamjob status -n a four"
  - name: an old checkpoint alerts unless the job is suspended or its interval is long
    interval: 1m
    input_series:
      - {series: 'streamjob_job_phase{namespace="a", job_name="overdue", phase="Running"}', values: 1x60}
      - {series: 'streamjob_job_last_checkpoint_timestamp_seconds{namespace="a", job_name="overdue"}', values: 0x60}
      - {series: 'streamjob_job_checkpoint_interval_seconds{namespace="a", job_name="overdue"}', values: 10x60}
      - {series: 'streamjob_job_phase{namespace="a", job_name="suspended", phase="Suspended"}', values: 1x60}
      - {series: 'streamjob_job_last_checkpoint_timestamp_seconds{namespace="a", job_name="suspended"}', values: 0x60}
      - {series: 'streamjob_job_checkpoint_interval_seconds{namespace="a", job_name="suspended"}', values: 10x60}
      - {series: 'streamjob_job_phase{namespace="a", job_name="hourly", phase="Running"}', values: 1x60}
      - {series: 'streamjob_job_last_checkpoint_timestamp_seconds{namespace="a", job_name="hourly"}', values: 0x60}
      - {series: 'streamjob_job_checkpoint_interval_seconds{namespace="a", job_name="hourly"}', values: 3600x60}
      - {series: 'streamjob_job_phase{namespace="a", job_name="well", phase="Running"}', values: 1x60}
      - {series: 'streamjob_job_last_checkpoint_timestamp_seconds{namespace="a", job_name="well"}', values: 0+60x60}
      - {series: 'streamjob_job_checkpoint_interval_seconds{namespace="a", job_name="well"}', values: 10x60}
    alert_rule_test:
      - alertname: StreamJobCheckpointOverdue
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: a, job_name: overdue, severity: warning}
            exp_annotations:
              summary: The job commits no checkpoints, so it publishes no exactly-once output.
              description: "See why: kubectl streamjob status -n a overdue"
  - name: lag that grows alerts, and a backlog that shrinks does not
    interval: 1m
    input_series:
      - {series: 'streamjob_job_phase{namespace="a", job_name="slow", phase="Running"}', values: 1x60}
      - {series: 'streamjob_job_lag_records{namespace="a", job_name="slow"}', values: 0+500x60}
      - {series: 'streamjob_job_phase{namespace="a", job_name="backfill", phase="Running"}', values: 1x60}
      - {series: 'streamjob_job_lag_records{namespace="a", job_name="backfill"}', values: 900000-500x60}
    alert_rule_test:
      - alertname: StreamJobFallingBehind
        eval_time: 45m
        exp_alerts:
          - exp_labels: {namespace: a, job_name: slow, severity: warning}
            exp_annotations:
              summary: The job's lag has been growing for 30 minutes.
              description: "See why: kubectl streamjob status -n a slow"
  - name: records that wait long alert, unless the job catches up
    interval: 1m
    input_series:
      - {series: 'streamjob_job_lag_seconds{namespace="a", job_name="late"}', values: 600x60}
      - {series: 'streamjob_job_lag_seconds{namespace="a", job_name="backfill"}', values: 90000-120x60}
      - {series: 'streamjob_job_lag_seconds{namespace="a", job_name="well"}', values: 20x60}
    alert_rule_test:
      - alertname: StreamJobLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, job_name: late, severity: warning}
            exp_annotations:
              summary: Records wait for over 5 minutes, and the job is not catching up.
              description: "See why: kubectl streamjob status -n a late"
  - name: a bottleneck that more workers cannot help alerts across a restart, and one that passes does not
    interval: 1m
    input_series:
      - series: 'streamjob_job_bottleneck{namespace="a", job_name="slow", cause="Blocked", kind="sink", name="orders"}'
        values: 1x9 stale 1x20
      - series: 'streamjob_job_bottleneck{namespace="a", job_name="burst", cause="Blocked", kind="sink", name="orders"}'
        values: 1x9 stale _x5 1x10
      - series: 'streamjob_job_bottleneck{namespace="a", job_name="hot", cause="Skewed", kind="step", name="totals"}'
        values: 1x30
      - series: 'streamjob_job_bottleneck{namespace="a", job_name="heavy", cause="Busy", kind="step", name="totals"}'
        values: 1x30
    alert_rule_test:
      - alertname: StreamJobSinkBlocked
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, job_name: slow, name: orders, severity: info}
            exp_annotations:
              summary: Sink orders waits for its destination, which limits the job.
              description: "See why: kubectl streamjob status -n a slow"
      - alertname: StreamJobSkewed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, job_name: hot, kind: step, name: totals, severity: info}
            exp_annotations:
              summary: One worker has most rows of step totals, which limits the job.
              description: "See why: kubectl streamjob status -n a hot"
  - name: a change of leader is quiet, and having none alerts
    interval: 1m
    input_series:
      - {series: 'streamjob_operator_leader{pod="one"}', values: 1x9 stale}
      - {series: 'streamjob_operator_leader{pod="two"}', values: 0x10 1x9 0x20}
    alert_rule_test:
      - alertname: StreamJobOperatorDown
        eval_time: 17m
        exp_alerts: []
      - alertname: StreamJobOperatorDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No operator leads. Jobs run on, but one that fails is not restarted.
              description: "Look at its pods: kubectl get pods -A -l app.kubernetes.io/name=streamjob"
