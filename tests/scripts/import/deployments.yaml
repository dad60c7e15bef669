- name: a FlinkDeployment with all that is usual
  deployment: |
    apiVersion: flink.apache.org/v1beta1
    kind: FlinkDeployment
    metadata: {name: fraud, namespace: risk}
    spec:
      image: flink:1.20
      flinkVersion: v1_20
      serviceAccount: flink
      ingress: {template: "{{name}}.example.com"}
      flinkConfiguration:
        taskmanager.numberOfTaskSlots: "2"
        execution.checkpointing: {interval: 30s}
        state.checkpoints.dir: s3://state/fraud
        s3.access-key: me
        s3.secret-key: hunter2
        high-availability.type: kubernetes
        restart-strategy.type: failure-rate
        restart-strategy.failure-rate.max-failures-per-interval: 3
        job.autoscaler.enabled: true
        metrics.reporter.influx.password: hunter2
        state.backend.type: rocksdb
      podTemplate:
        metadata: {name: template}
        spec: {containers: [{name: flink-main-container, env: [{name: A, value: a}]}]}
      jobManager: {resource: {memory: 2048m, cpu: 1}}
      taskManager:
        resource: {memory: 4g, cpu: 0.5}
        podTemplate:
          spec: {containers: [{name: flink-main-container, env: [{name: B, value: b}]}]}
      job:
        jarURI: local:///opt/flink/usrlib/fraud.jar
        args: [--limit, 5]
        parallelism: 6
        upgradeMode: savepoint
        state: suspended
        initialSavepointPath: s3://state/savepoint-1
  job:
    metadata: {name: fraud, namespace: risk}
    spec:
      parallelism: 6
      checkpointing: {interval: 30s, storage: {url: "s3://state/fraud", secretName: fraud-s3}}
      restartStrategy: {type: FailureRate, maxFailures: 3}
      suspend: true
      restore: {token: moved-in, from: Savepoint, savepoint: "s3://state/savepoint-1"}
      podTemplate:
        spec: {serviceAccountName: flink, containers: [{name: worker, env: [{name: A, value: a}, {name: B, value: b}]}]}
      flink:
        image: flink:1.20
        jar: /opt/flink/usrlib/fraud.jar
        args: [--limit, "5"]
        config: {state.backend.type: rocksdb}
        slots: 2
        jobManager: {memory: 2048m, cpu: 1}
        taskManager: {memory: 4g, cpu: 0.5}
  secrets: {fraud-s3: {AWS_ACCESS_KEY_ID: me, AWS_SECRET_ACCESS_KEY: hunter2}}
  notes:
    - "line 8: spec.ingress: is left out"
    - "line 15: spec.flinkConfiguration.high-availability.type: is left out"
    - "line 18: spec.flinkConfiguration.job.autoscaler.enabled: is left out"
    - "line 19: spec.flinkConfiguration.metrics.reporter.influx.password: is left out"
    - "line 27: spec.taskManager.podTemplate: is merged"
    - "line 33: spec.job.upgradeMode: is left out"
- name: a session cluster
  deployment: "kind: FlinkDeployment\nmetadata: {name: a}\nspec:\n  image: flink"
  error: "line 3: spec.job: is missing, and a session cluster cannot be imported"
- {name: another kind, deployment: "kind: Pod", error: "exactly one document must have `kind: FlinkDeployment`"}
- name: keys and tokens of other services
  deployment: |
    kind: FlinkDeployment
    metadata: {name: a}
    spec:
      image: flink:1.20
      job: {jarURI: "local:///a.jar"}
      flinkConfiguration:
        fs.azure.account.key.shop.blob.core.windows.net: hunter2
        fs.oss.accessKeySecret: hunter2
        fs.s3a.session.token: hunter2
        metrics.reporter.dghttp.apiKey: hunter2
        fs.azure.sas.logs.shop.blob.core.windows.net: sig=hunter2
        fs.gs.auth.service.account.private.key: hunter2
        containerized.taskmanager.env.API_KEY: hunter2
        env.java.opts.all: -Xss1m -Djavax.net.ssl.keyStorePassword=hunter2
        metrics.reporter.prom.hostUrl: https://me:hunter2@gateway/push
        metrics.reporter.otel.exporter.endpoint: https://collector/v1?token=hunter2
        env.java.opts.taskmanager: -Duser.timezone=UTC
        security.delegation.tokens.enabled: "false"
  job:
    spec/flink/config: {env.java.opts.taskmanager: -Duser.timezone=UTC, security.delegation.tokens.enabled: "false"}
  notes: ["line 7: spec.flinkConfiguration.fs.azure.account.key.shop.blob.core.windows.net: is left out"]
- name: a folder for the checkpoints that the job's code turns on
  deployment: |
    kind: FlinkDeployment
    metadata: {name: a}
    spec:
      image: flink:1.20
      job: {jarURI: "local:///a.jar"}
      flinkConfiguration: {state.checkpoints.dir: "s3://state/a", s3.access-key: me, s3.secret-key: hunter2}
  job: {spec/checkpointing: {storage: {url: "s3://state/a", secretName: a-s3}}}
  secrets: {a-s3: {AWS_ACCESS_KEY_ID: me, AWS_SECRET_ACCESS_KEY: hunter2}}
  notes: ["state.checkpoints.dir: turns checkpointing on"]
