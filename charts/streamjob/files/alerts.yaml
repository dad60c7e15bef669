# Each rule aggregates away the operator's pod, so that a change of leader does not start it anew.
groups:
  - name: streamjob
    rules:
      - alert: StreamJobFailed
        expr: max by (namespace, job_name) (streamjob_job_phase{phase="Failed"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The job has failed and will not restart.
          description: "See why: kubectl streamjob status -n {{ $labels.namespace }} {{ $labels.job_name }}"
      - alert: StreamJobStalled
        expr: |
          max by (namespace, job_name) (streamjob_job_stalled) == 1
          unless on (namespace, job_name) streamjob_job_phase{phase="Failed"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The job needs a person.
          description: "See why: kubectl streamjob status -n {{ $labels.namespace }} {{ $labels.job_name }}"
      - alert: StreamJobRestartingOften
        expr: sum by (namespace, job_name) (increase(streamjob_restarts_total{reason!="Disrupted"}[15m])) > 3.5
        labels: {severity: warning}
        annotations:
          summary: The job has failed more than three times in 15 minutes.
          description: "See why: kubectl streamjob status -n {{ $labels.namespace }} {{ $labels.job_name }}"
      - alert: StreamJobCheckpointOverdue
        expr: |
          time() - max by (namespace, job_name) (streamjob_job_last_checkpoint_timestamp_seconds)
          > 3 * max by (namespace, job_name) (streamjob_job_checkpoint_interval_seconds) + 120
          and on (namespace, job_name) streamjob_job_phase{phase=~"Running|Restarting"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The job commits no checkpoints, so it publishes no exactly-once output.
          description: "See why: kubectl streamjob status -n {{ $labels.namespace }} {{ $labels.job_name }}"
      - alert: StreamJobFallingBehind
        expr: |
          max by (namespace, job_name) (streamjob_job_lag_records)
          > max by (namespace, job_name) (streamjob_job_lag_records offset 10m) + 1000
          and on (namespace, job_name) streamjob_job_phase{phase="Running"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The job's lag has been growing for 30 minutes.
          description: "See why: kubectl streamjob status -n {{ $labels.namespace }} {{ $labels.job_name }}"
      - alert: StreamJobLagging
        expr: |
          max by (namespace, job_name) (streamjob_job_lag_seconds) > 300
          unless max by (namespace, job_name) (deriv(streamjob_job_lag_seconds[10m])) < -0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Records wait for over 5 minutes, and the job is not catching up.
          description: "See why: kubectl streamjob status -n {{ $labels.namespace }} {{ $labels.job_name }}"
      # A bottleneck is missing for a moment at each restart, which must not start these two anew.
      - alert: StreamJobSinkBlocked
        expr: max by (namespace, job_name, name) (max_over_time(streamjob_job_bottleneck{cause="Blocked"}[2m]))
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Sink {{ $labels.name }} waits for its destination, which limits the job."
          description: "See why: kubectl streamjob status -n {{ $labels.namespace }} {{ $labels.job_name }}"
      - alert: StreamJobSkewed
        expr: max by (namespace, job_name, kind, name) (max_over_time(streamjob_job_bottleneck{cause="Skewed"}[2m]))
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "One worker has most rows of {{ $labels.kind }} {{ $labels.name }}, which limits the job."
          description: "See why: kubectl streamjob status -n {{ $labels.namespace }} {{ $labels.job_name }}"
      - alert: StreamJobOperatorDown
        expr: absent(streamjob_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator leads. Jobs run on, but one that fails is not restarted.
          description: "Look at its pods: kubectl get pods -A -l app.kubernetes.io/name=streamjob"
