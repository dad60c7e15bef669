# The chart turns this into Grafana's JSON.
uid: streamjob
title: streamjob
schemaVersion: 39
refresh: 30s
time: {from: now-3h, to: now}
templating:
  list:
    - {name: datasource, type: datasource, query: prometheus}
    - name: namespace
      type: query
      datasource: &prometheus {type: prometheus, uid: "${datasource}"}
      query: label_values(streamjob_job_phase, namespace)
      refresh: 2
      multi: true
      includeAll: true
    - name: job_name
      type: query
      datasource: *prometheus
      query: label_values(streamjob_job_phase{namespace=~"$namespace"}, job_name)
      refresh: 2
      multi: true
      includeAll: true
panels:
  - title: Jobs by phase
    type: stat
    datasource: *prometheus
    gridPos: {x: 0, "y": 0, w: 8, h: 4}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: sum by (phase) (max by (namespace, job_name, phase) (streamjob_job_phase{namespace=~"$namespace", job_name=~"$job_name"}))
        legendFormat: "{{phase}}"
        instant: true
  - title: Jobs that need a person
    type: stat
    datasource: *prometheus
    gridPos: {x: 8, "y": 0, w: 8, h: 4}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: sum(max by (namespace, job_name) (streamjob_job_stalled{namespace=~"$namespace", job_name=~"$job_name"}))
        legendFormat: "stalled"
        instant: true
  - title: Operators that lead
    type: stat
    datasource: *prometheus
    gridPos: {x: 16, "y": 0, w: 8, h: 4}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: sum(streamjob_operator_leader)
        legendFormat: "leaders"
        instant: true
  - title: Restarts in 15 minutes
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 4, w: 8, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name, reason) (increase(streamjob_restarts_total{namespace=~"$namespace", job_name=~"$job_name"}[15m])) > 0
        legendFormat: "{{namespace}}/{{job_name}} {{reason}}"
  - title: Recovery time of all jobs, 90th percentile
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 4, w: 8, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        expr: histogram_quantile(0.9, sum by (le) (rate(streamjob_recovery_seconds_bucket[1h])))
        legendFormat: "p90"
  - title: Workers that wait out an outage
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 4, w: 8, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name) (streamjob_worker_holding{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}}"
  - title: Checkpoint age
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 12, w: 8, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        expr: max by (namespace, job_name) (streamjob_checkpoint_age_seconds{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}}"
  - title: Checkpoint duration
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 12, w: 8, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        expr: max by (namespace, job_name) (streamjob_checkpoint_duration_seconds{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}}"
  - title: Checkpoint size
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 12, w: 8, h: 8}
    fieldConfig: {defaults: {unit: bytes}}
    targets:
      - refId: A
        expr: max by (namespace, job_name) (streamjob_checkpoint_size_bytes{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}}"
  - title: Records by step
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 20, w: 8, h: 8}
    fieldConfig: {defaults: {unit: rowsps}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name, step) (rate(streamjob_step_records_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}} {{step}}"
  - title: Records by sink
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 20, w: 8, h: 8}
    fieldConfig: {defaults: {unit: rowsps}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name, sink) (rate(streamjob_sink_records_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}} {{sink}}"
  - title: Skipped records
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 20, w: 8, h: 8}
    fieldConfig: {defaults: {unit: rowsps}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name, stage) (rate(streamjob_skipped_records_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}} {{stage}}"
  - title: Lag
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 28, w: 8, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name, source) (streamjob_source_lag_records{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}} {{source}}"
  - title: Watermark behind the clock
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 28, w: 8, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        expr: time() - min by (namespace, job_name, source) (streamjob_watermark_seconds{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}} {{source}}"
  - title: State size
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 28, w: 8, h: 8}
    fieldConfig: {defaults: {unit: bytes}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name, step) (streamjob_state_bytes{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}} {{step}}"
  - title: Bottleneck
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 36, w: 8, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: max by (namespace, job_name, kind, name, cause) (streamjob_job_bottleneck{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}} {{cause}}"
  - title: Lag in seconds
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 36, w: 8, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        expr: max by (namespace, job_name, source) (streamjob_source_lag_seconds{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}} {{source}}"
  - title: Busiest worker
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 36, w: 8, h: 8}
    fieldConfig: {defaults: {unit: percentunit}}
    targets:
      - refId: A
        expr: max by (namespace, job_name) (rate(streamjob_worker_busy_seconds_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}}"
  - title: Busy, on the worst worker
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 44, w: 8, h: 8}
    fieldConfig: {defaults: {unit: percentunit}}
    targets:
      - refId: A
        expr: max by (namespace, job_name, kind, name) (rate(streamjob_busy_seconds_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}}"
  - title: Blocked, on the worst worker
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 44, w: 8, h: 8}
    fieldConfig: {defaults: {unit: percentunit}}
    targets:
      - refId: A
        expr: max by (namespace, job_name, kind, name) (rate(streamjob_blocked_seconds_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}}"
  - title: Idle, on the worst worker
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 44, w: 8, h: 8}
    fieldConfig: {defaults: {unit: percentunit}}
    targets:
      - refId: A
        expr: min by (namespace, job_name, kind, name) (rate(streamjob_idle_seconds_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}}"
  - title: Rows in
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 52, w: 8, h: 8}
    fieldConfig: {defaults: {unit: rowsps}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name, kind, name) (rate(streamjob_rows_in_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}}"
  - title: Rows out
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 8, "y": 52, w: 8, h: 8}
    fieldConfig: {defaults: {unit: rowsps}}
    targets:
      - refId: A
        expr: sum by (namespace, job_name, kind, name) (rate(streamjob_rows_out_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}}"
  - title: Watermark delay
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 16, "y": 52, w: 8, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        expr: max by (namespace, job_name, kind, name) (streamjob_watermark_delay_seconds{namespace=~"$namespace", job_name=~"$job_name"})
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}}"
  - title: Skew of input, largest worker over the mean
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 0, "y": 60, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: |
          max by (namespace, job_name, kind, name) (rate(streamjob_rows_in_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
          / (avg by (namespace, job_name, kind, name) (rate(streamjob_rows_in_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval])) > 0)
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}}"
  - title: Skew of keys, largest worker over the mean
    type: timeseries
    datasource: *prometheus
    gridPos: {x: 12, "y": 60, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        expr: |
          max by (namespace, job_name, kind, name) (rate(streamjob_keyed_rows_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval]))
          / (avg by (namespace, job_name, kind, name) (rate(streamjob_keyed_rows_total{namespace=~"$namespace", job_name=~"$job_name"}[$__rate_interval])) > 0)
        legendFormat: "{{namespace}}/{{job_name}} {{kind}} {{name}}"
