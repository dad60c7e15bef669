---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: streamjobs.streamjob.dev
spec:
  group: streamjob.dev
  names:
    kind: StreamJob
    plural: streamjobs
    shortNames:
    - sj
    singular: streamjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.workers
      name: Workers
      type: integer
    - jsonPath: .status.restarts
      name: Restarts
      type: integer
    - jsonPath: .status.lastCheckpoint.time
      name: Last checkpoint
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A streaming job that is kept running, checkpointed, and resumed after a failure.
        properties:
          spec:
            description: What to run, where to checkpoint it, and how to answer a failure.
            properties:
              autoscaling:
                description: >-
                  Lets the load choose the number of workers of a pipeline. `parallelism` is then
                  the number to start with.
                nullable: true
                properties:
                  catchUpTime:
                    description: "Workers are added so that a backlog is cleared within this time, 10s at least. Default: 5m."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  max:
                    description: The most workers, 32 at most.
                    format: int64
                    maximum: 32.0
                    minimum: 1.0
                    type: integer
                  min:
                    description: The fewest workers, 1 at least.
                    format: int64
                    maximum: 32.0
                    minimum: 0.0
                    type: integer
                  scaleDownDelay:
                    description: "Workers are removed once fewer would have been enough for this long, 10s at least. Default: 10m."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                required:
                - max
                - min
                type: object
                x-kubernetes-validations:
                - message: >-
                    min must be 1 or more, since it takes a worker to notice new records. To stop
                    the job, set suspend
                  rule: self.min != 0
                - message: min must not be more than max
                  rule: self.min <= self.max
              checkpointing:
                description: "Saves state regularly, so that a restart resumes. Absent: off."
                nullable: true
                properties:
                  interval:
                    description: "Time between checkpoints, 10ms at least. Default: 10s."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  retain:
                    description: "How many of the newest checkpoints are kept. Default: 3."
                    format: int64
                    maximum: 1000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  retainFor:
                    description: "Beyond the newest, one checkpoint an hour is kept for this long. Default: 24h."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  storage:
                    description: "Where checkpoints go. Default: the operator's."
                    nullable: true
                    properties:
                      endpoint:
                        description: >-
                          The address of an S3-compatible server (path style), an emulator or a private
                          endpoint, such as `http://minio:9000`.
                        nullable: true
                        type: string
                      region:
                        description: "The region of an `s3://` bucket. Default: us-east-1."
                        nullable: true
                        type: string
                      secretName:
                        description: "A Secret with the bucket's keys and, optionally, `ca.crt`. For `s3://`: `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, optionally, `AWS_SESSION_TOKEN`. For `gs://`: `GOOGLE_SERVICE_ACCOUNT_KEY`. For `az://`: `AZURE_STORAGE_ACCOUNT_NAME` with `AZURE_STORAGE_ACCOUNT_KEY`, with `AZURE_STORAGE_SAS_TOKEN`, or with `AZURE_TENANT_ID`, `AZURE_CLIENT_ID` and `AZURE_CLIENT_SECRET`. Default: the pod's identity."
                        nullable: true
                        type: string
                      url:
                        description: "`s3://bucket/prefix`, `gs://bucket/prefix`, `az://container/prefix`, or `file:///folder` on a volume that all workers share. The job's checkpoints are under `<url>/<namespace>/<name>/`."
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must be s3://bucket/prefix, gs://bucket/prefix, az://container/prefix or
                            file:///folder
                          rule: self.matches('^((s3|gs|az)://[^/]+|file:///)')
                    required:
                    - url
                    type: object
                  timeout:
                    description: "A worker that holds a checkpoint up for this long has stalled. Default: 10m."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                type: object
              flink:
                description: An Apache Flink job.
                nullable: true
                properties:
                  args:
                    description: Arguments to `main`.
                    items:
                      type: string
                    nullable: true
                    type: array
                  config:
                    description: >-
                      Flink's options, flat or nested. Those that other fields of the spec set are
                      refused.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  entryClass:
                    description: "The class with the job's `main`. Default: the one that the jar's manifest names."
                    nullable: true
                    type: string
                  image:
                    description: The official Flink image, or one built on it.
                    type: string
                  jar:
                    description: "The job's jar: an absolute path in the pod, or a URL that Flink can fetch. Default: the jars in `/opt/flink/usrlib`."
                    nullable: true
                    type: string
                  jobManager:
                    description: The size of the JobManager.
                    nullable: true
                    properties:
                      cpu:
                        description: "The container's CPU request, such as `2`, `0.5` or `500m`. Default: none."
                        x-kubernetes-preserve-unknown-fields: true
                      memory:
                        description: "Flink's total process memory and the container's request and limit, such as `2Gi` or, as Flink writes it, `2048m`. Default: 1600Mi for the JobManager, 1728Mi for a TaskManager."
                        nullable: true
                        type: string
                    type: object
                  slots:
                    description: "The slots of each TaskManager. There are as many TaskManagers as `parallelism` needs. Default: 1."
                    format: int64
                    maximum: 256.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  taskManager:
                    description: The size of each TaskManager.
                    nullable: true
                    properties:
                      cpu:
                        description: "The container's CPU request, such as `2`, `0.5` or `500m`. Default: none."
                        x-kubernetes-preserve-unknown-fields: true
                      memory:
                        description: "Flink's total process memory and the container's request and limit, such as `2Gi` or, as Flink writes it, `2048m`. Default: 1600Mi for the JobManager, 1728Mi for a TaskManager."
                        nullable: true
                        type: string
                    type: object
                required:
                - image
                type: object
              parallelism:
                default: 1
                description: "The number of workers: at most 32 for a pipeline, else 256."
                format: int64
                maximum: 256.0
                minimum: 1.0
                type: integer
              pipeline:
                description: Sources, steps and sinks.
                nullable: true
                properties:
                  dialect:
                    description: "The SQL of its schemas and steps. Default: DataFusion."
                    enum:
                    - DataFusion
                    - Flink
                    - null
                    nullable: true
                    type: string
                  onError:
                    description: "What happens to a bad record. Absent: it fails the job."
                    nullable: true
                    properties:
                      deadLetter:
                        description: Where skipped records and late rows go, with their position, stage and error.
                        nullable: true
                        properties:
                          blackhole:
                            description: "Discards the rows of any result. Write `blackhole: {}`."
                            nullable: true
                            type: object
                          delivery:
                            description: "`ExactlyOnce` publishes after each checkpoint. `AtLeastOnce` writes at once, and may repeat rows after a restart. Default: ExactlyOnce for file, postgres and iceberg, else AtLeastOnce."
                            enum:
                            - ExactlyOnce
                            - AtLeastOnce
                            - null
                            nullable: true
                            type: string
                          envelope:
                            description: "`Debezium` writes each change of the result as `before`, `after` and `op`. Default: rows as they are, where a key's later row replaces its earlier one."
                            enum:
                            - Debezium
                            - null
                            nullable: true
                            type: string
                          file:
                            description: Writes files.
                            nullable: true
                            properties:
                              compression:
                                description: "For Parquet. Default: Zstd with `partitionBy`, `rollAfter` or `rollSize`, and otherwise Snappy."
                                enum:
                                - Zstd
                                - Snappy
                                - Uncompressed
                                - null
                                nullable: true
                                type: string
                              delimiter:
                                description: "The character between CSV fields. Default: a comma."
                                maxLength: 2
                                minLength: 1
                                nullable: true
                                type: string
                              endpoint:
                                description: >-
                                  The address of an S3-compatible server (path style), an emulator or a private
                                  endpoint, such as `http://minio:9000`.
                                nullable: true
                                type: string
                              flinkFormat:
                                description: "Writes values and folders as Apache Flink does. Write `flinkFormat: {}` for its defaults."
                                nullable: true
                                properties:
                                  allowComments:
                                    description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                    nullable: true
                                    type: boolean
                                  arrayDelimiter:
                                    description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                    nullable: true
                                    type: string
                                  ignoreParseErrors:
                                    description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                    nullable: true
                                    type: boolean
                                  isoTimestamps:
                                    description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                    nullable: true
                                    type: boolean
                                  nullFolder:
                                    description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                    nullable: true
                                    type: string
                                  nullLiteral:
                                    description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                    nullable: true
                                    type: string
                                  omitNulls:
                                    description: "In a sink of JSON: a field that is null is left out. Default: false."
                                    nullable: true
                                    type: boolean
                                  plainDecimals:
                                    description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                    nullable: true
                                    type: boolean
                                  quote:
                                    description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                    nullable: true
                                    type: string
                                  requireFields:
                                    description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                    nullable: true
                                    type: boolean
                                type: object
                              format:
                                description: "`Json` (one object a line), `Parquet`, `Csv`, `Raw` (one column, a line for each row), `Avro` or `Protobuf`. Default: Json."
                                enum:
                                - Json
                                - Parquet
                                - Csv
                                - Raw
                                - Avro
                                - Protobuf
                                - null
                                nullable: true
                                type: string
                              header:
                                description: "Whether each CSV file starts with the names of the columns. Default: true."
                                nullable: true
                                type: boolean
                              partitionBy:
                                description: >-
                                  The columns whose values name the folders, as in `day=2026-03-01/`. They are
                                  left out of the files.
                                x-kubernetes-preserve-unknown-fields: true
                              path:
                                description: >-
                                  A folder, or an `s3://`, `gs://` or `az://` prefix. In a cluster, a folder must
                                  be on a volume that all workers share and that outlives them.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              protobuf:
                                description: >-
                                  The type of the messages in `Protobuf` files, each of which follows its length
                                  as a varint.
                                nullable: true
                                properties:
                                  message:
                                    description: "The message's name, such as `shop.Order`. Default: the file's first message."
                                    nullable: true
                                    type: string
                                  schema:
                                    description: The text of a `.proto` file. It may import only Google's well-known types.
                                    type: string
                                required:
                                - schema
                                type: object
                              region:
                                description: "The region of an `s3://` bucket. Default: us-east-1."
                                nullable: true
                                type: string
                              rollAfter:
                                description: "How long rows may wait, across checkpoints, for more rows of their file. Default: 15m with `rollSize`, and otherwise until the next checkpoint."
                                maxLength: 40
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: >-
                                    not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                    PT1M
                                  rule: >-
                                    self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                    *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                    *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                              rollSize:
                                description: "The size at which a file is finished before `rollAfter` has passed. Default: 128Mi."
                                maxLength: 24
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: not a size; write a number and a unit, such as 512Mi, 2Gi or 1G
                                  rule: self.matches('^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$')
                                - message: must be at least 1Mi
                                  rule: "!self.matches('^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$') || !quantity(self).isLessThan(quantity('1Mi'))"
                              secretName:
                                description: "A Secret with the bucket's keys, as in `checkpointing.storage`. Default: the pod's identity."
                                nullable: true
                                type: string
                              successFile:
                                description: "Puts an empty `_SUCCESS` in each folder of `partitionBy` once the watermark has passed it. Write `successFile: {}` if the folders are days."
                                nullable: true
                                properties:
                                  after:
                                    description: "Goes by the clock in place of the watermark: a folder is marked once this long has passed since a worker first had a row for it. It takes none of the other fields."
                                    maxLength: 40
                                    nullable: true
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                        PT1M
                                      rule: >-
                                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                                  length:
                                    description: "How long it lasts. Default: 1d, if `start` is a date."
                                    maxLength: 40
                                    nullable: true
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                        PT1M
                                      rule: >-
                                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                                  start:
                                    description: "When it starts: a date or a timestamp in which `$name` or `${name}` stands for a column of `partitionBy`, such as `$day $hour:00:00`. Default: the only DATE or TIMESTAMP among those columns."
                                    nullable: true
                                    type: string
                                  timeZone:
                                    description: "The zone whose clock `start` and `length` go by, such as `Europe/Berlin`. Default: UTC."
                                    nullable: true
                                    type: string
                                type: object
                            required:
                            - path
                            type: object
                            x-kubernetes-validations:
                            - message: endpoint, region and secretName go with an s3:// path, or a gs:// or az:// one
                              rule: >-
                                self.path.matches('^(s3|gs|az)://') || !(has(self.endpoint) || has(self.region)
                                || has(self.secretName))
                          from:
                            description: "The step or source that it reads. Default: the last step, or the only source."
                            nullable: true
                            type: string
                          iceberg:
                            description: Appends to an Apache Iceberg table, or upserts by a key.
                            nullable: true
                            properties:
                              addColumns:
                                description: "Whether columns and nested fields that the table lacks are added to it. Default: true."
                                nullable: true
                                type: boolean
                              catalog:
                                description: The catalog's address without `/v1`, such as `http://catalog:8181`.
                                maxLength: 1024
                                type: string
                                x-kubernetes-validations:
                                - message: must be an https:// or http:// URL; credentials go in the Secret
                                  rule: self.matches('^https?://') && !self.matches('://[^/]*@')
                              commitInterval:
                                description: "The least time between two commits. Default: 1m."
                                maxLength: 40
                                nullable: true
                                type: string
                                x-kubernetes-validations:
                                - message: >-
                                    not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                    PT1M
                                  rule: >-
                                    self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                    *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                    *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                              endpoint:
                                description: "The address of the S3-compatible server that holds the table's files. Default: the one that the catalog names."
                                nullable: true
                                type: string
                              key:
                                description: "The column, or list of columns, by which rows are upserted. Absent: rows are appended or, if the result updates them, upserted and deleted by its own key."
                                x-kubernetes-preserve-unknown-fields: true
                              oauth:
                                description: Where and for what the Secret's `clientId` and `clientSecret` get a token.
                                nullable: true
                                properties:
                                  audience:
                                    description: The audience to ask for.
                                    nullable: true
                                    type: string
                                  scope:
                                    description: "The scopes to ask for, with spaces between them. Default: catalog."
                                    nullable: true
                                    type: string
                                  tokenUrl:
                                    description: "The token endpoint. Default: the catalog's own, `/v1/oauth/tokens`."
                                    nullable: true
                                    type: string
                                type: object
                              partitionBy:
                                description: "How a table that the sink creates is partitioned: columns, and `year(c)`, `month(c)`, `day(c)`, `hour(c)`, `bucket(n, c)` or `truncate(n, c)`. A table that exists keeps its own."
                                x-kubernetes-preserve-unknown-fields: true
                              region:
                                description: "The region of the table's bucket. Default: the one that the catalog names."
                                nullable: true
                                type: string
                              secretName:
                                description: >-
                                  A Secret with `token`, or `clientId` and `clientSecret`, for the catalog; with
                                  the bucket's keys, as in `checkpointing.storage`; or with both.
                                nullable: true
                                type: string
                              sigv4:
                                description: Signs requests to the catalog with AWS Signature Version 4.
                                nullable: true
                                properties:
                                  region:
                                    description: The catalog's region, such as `eu-west-1`.
                                    type: string
                                  service:
                                    description: "The service's signing name, such as `glue` or `s3tables`. Default: execute-api."
                                    nullable: true
                                    type: string
                                required:
                                - region
                                type: object
                              table:
                                description: "The namespace and the table, with dots between them: `web.clicks`."
                                maxLength: 1024
                                type: string
                              vendedCredentials:
                                description: "Whether to ask the catalog for the bucket's keys, and to prefer them. Default: true."
                                nullable: true
                                type: boolean
                              warehouse:
                                description: Which of the catalog's warehouses has the table, if it has several.
                                nullable: true
                                type: string
                            required:
                            - catalog
                            - table
                            type: object
                          kafka:
                            description: Writes to a Kafka topic.
                            nullable: true
                            properties:
                              avroSchema:
                                description: "The Avro schema to write, as JSON text. Default, with a registry: one that is made from the columns."
                                nullable: true
                                type: string
                              brokers:
                                description: "`host:9092`, or a list of them."
                                x-kubernetes-preserve-unknown-fields: true
                              delimiter:
                                description: "The character between CSV fields. Default: a comma."
                                maxLength: 2
                                minLength: 1
                                nullable: true
                                type: string
                              flinkFormat:
                                description: "Writes values as Apache Flink does. Write `flinkFormat: {}` for its defaults."
                                nullable: true
                                properties:
                                  allowComments:
                                    description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                    nullable: true
                                    type: boolean
                                  arrayDelimiter:
                                    description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                    nullable: true
                                    type: string
                                  ignoreParseErrors:
                                    description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                    nullable: true
                                    type: boolean
                                  isoTimestamps:
                                    description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                    nullable: true
                                    type: boolean
                                  nullFolder:
                                    description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                    nullable: true
                                    type: string
                                  nullLiteral:
                                    description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                    nullable: true
                                    type: string
                                  omitNulls:
                                    description: "In a sink of JSON: a field that is null is left out. Default: false."
                                    nullable: true
                                    type: boolean
                                  plainDecimals:
                                    description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                    nullable: true
                                    type: boolean
                                  quote:
                                    description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                    nullable: true
                                    type: string
                                  requireFields:
                                    description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                    nullable: true
                                    type: boolean
                                type: object
                              format:
                                description: "How values are encoded: `Json`, `Avro`, `Protobuf`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json."
                                enum:
                                - Json
                                - Avro
                                - Protobuf
                                - Csv
                                - Raw
                                - null
                                nullable: true
                                type: string
                              headerMap:
                                description: >-
                                  A MAP column, of TEXT to TEXT or BYTEA, whose entries become headers. It is
                                  left out of the value.
                                nullable: true
                                type: string
                              headers:
                                additionalProperties:
                                  type: string
                                description: "Columns by the name of the header that gets their text: `{trace-id: trace}`. A null gives no header."
                                nullable: true
                                type: object
                              key:
                                description: "The column whose text is the message's key, or a list of columns that make a JSON object. Default: the GROUP BY key of an updating result, else no key."
                                x-kubernetes-preserve-unknown-fields: true
                              keyFormat:
                                description: Writes the columns of `key` as a record, also if there is only one.
                                nullable: true
                                properties:
                                  avroSchema:
                                    description: "The Avro schema of the keys, as JSON text. Default, with a registry: each key's own, or one that is made from the columns."
                                    nullable: true
                                    type: string
                                  columns:
                                    description: "In a source: the columns that the key fills. A sink names them in `key`."
                                    x-kubernetes-preserve-unknown-fields: true
                                  delimiter:
                                    description: "The character between CSV fields. Default: a comma."
                                    maxLength: 2
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  flinkFormat:
                                    description: Spells the key's JSON or CSV as Apache Flink does.
                                    nullable: true
                                    properties:
                                      allowComments:
                                        description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                        nullable: true
                                        type: boolean
                                      arrayDelimiter:
                                        description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                        nullable: true
                                        type: string
                                      ignoreParseErrors:
                                        description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                        nullable: true
                                        type: boolean
                                      isoTimestamps:
                                        description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                        nullable: true
                                        type: boolean
                                      nullFolder:
                                        description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                        nullable: true
                                        type: string
                                      nullLiteral:
                                        description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                        nullable: true
                                        type: string
                                      omitNulls:
                                        description: "In a sink of JSON: a field that is null is left out. Default: false."
                                        nullable: true
                                        type: boolean
                                      plainDecimals:
                                        description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                        nullable: true
                                        type: boolean
                                      quote:
                                        description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                        nullable: true
                                        type: string
                                      requireFields:
                                        description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                        nullable: true
                                        type: boolean
                                    type: object
                                  format:
                                    description: "`Json`, `Avro`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json."
                                    enum:
                                    - Json
                                    - Avro
                                    - Protobuf
                                    - Csv
                                    - Raw
                                    - null
                                    nullable: true
                                    type: string
                                  inValue:
                                    description: "Whether the value holds those columns too. Default: true."
                                    nullable: true
                                    type: boolean
                                  prefix:
                                    description: >-
                                      What the names of those columns start with, and the names of the key's fields
                                      do not.
                                    nullable: true
                                    type: string
                                  registry:
                                    description: The schema registry of the keys. Its `subject` is by default `<topic>-key`.
                                    nullable: true
                                    properties:
                                      message:
                                        description: >-
                                          The Protobuf message that gives a source its columns, such as `shop.Order`, if
                                          the subject has several.
                                        nullable: true
                                        type: string
                                      secretName:
                                        description: >-
                                          A Secret with `username` and `password` or with a bearer `token`, and `ca.crt`,
                                          `tls.crt` and `tls.key` for TLS.
                                        nullable: true
                                        type: string
                                      subject:
                                        description: "The subject that gives a source its columns, or under which a sink registers its schema. Default: `<topic>-value`."
                                        maxLength: 1024
                                        minLength: 1
                                        nullable: true
                                        type: string
                                      url:
                                        description: Its address, such as `https://registry:8081`.
                                        maxLength: 1024
                                        minLength: 1
                                        type: string
                                    required:
                                    - url
                                    type: object
                                type: object
                              markerTopic:
                                description: "With `delivery: ExactlyOnce`, the compacted topic that records what was published. Jobs may share it. Default: `streamjob-markers`."
                                maxLength: 249
                                minLength: 1
                                nullable: true
                                type: string
                              mskIam:
                                description: Logs in to Amazon MSK with the pod's AWS identity.
                                nullable: true
                                properties:
                                  region:
                                    description: The cluster's region, such as `eu-west-1`.
                                    type: string
                                required:
                                - region
                                type: object
                              oauth:
                                description: >-
                                  Logs in with a token from an OAuth server. The Secret has `clientId` and
                                  `clientSecret`.
                                nullable: true
                                properties:
                                  audience:
                                    description: The audience to ask for.
                                    nullable: true
                                    type: string
                                  extensions:
                                    additionalProperties:
                                      type: string
                                    description: SASL extensions for the broker, such as `logicalCluster`.
                                    nullable: true
                                    type: object
                                  scope:
                                    description: The scopes to ask for, with spaces between them.
                                    nullable: true
                                    type: string
                                  tokenUrl:
                                    description: The OAuth server's token endpoint.
                                    type: string
                                required:
                                - tokenUrl
                                type: object
                              properties:
                                additionalProperties:
                                  type: string
                                description: "librdkafka's settings, such as `compression.type: zstd`. Values are strings."
                                nullable: true
                                type: object
                              protobuf:
                                description: "The Protobuf type to write. Default, with a registry: one that is made from the columns."
                                nullable: true
                                properties:
                                  message:
                                    description: "The message's name, such as `shop.Order`. Default: the file's first message."
                                    nullable: true
                                    type: string
                                  schema:
                                    description: The text of a `.proto` file. It may import only Google's well-known types.
                                    type: string
                                required:
                                - schema
                                type: object
                              registry:
                                description: The schema registry in which the sink registers its schema.
                                nullable: true
                                properties:
                                  message:
                                    description: >-
                                      The Protobuf message that gives a source its columns, such as `shop.Order`, if
                                      the subject has several.
                                    nullable: true
                                    type: string
                                  secretName:
                                    description: >-
                                      A Secret with `username` and `password` or with a bearer `token`, and `ca.crt`,
                                      `tls.crt` and `tls.key` for TLS.
                                    nullable: true
                                    type: string
                                  subject:
                                    description: "The subject that gives a source its columns, or under which a sink registers its schema. Default: `<topic>-value`."
                                    maxLength: 1024
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  url:
                                    description: Its address, such as `https://registry:8081`.
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                required:
                                - url
                                type: object
                              secretName:
                                description: >-
                                  A Secret with `username` and `password` for SASL, and `ca.crt`, `tls.crt` and
                                  `tls.key` for TLS.
                                nullable: true
                                type: string
                              timestamp:
                                description: "A TIMESTAMP column that gives the message its time, and is left out of the value. Default: the time of sending."
                                nullable: true
                                type: string
                              topic:
                                description: The topic's name.
                                maxLength: 249
                                minLength: 1
                                type: string
                              transactionalIdPrefix:
                                description: "With `delivery: ExactlyOnce`, what the transactional ids start with. Default: `streamjob`."
                                maxLength: 249
                                minLength: 1
                                nullable: true
                                type: string
                            required:
                            - brokers
                            - topic
                            type: object
                          name:
                            default: ""
                            description: The name under which its progress is kept. A dead-letter sink needs none.
                            type: string
                          notNull:
                            description: The column, or list of columns, in which a null makes the row a bad record.
                            x-kubernetes-preserve-unknown-fields: true
                          postgres:
                            description: Appends to a PostgreSQL table, or upserts by a key.
                            nullable: true
                            properties:
                              key:
                                description: "The column, or list of columns, of a unique index by which rows are upserted. Absent: rows are appended or, if they are changes, upserted and deleted by their primary key."
                                x-kubernetes-preserve-unknown-fields: true
                              secretName:
                                description: >-
                                  A Secret with `password` and, optionally, `username`, `ca.crt`, `tls.crt` and
                                  `tls.key`.
                                nullable: true
                                type: string
                              table:
                                description: "A table that exists: `orders`, or `shop.orders`."
                                type: string
                              url:
                                description: "`postgres://user@host:5432/database`, optionally with `?sslmode=verify-full`. No password. Several hosts are separated by commas."
                                maxLength: 1024
                                type: string
                                x-kubernetes-validations:
                                - message: must be postgres://user@host:5432/database; the password goes in the Secret
                                  rule: >-
                                    self.matches('^postgres(ql)?://') &&
                                    !self.matches('://[^/@]*:[^/@]*@|[?&]password=')
                            required:
                            - table
                            - url
                            type: object
                          stdout:
                            description: "Prints JSON Lines, at least once. Write `stdout: {}`."
                            nullable: true
                            properties:
                              flinkPrefix:
                                description: "Prints each row as Apache Flink's print connector does, after this text: `+I[1, Ada]`, and with `envelope: Debezium` also `-U`, `+U` and `-D`. Write `\"\"` for no text. Default: JSON Lines."
                                nullable: true
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: "set exactly one of file, postgres, kafka, iceberg, `stdout: {}` and `blackhole: {}`"
                          rule: "[has(self.file), has(self.postgres), has(self.kafka), has(self.iceberg), has(self.stdout), has(self.blackhole)].exists_one(given, given)"
                        - message: >-
                            stdout delivers AtLeastOnce; only file, postgres, kafka and iceberg can be
                            ExactlyOnce
                          rule: "!has(self.delivery) || self.delivery == 'AtLeastOnce' || !has(self.stdout)"
                      retryDelay:
                        description: "The wait before each retry. Default: 100ms."
                        maxLength: 40
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                            PT1M
                          rule: >-
                            self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                            *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                            *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                      retryLimit:
                        description: "How often a transient error is tried again: n means n + 1 tries. Default: 0."
                        format: int64
                        maximum: 4294967295
                        minimum: 0.0
                        nullable: true
                        type: integer
                      skipLimit:
                        description: "How many records the whole job may skip, across workers and restarts, or `Unlimited`. Default: 0."
                        maxLength: 19
                        nullable: true
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number from 0, or Unlimited
                          rule: "type(self) == int ? self >= 0 : self.matches('^(?i)(unlimited|[0-9]+)$')"
                      skipWindow:
                        description: "Makes `skipLimit` a rate: only the skips of this last stretch of time count."
                        maxLength: 40
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                            PT1M
                          rule: >-
                            self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                            *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                            *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                    type: object
                    x-kubernetes-validations:
                    - message: skipWindow needs a skipLimit
                      rule: "!has(self.skipWindow) || has(self.skipLimit)"
                  sinks:
                    description: Where results go.
                    items:
                      description: A destination for rows.
                      properties:
                        blackhole:
                          description: "Discards the rows of any result. Write `blackhole: {}`."
                          nullable: true
                          type: object
                        delivery:
                          description: "`ExactlyOnce` publishes after each checkpoint. `AtLeastOnce` writes at once, and may repeat rows after a restart. Default: ExactlyOnce for file, postgres and iceberg, else AtLeastOnce."
                          enum:
                          - ExactlyOnce
                          - AtLeastOnce
                          - null
                          nullable: true
                          type: string
                        envelope:
                          description: "`Debezium` writes each change of the result as `before`, `after` and `op`. Default: rows as they are, where a key's later row replaces its earlier one."
                          enum:
                          - Debezium
                          - null
                          nullable: true
                          type: string
                        file:
                          description: Writes files.
                          nullable: true
                          properties:
                            compression:
                              description: "For Parquet. Default: Zstd with `partitionBy`, `rollAfter` or `rollSize`, and otherwise Snappy."
                              enum:
                              - Zstd
                              - Snappy
                              - Uncompressed
                              - null
                              nullable: true
                              type: string
                            delimiter:
                              description: "The character between CSV fields. Default: a comma."
                              maxLength: 2
                              minLength: 1
                              nullable: true
                              type: string
                            endpoint:
                              description: >-
                                The address of an S3-compatible server (path style), an emulator or a private
                                endpoint, such as `http://minio:9000`.
                              nullable: true
                              type: string
                            flinkFormat:
                              description: "Writes values and folders as Apache Flink does. Write `flinkFormat: {}` for its defaults."
                              nullable: true
                              properties:
                                allowComments:
                                  description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                  nullable: true
                                  type: boolean
                                arrayDelimiter:
                                  description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                  nullable: true
                                  type: string
                                ignoreParseErrors:
                                  description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                  nullable: true
                                  type: boolean
                                isoTimestamps:
                                  description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                  nullable: true
                                  type: boolean
                                nullFolder:
                                  description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                  nullable: true
                                  type: string
                                nullLiteral:
                                  description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                  nullable: true
                                  type: string
                                omitNulls:
                                  description: "In a sink of JSON: a field that is null is left out. Default: false."
                                  nullable: true
                                  type: boolean
                                plainDecimals:
                                  description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                  nullable: true
                                  type: boolean
                                quote:
                                  description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                  nullable: true
                                  type: string
                                requireFields:
                                  description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                  nullable: true
                                  type: boolean
                              type: object
                            format:
                              description: "`Json` (one object a line), `Parquet`, `Csv`, `Raw` (one column, a line for each row), `Avro` or `Protobuf`. Default: Json."
                              enum:
                              - Json
                              - Parquet
                              - Csv
                              - Raw
                              - Avro
                              - Protobuf
                              - null
                              nullable: true
                              type: string
                            header:
                              description: "Whether each CSV file starts with the names of the columns. Default: true."
                              nullable: true
                              type: boolean
                            partitionBy:
                              description: >-
                                The columns whose values name the folders, as in `day=2026-03-01/`. They are
                                left out of the files.
                              x-kubernetes-preserve-unknown-fields: true
                            path:
                              description: >-
                                A folder, or an `s3://`, `gs://` or `az://` prefix. In a cluster, a folder must
                                be on a volume that all workers share and that outlives them.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            protobuf:
                              description: >-
                                The type of the messages in `Protobuf` files, each of which follows its length
                                as a varint.
                              nullable: true
                              properties:
                                message:
                                  description: "The message's name, such as `shop.Order`. Default: the file's first message."
                                  nullable: true
                                  type: string
                                schema:
                                  description: The text of a `.proto` file. It may import only Google's well-known types.
                                  type: string
                              required:
                              - schema
                              type: object
                            region:
                              description: "The region of an `s3://` bucket. Default: us-east-1."
                              nullable: true
                              type: string
                            rollAfter:
                              description: "How long rows may wait, across checkpoints, for more rows of their file. Default: 15m with `rollSize`, and otherwise until the next checkpoint."
                              maxLength: 40
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                  PT1M
                                rule: >-
                                  self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                  *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                  *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                            rollSize:
                              description: "The size at which a file is finished before `rollAfter` has passed. Default: 128Mi."
                              maxLength: 24
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: not a size; write a number and a unit, such as 512Mi, 2Gi or 1G
                                rule: self.matches('^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$')
                              - message: must be at least 1Mi
                                rule: "!self.matches('^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$') || !quantity(self).isLessThan(quantity('1Mi'))"
                            secretName:
                              description: "A Secret with the bucket's keys, as in `checkpointing.storage`. Default: the pod's identity."
                              nullable: true
                              type: string
                            successFile:
                              description: "Puts an empty `_SUCCESS` in each folder of `partitionBy` once the watermark has passed it. Write `successFile: {}` if the folders are days."
                              nullable: true
                              properties:
                                after:
                                  description: "Goes by the clock in place of the watermark: a folder is marked once this long has passed since a worker first had a row for it. It takes none of the other fields."
                                  maxLength: 40
                                  nullable: true
                                  type: string
                                  x-kubernetes-validations:
                                  - message: >-
                                      not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                      PT1M
                                    rule: >-
                                      self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                      *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                      *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                                length:
                                  description: "How long it lasts. Default: 1d, if `start` is a date."
                                  maxLength: 40
                                  nullable: true
                                  type: string
                                  x-kubernetes-validations:
                                  - message: >-
                                      not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                      PT1M
                                    rule: >-
                                      self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                      *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                      *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                                start:
                                  description: "When it starts: a date or a timestamp in which `$name` or `${name}` stands for a column of `partitionBy`, such as `$day $hour:00:00`. Default: the only DATE or TIMESTAMP among those columns."
                                  nullable: true
                                  type: string
                                timeZone:
                                  description: "The zone whose clock `start` and `length` go by, such as `Europe/Berlin`. Default: UTC."
                                  nullable: true
                                  type: string
                              type: object
                          required:
                          - path
                          type: object
                          x-kubernetes-validations:
                          - message: endpoint, region and secretName go with an s3:// path, or a gs:// or az:// one
                            rule: >-
                              self.path.matches('^(s3|gs|az)://') || !(has(self.endpoint) || has(self.region)
                              || has(self.secretName))
                        from:
                          description: "The step or source that it reads. Default: the last step, or the only source."
                          nullable: true
                          type: string
                        iceberg:
                          description: Appends to an Apache Iceberg table, or upserts by a key.
                          nullable: true
                          properties:
                            addColumns:
                              description: "Whether columns and nested fields that the table lacks are added to it. Default: true."
                              nullable: true
                              type: boolean
                            catalog:
                              description: The catalog's address without `/v1`, such as `http://catalog:8181`.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: must be an https:// or http:// URL; credentials go in the Secret
                                rule: self.matches('^https?://') && !self.matches('://[^/]*@')
                            commitInterval:
                              description: "The least time between two commits. Default: 1m."
                              maxLength: 40
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                  PT1M
                                rule: >-
                                  self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                  *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                  *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                            endpoint:
                              description: "The address of the S3-compatible server that holds the table's files. Default: the one that the catalog names."
                              nullable: true
                              type: string
                            key:
                              description: "The column, or list of columns, by which rows are upserted. Absent: rows are appended or, if the result updates them, upserted and deleted by its own key."
                              x-kubernetes-preserve-unknown-fields: true
                            oauth:
                              description: Where and for what the Secret's `clientId` and `clientSecret` get a token.
                              nullable: true
                              properties:
                                audience:
                                  description: The audience to ask for.
                                  nullable: true
                                  type: string
                                scope:
                                  description: "The scopes to ask for, with spaces between them. Default: catalog."
                                  nullable: true
                                  type: string
                                tokenUrl:
                                  description: "The token endpoint. Default: the catalog's own, `/v1/oauth/tokens`."
                                  nullable: true
                                  type: string
                              type: object
                            partitionBy:
                              description: "How a table that the sink creates is partitioned: columns, and `year(c)`, `month(c)`, `day(c)`, `hour(c)`, `bucket(n, c)` or `truncate(n, c)`. A table that exists keeps its own."
                              x-kubernetes-preserve-unknown-fields: true
                            region:
                              description: "The region of the table's bucket. Default: the one that the catalog names."
                              nullable: true
                              type: string
                            secretName:
                              description: >-
                                A Secret with `token`, or `clientId` and `clientSecret`, for the catalog; with
                                the bucket's keys, as in `checkpointing.storage`; or with both.
                              nullable: true
                              type: string
                            sigv4:
                              description: Signs requests to the catalog with AWS Signature Version 4.
                              nullable: true
                              properties:
                                region:
                                  description: The catalog's region, such as `eu-west-1`.
                                  type: string
                                service:
                                  description: "The service's signing name, such as `glue` or `s3tables`. Default: execute-api."
                                  nullable: true
                                  type: string
                              required:
                              - region
                              type: object
                            table:
                              description: "The namespace and the table, with dots between them: `web.clicks`."
                              maxLength: 1024
                              type: string
                            vendedCredentials:
                              description: "Whether to ask the catalog for the bucket's keys, and to prefer them. Default: true."
                              nullable: true
                              type: boolean
                            warehouse:
                              description: Which of the catalog's warehouses has the table, if it has several.
                              nullable: true
                              type: string
                          required:
                          - catalog
                          - table
                          type: object
                        kafka:
                          description: Writes to a Kafka topic.
                          nullable: true
                          properties:
                            avroSchema:
                              description: "The Avro schema to write, as JSON text. Default, with a registry: one that is made from the columns."
                              nullable: true
                              type: string
                            brokers:
                              description: "`host:9092`, or a list of them."
                              x-kubernetes-preserve-unknown-fields: true
                            delimiter:
                              description: "The character between CSV fields. Default: a comma."
                              maxLength: 2
                              minLength: 1
                              nullable: true
                              type: string
                            flinkFormat:
                              description: "Writes values as Apache Flink does. Write `flinkFormat: {}` for its defaults."
                              nullable: true
                              properties:
                                allowComments:
                                  description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                  nullable: true
                                  type: boolean
                                arrayDelimiter:
                                  description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                  nullable: true
                                  type: string
                                ignoreParseErrors:
                                  description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                  nullable: true
                                  type: boolean
                                isoTimestamps:
                                  description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                  nullable: true
                                  type: boolean
                                nullFolder:
                                  description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                  nullable: true
                                  type: string
                                nullLiteral:
                                  description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                  nullable: true
                                  type: string
                                omitNulls:
                                  description: "In a sink of JSON: a field that is null is left out. Default: false."
                                  nullable: true
                                  type: boolean
                                plainDecimals:
                                  description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                  nullable: true
                                  type: boolean
                                quote:
                                  description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                  nullable: true
                                  type: string
                                requireFields:
                                  description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                  nullable: true
                                  type: boolean
                              type: object
                            format:
                              description: "How values are encoded: `Json`, `Avro`, `Protobuf`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json."
                              enum:
                              - Json
                              - Avro
                              - Protobuf
                              - Csv
                              - Raw
                              - null
                              nullable: true
                              type: string
                            headerMap:
                              description: >-
                                A MAP column, of TEXT to TEXT or BYTEA, whose entries become headers. It is
                                left out of the value.
                              nullable: true
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              description: "Columns by the name of the header that gets their text: `{trace-id: trace}`. A null gives no header."
                              nullable: true
                              type: object
                            key:
                              description: "The column whose text is the message's key, or a list of columns that make a JSON object. Default: the GROUP BY key of an updating result, else no key."
                              x-kubernetes-preserve-unknown-fields: true
                            keyFormat:
                              description: Writes the columns of `key` as a record, also if there is only one.
                              nullable: true
                              properties:
                                avroSchema:
                                  description: "The Avro schema of the keys, as JSON text. Default, with a registry: each key's own, or one that is made from the columns."
                                  nullable: true
                                  type: string
                                columns:
                                  description: "In a source: the columns that the key fills. A sink names them in `key`."
                                  x-kubernetes-preserve-unknown-fields: true
                                delimiter:
                                  description: "The character between CSV fields. Default: a comma."
                                  maxLength: 2
                                  minLength: 1
                                  nullable: true
                                  type: string
                                flinkFormat:
                                  description: Spells the key's JSON or CSV as Apache Flink does.
                                  nullable: true
                                  properties:
                                    allowComments:
                                      description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                      nullable: true
                                      type: boolean
                                    arrayDelimiter:
                                      description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                      nullable: true
                                      type: string
                                    ignoreParseErrors:
                                      description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                      nullable: true
                                      type: boolean
                                    isoTimestamps:
                                      description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                      nullable: true
                                      type: boolean
                                    nullFolder:
                                      description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                      nullable: true
                                      type: string
                                    nullLiteral:
                                      description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                      nullable: true
                                      type: string
                                    omitNulls:
                                      description: "In a sink of JSON: a field that is null is left out. Default: false."
                                      nullable: true
                                      type: boolean
                                    plainDecimals:
                                      description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                      nullable: true
                                      type: boolean
                                    quote:
                                      description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                      nullable: true
                                      type: string
                                    requireFields:
                                      description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                      nullable: true
                                      type: boolean
                                  type: object
                                format:
                                  description: "`Json`, `Avro`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json."
                                  enum:
                                  - Json
                                  - Avro
                                  - Protobuf
                                  - Csv
                                  - Raw
                                  - null
                                  nullable: true
                                  type: string
                                inValue:
                                  description: "Whether the value holds those columns too. Default: true."
                                  nullable: true
                                  type: boolean
                                prefix:
                                  description: >-
                                    What the names of those columns start with, and the names of the key's fields
                                    do not.
                                  nullable: true
                                  type: string
                                registry:
                                  description: The schema registry of the keys. Its `subject` is by default `<topic>-key`.
                                  nullable: true
                                  properties:
                                    message:
                                      description: >-
                                        The Protobuf message that gives a source its columns, such as `shop.Order`, if
                                        the subject has several.
                                      nullable: true
                                      type: string
                                    secretName:
                                      description: >-
                                        A Secret with `username` and `password` or with a bearer `token`, and `ca.crt`,
                                        `tls.crt` and `tls.key` for TLS.
                                      nullable: true
                                      type: string
                                    subject:
                                      description: "The subject that gives a source its columns, or under which a sink registers its schema. Default: `<topic>-value`."
                                      maxLength: 1024
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    url:
                                      description: Its address, such as `https://registry:8081`.
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                  required:
                                  - url
                                  type: object
                              type: object
                            markerTopic:
                              description: "With `delivery: ExactlyOnce`, the compacted topic that records what was published. Jobs may share it. Default: `streamjob-markers`."
                              maxLength: 249
                              minLength: 1
                              nullable: true
                              type: string
                            mskIam:
                              description: Logs in to Amazon MSK with the pod's AWS identity.
                              nullable: true
                              properties:
                                region:
                                  description: The cluster's region, such as `eu-west-1`.
                                  type: string
                              required:
                              - region
                              type: object
                            oauth:
                              description: >-
                                Logs in with a token from an OAuth server. The Secret has `clientId` and
                                `clientSecret`.
                              nullable: true
                              properties:
                                audience:
                                  description: The audience to ask for.
                                  nullable: true
                                  type: string
                                extensions:
                                  additionalProperties:
                                    type: string
                                  description: SASL extensions for the broker, such as `logicalCluster`.
                                  nullable: true
                                  type: object
                                scope:
                                  description: The scopes to ask for, with spaces between them.
                                  nullable: true
                                  type: string
                                tokenUrl:
                                  description: The OAuth server's token endpoint.
                                  type: string
                              required:
                              - tokenUrl
                              type: object
                            properties:
                              additionalProperties:
                                type: string
                              description: "librdkafka's settings, such as `compression.type: zstd`. Values are strings."
                              nullable: true
                              type: object
                            protobuf:
                              description: "The Protobuf type to write. Default, with a registry: one that is made from the columns."
                              nullable: true
                              properties:
                                message:
                                  description: "The message's name, such as `shop.Order`. Default: the file's first message."
                                  nullable: true
                                  type: string
                                schema:
                                  description: The text of a `.proto` file. It may import only Google's well-known types.
                                  type: string
                              required:
                              - schema
                              type: object
                            registry:
                              description: The schema registry in which the sink registers its schema.
                              nullable: true
                              properties:
                                message:
                                  description: >-
                                    The Protobuf message that gives a source its columns, such as `shop.Order`, if
                                    the subject has several.
                                  nullable: true
                                  type: string
                                secretName:
                                  description: >-
                                    A Secret with `username` and `password` or with a bearer `token`, and `ca.crt`,
                                    `tls.crt` and `tls.key` for TLS.
                                  nullable: true
                                  type: string
                                subject:
                                  description: "The subject that gives a source its columns, or under which a sink registers its schema. Default: `<topic>-value`."
                                  maxLength: 1024
                                  minLength: 1
                                  nullable: true
                                  type: string
                                url:
                                  description: Its address, such as `https://registry:8081`.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                              required:
                              - url
                              type: object
                            secretName:
                              description: >-
                                A Secret with `username` and `password` for SASL, and `ca.crt`, `tls.crt` and
                                `tls.key` for TLS.
                              nullable: true
                              type: string
                            timestamp:
                              description: "A TIMESTAMP column that gives the message its time, and is left out of the value. Default: the time of sending."
                              nullable: true
                              type: string
                            topic:
                              description: The topic's name.
                              maxLength: 249
                              minLength: 1
                              type: string
                            transactionalIdPrefix:
                              description: "With `delivery: ExactlyOnce`, what the transactional ids start with. Default: `streamjob`."
                              maxLength: 249
                              minLength: 1
                              nullable: true
                              type: string
                          required:
                          - brokers
                          - topic
                          type: object
                        name:
                          default: ""
                          description: The name under which its progress is kept. A dead-letter sink needs none.
                          type: string
                        notNull:
                          description: The column, or list of columns, in which a null makes the row a bad record.
                          x-kubernetes-preserve-unknown-fields: true
                        postgres:
                          description: Appends to a PostgreSQL table, or upserts by a key.
                          nullable: true
                          properties:
                            key:
                              description: "The column, or list of columns, of a unique index by which rows are upserted. Absent: rows are appended or, if they are changes, upserted and deleted by their primary key."
                              x-kubernetes-preserve-unknown-fields: true
                            secretName:
                              description: >-
                                A Secret with `password` and, optionally, `username`, `ca.crt`, `tls.crt` and
                                `tls.key`.
                              nullable: true
                              type: string
                            table:
                              description: "A table that exists: `orders`, or `shop.orders`."
                              type: string
                            url:
                              description: "`postgres://user@host:5432/database`, optionally with `?sslmode=verify-full`. No password. Several hosts are separated by commas."
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: must be postgres://user@host:5432/database; the password goes in the Secret
                                rule: >-
                                  self.matches('^postgres(ql)?://') &&
                                  !self.matches('://[^/@]*:[^/@]*@|[?&]password=')
                          required:
                          - table
                          - url
                          type: object
                        stdout:
                          description: "Prints JSON Lines, at least once. Write `stdout: {}`."
                          nullable: true
                          properties:
                            flinkPrefix:
                              description: "Prints each row as Apache Flink's print connector does, after this text: `+I[1, Ada]`, and with `envelope: Debezium` also `-U`, `+U` and `-D`. Write `\"\"` for no text. Default: JSON Lines."
                              nullable: true
                              type: string
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: "set exactly one of file, postgres, kafka, iceberg, `stdout: {}` and `blackhole: {}`"
                        rule: "[has(self.file), has(self.postgres), has(self.kafka), has(self.iceberg), has(self.stdout), has(self.blackhole)].exists_one(given, given)"
                      - message: >-
                          stdout delivers AtLeastOnce; only file, postgres, kafka and iceberg can be
                          ExactlyOnce
                        rule: "!has(self.delivery) || self.delivery == 'AtLeastOnce' || !has(self.stdout)"
                    maxItems: 32
                    minItems: 1
                    type: array
                  sources:
                    description: Where records come from.
                    items:
                      description: A stream of records.
                      properties:
                        datagen:
                          description: Generates rows.
                          nullable: true
                          properties:
                            fields:
                              additionalProperties:
                                description: How the values of one column, or of a part of it, are generated.
                                properties:
                                  end:
                                    description: The last value of a sequence, with which the source ends.
                                    format: int64
                                    nullable: true
                                    type: integer
                                  kind:
                                    description: "`Random`, or `Sequence` for the whole numbers from `start` to `end`. Default: Random."
                                    enum:
                                    - Random
                                    - Sequence
                                    - null
                                    nullable: true
                                    type: string
                                  length:
                                    description: "The length of random text or bytes, or the size of an array or a map. Default: 100 for the former, 3 for the latter."
                                    format: uint32
                                    maximum: 1048576.0
                                    minimum: 0.0
                                    nullable: true
                                    type: integer
                                  max:
                                    description: "The greatest random number. Default: the greatest of the type."
                                    x-kubernetes-preserve-unknown-fields: true
                                  maxPast:
                                    description: "A timestamp is the present time less a random span of up to this. Default: 0s."
                                    maxLength: 40
                                    nullable: true
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                        PT1M
                                      rule: >-
                                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                                  min:
                                    description: "The least random number. Default: the least of an integer type, and otherwise 0."
                                    x-kubernetes-preserve-unknown-fields: true
                                  nullRate:
                                    description: "The share of random values that are null, from 0 to 1. Default: 0."
                                    format: double
                                    maximum: 1.0
                                    minimum: 0.0
                                    nullable: true
                                    type: number
                                  start:
                                    description: The first value of a sequence.
                                    format: int64
                                    nullable: true
                                    type: integer
                                  varLen:
                                    description: "Whether text or bytes have any length from 1 to `length`. Default: false."
                                    nullable: true
                                    type: boolean
                                type: object
                              description: >-
                                How each column is generated, by its name. Inside a column, write `device.os`
                                for a field, `tags.element` for an array's elements, and `extra.key` or
                                `extra.value` for a map's.
                              maxProperties: 256
                              nullable: true
                              type: object
                            numberOfRows:
                              description: "The source ends after this many rows. Default: when its shortest sequence ends, or never."
                              format: int64
                              minimum: 0.0
                              nullable: true
                              type: integer
                            rowsPerSecond:
                              description: "Paces the whole source. Default: 10000."
                              format: int64
                              minimum: 1.0
                              nullable: true
                              type: integer
                          type: object
                        envelope:
                          description: >-
                            Reads records as the changes of a table. `Debezium` events hold `before`,
                            `after` and `op`. With `Upsert`, a record replaces its key's row and a tombstone
                            deletes it.
                          enum:
                          - Debezium
                          - Upsert
                          - null
                          nullable: true
                          type: string
                        eventTime:
                          description: Which column holds a record's time, for windows.
                          nullable: true
                          properties:
                            advanceAfter:
                              description: "Once the source is caught up and has had no record for this long, its time moves on by the clock, so that the last windows close. Default: only records move time."
                              maxLength: 40
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                  PT1M
                                rule: >-
                                  self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                  *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                  *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                            column:
                              description: A TIMESTAMP column.
                              type: string
                            idleAfter:
                              description: "A partition with nothing to read for this long stops holding windows back. Default: never."
                              maxLength: 40
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                  PT1M
                                rule: >-
                                  self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                  *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                  *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                            lateness:
                              description: "How far a record may lag behind the newest of its partition. Default: 0s."
                              maxLength: 40
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                  PT1M
                                rule: >-
                                  self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                  *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                  *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                            maxAhead:
                              description: "A record that is more than this ahead of the clock, or of the newest of its partition, moves no watermark until the records after it agree. Default: only those 24h ahead of the clock move none."
                              maxLength: 40
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                  PT1M
                                rule: >-
                                  self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                  *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                  *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                          required:
                          - column
                          type: object
                        file:
                          description: Reads files.
                          nullable: true
                          properties:
                            delimiter:
                              description: "The character between CSV fields. Default: a comma, or a tab for `.tsv` without flinkFormat."
                              maxLength: 2
                              minLength: 1
                              nullable: true
                              type: string
                            endpoint:
                              description: >-
                                The address of an S3-compatible server (path style), an emulator or a private
                                endpoint, such as `http://minio:9000`.
                              nullable: true
                              type: string
                            flinkFormat:
                              description: "Reads values and folders as Apache Flink does. Write `flinkFormat: {}` for its defaults."
                              nullable: true
                              properties:
                                allowComments:
                                  description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                  nullable: true
                                  type: boolean
                                arrayDelimiter:
                                  description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                  nullable: true
                                  type: string
                                ignoreParseErrors:
                                  description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                  nullable: true
                                  type: boolean
                                isoTimestamps:
                                  description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                  nullable: true
                                  type: boolean
                                nullFolder:
                                  description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                  nullable: true
                                  type: string
                                nullLiteral:
                                  description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                  nullable: true
                                  type: string
                                omitNulls:
                                  description: "In a sink of JSON: a field that is null is left out. Default: false."
                                  nullable: true
                                  type: boolean
                                plainDecimals:
                                  description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                  nullable: true
                                  type: boolean
                                quote:
                                  description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                  nullable: true
                                  type: string
                                requireFields:
                                  description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                  nullable: true
                                  type: boolean
                              type: object
                            format:
                              description: "`Csv`, `Json` (one object a line, or one array), `Raw` (each line as it is), `Parquet`, `Avro` or `Protobuf`. Default: by each file's extension. A name that ends in `.gz` or `.zst` is unpacked."
                              enum:
                              - Csv
                              - Json
                              - Raw
                              - Parquet
                              - Avro
                              - Protobuf
                              - null
                              nullable: true
                              type: string
                            header:
                              description: "Whether the first line of a CSV file names its columns. If not, fields are the schema's columns in their order. Default: true."
                              nullable: true
                              type: boolean
                            nullValue:
                              description: Text that stands for null, such as `NA`. An empty CSV field is always null.
                              nullable: true
                              type: string
                            path:
                              description: >-
                                A file, a folder, or an `s3://`, `gs://` or `az://` prefix. Below it, names
                                that start with `_` or `.` are left out.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            protobuf:
                              description: >-
                                The type of the messages in `Protobuf` files, each of which follows its length
                                as a varint.
                              nullable: true
                              properties:
                                message:
                                  description: "The message's name, such as `shop.Order`. Default: the file's first message."
                                  nullable: true
                                  type: string
                                schema:
                                  description: The text of a `.proto` file. It may import only Google's well-known types.
                                  type: string
                              required:
                              - schema
                              type: object
                            region:
                              description: "The region of an `s3://` bucket. Default: us-east-1."
                              nullable: true
                              type: string
                            rowsPerSecond:
                              description: "Paces the whole source, for replays. Default: as fast as the job goes."
                              format: int64
                              maximum: 4294967295
                              minimum: 1.0
                              nullable: true
                              type: integer
                            secretName:
                              description: "A Secret with the bucket's keys, as in `checkpointing.storage`. Default: the pod's identity."
                              nullable: true
                              type: string
                            watch:
                              description: "Keeps looking for new files, so that the source never ends. Default: false."
                              nullable: true
                              type: boolean
                          required:
                          - path
                          type: object
                          x-kubernetes-validations:
                          - message: endpoint, region and secretName go with an s3:// path, or a gs:// or az:// one
                            rule: >-
                              self.path.matches('^(s3|gs|az)://') || !(has(self.endpoint) || has(self.region)
                              || has(self.secretName))
                          - message: "delimiter goes with format: Csv"
                            rule: "!has(self.delimiter) || !has(self.format) || self.format == 'Csv'"
                        kafka:
                          description: Reads Kafka topics.
                          nullable: true
                          properties:
                            avroSchema:
                              description: >-
                                For Avro without a registry, the schema that the values were written with, as
                                JSON text.
                              nullable: true
                              type: string
                            brokers:
                              description: "`host:9092`, or a list of them."
                              x-kubernetes-preserve-unknown-fields: true
                            columns:
                              description: >-
                                The columns of the schema that are filled from the message and not from its
                                value.
                              nullable: true
                              properties:
                                event:
                                  additionalProperties:
                                    type: string
                                  description: "For Debezium events in JSON: columns by the path of a field beside the row, as in `{source.ts_ms: changed}`. A TIMESTAMP column takes it as milliseconds."
                                  nullable: true
                                  type: object
                                headerMap:
                                  description: A MAP column, of TEXT to TEXT or BYTEA, for all headers.
                                  nullable: true
                                  type: string
                                headers:
                                  additionalProperties:
                                    type: string
                                  description: "Columns by the name of a header: `{trace-id: trace}`. They are read as the key is."
                                  nullable: true
                                  type: object
                                key:
                                  description: A column for the key, which is read as text unless the column is BYTEA.
                                  nullable: true
                                  type: string
                                offset:
                                  description: A BIGINT column for the offset.
                                  nullable: true
                                  type: string
                                partition:
                                  description: An INT or BIGINT column for the partition.
                                  nullable: true
                                  type: string
                                timestamp:
                                  description: A TIMESTAMP column for the message's time.
                                  nullable: true
                                  type: string
                                topic:
                                  description: A TEXT column for the topic's name.
                                  nullable: true
                                  type: string
                              type: object
                            delimiter:
                              description: "The character between CSV fields. Default: a comma."
                              maxLength: 2
                              minLength: 1
                              nullable: true
                              type: string
                            flinkFormat:
                              description: "Reads values as Apache Flink does. Write `flinkFormat: {}` for its defaults."
                              nullable: true
                              properties:
                                allowComments:
                                  description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                  nullable: true
                                  type: boolean
                                arrayDelimiter:
                                  description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                  nullable: true
                                  type: string
                                ignoreParseErrors:
                                  description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                  nullable: true
                                  type: boolean
                                isoTimestamps:
                                  description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                  nullable: true
                                  type: boolean
                                nullFolder:
                                  description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                  nullable: true
                                  type: string
                                nullLiteral:
                                  description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                  nullable: true
                                  type: string
                                omitNulls:
                                  description: "In a sink of JSON: a field that is null is left out. Default: false."
                                  nullable: true
                                  type: boolean
                                plainDecimals:
                                  description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                  nullable: true
                                  type: boolean
                                quote:
                                  description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                  nullable: true
                                  type: string
                                requireFields:
                                  description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                  nullable: true
                                  type: boolean
                              type: object
                            format:
                              description: "How values are encoded: `Json`, `Avro`, `Protobuf`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json."
                              enum:
                              - Json
                              - Avro
                              - Protobuf
                              - Csv
                              - Raw
                              - null
                              nullable: true
                              type: string
                            groupId:
                              description: "The group that offsets are committed to after each checkpoint, for lag dashboards. A local run commits none. Default: `streamjob.<namespace>.<job>.<source>`."
                              nullable: true
                              type: string
                            keyFormat:
                              description: Reads columns from keys that are records.
                              nullable: true
                              properties:
                                avroSchema:
                                  description: "The Avro schema of the keys, as JSON text. Default, with a registry: each key's own, or one that is made from the columns."
                                  nullable: true
                                  type: string
                                columns:
                                  description: "In a source: the columns that the key fills. A sink names them in `key`."
                                  x-kubernetes-preserve-unknown-fields: true
                                delimiter:
                                  description: "The character between CSV fields. Default: a comma."
                                  maxLength: 2
                                  minLength: 1
                                  nullable: true
                                  type: string
                                flinkFormat:
                                  description: Spells the key's JSON or CSV as Apache Flink does.
                                  nullable: true
                                  properties:
                                    allowComments:
                                      description: "In a source of CSV: lines and messages that start with `#` are passed over. Default: false."
                                      nullable: true
                                      type: boolean
                                    arrayDelimiter:
                                      description: "In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`."
                                      nullable: true
                                      type: string
                                    ignoreParseErrors:
                                      description: "In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be read is passed over. Neither is a bad record. Default: false."
                                      nullable: true
                                      type: boolean
                                    isoTimestamps:
                                      description: "In a sink of JSON: a timestamp has a `T` before its time. Default: false."
                                      nullable: true
                                      type: boolean
                                    nullFolder:
                                      description: "For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`."
                                      nullable: true
                                      type: string
                                    nullLiteral:
                                      description: "In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text."
                                      nullable: true
                                      type: string
                                    omitNulls:
                                      description: "In a sink of JSON: a field that is null is left out. Default: false."
                                      nullable: true
                                      type: boolean
                                    plainDecimals:
                                      description: "In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false."
                                      nullable: true
                                      type: boolean
                                    quote:
                                      description: "In CSV: the ASCII character that quotes a field, or `\"\"` for none. Default: a double quote."
                                      nullable: true
                                      type: string
                                    requireFields:
                                      description: "In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false."
                                      nullable: true
                                      type: boolean
                                  type: object
                                format:
                                  description: "`Json`, `Avro`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json."
                                  enum:
                                  - Json
                                  - Avro
                                  - Protobuf
                                  - Csv
                                  - Raw
                                  - null
                                  nullable: true
                                  type: string
                                inValue:
                                  description: "Whether the value holds those columns too. Default: true."
                                  nullable: true
                                  type: boolean
                                prefix:
                                  description: >-
                                    What the names of those columns start with, and the names of the key's fields
                                    do not.
                                  nullable: true
                                  type: string
                                registry:
                                  description: The schema registry of the keys. Its `subject` is by default `<topic>-key`.
                                  nullable: true
                                  properties:
                                    message:
                                      description: >-
                                        The Protobuf message that gives a source its columns, such as `shop.Order`, if
                                        the subject has several.
                                      nullable: true
                                      type: string
                                    secretName:
                                      description: >-
                                        A Secret with `username` and `password` or with a bearer `token`, and `ca.crt`,
                                        `tls.crt` and `tls.key` for TLS.
                                      nullable: true
                                      type: string
                                    subject:
                                      description: "The subject that gives a source its columns, or under which a sink registers its schema. Default: `<topic>-value`."
                                      maxLength: 1024
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    url:
                                      description: Its address, such as `https://registry:8081`.
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                  required:
                                  - url
                                  type: object
                              type: object
                            latestWithoutOffset:
                              description: "With `startFrom: Group`: whether a partition without an offset of the group starts at its end. Default: false."
                              nullable: true
                              type: boolean
                            mskIam:
                              description: Logs in to Amazon MSK with the pod's AWS identity.
                              nullable: true
                              properties:
                                region:
                                  description: The cluster's region, such as `eu-west-1`.
                                  type: string
                              required:
                              - region
                              type: object
                            nullValue:
                              description: Text that stands for null in CSV, such as `NA`. An empty field is always null.
                              nullable: true
                              type: string
                            oauth:
                              description: >-
                                Logs in with a token from an OAuth server. The Secret has `clientId` and
                                `clientSecret`.
                              nullable: true
                              properties:
                                audience:
                                  description: The audience to ask for.
                                  nullable: true
                                  type: string
                                extensions:
                                  additionalProperties:
                                    type: string
                                  description: SASL extensions for the broker, such as `logicalCluster`.
                                  nullable: true
                                  type: object
                                scope:
                                  description: The scopes to ask for, with spaces between them.
                                  nullable: true
                                  type: string
                                tokenUrl:
                                  description: The OAuth server's token endpoint.
                                  type: string
                              required:
                              - tokenUrl
                              type: object
                            properties:
                              additionalProperties:
                                type: string
                              description: "librdkafka's settings, such as `sasl.mechanism: SCRAM-SHA-512`. Values are strings."
                              nullable: true
                              type: object
                            protobuf:
                              description: For Protobuf without a registry, the type of the values.
                              nullable: true
                              properties:
                                message:
                                  description: "The message's name, such as `shop.Order`. Default: the file's first message."
                                  nullable: true
                                  type: string
                                schema:
                                  description: The text of a `.proto` file. It may import only Google's well-known types.
                                  type: string
                              required:
                              - schema
                              type: object
                            registry:
                              description: The schema registry that has the schema of each message.
                              nullable: true
                              properties:
                                message:
                                  description: >-
                                    The Protobuf message that gives a source its columns, such as `shop.Order`, if
                                    the subject has several.
                                  nullable: true
                                  type: string
                                secretName:
                                  description: >-
                                    A Secret with `username` and `password` or with a bearer `token`, and `ca.crt`,
                                    `tls.crt` and `tls.key` for TLS.
                                  nullable: true
                                  type: string
                                subject:
                                  description: "The subject that gives a source its columns, or under which a sink registers its schema. Default: `<topic>-value`."
                                  maxLength: 1024
                                  minLength: 1
                                  nullable: true
                                  type: string
                                url:
                                  description: Its address, such as `https://registry:8081`.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                              required:
                              - url
                              type: object
                            secretName:
                              description: >-
                                A Secret with `username` and `password` for SASL, and `ca.crt`, `tls.crt` and
                                `tls.key` for TLS.
                              nullable: true
                              type: string
                            startFrom:
                              description: "Where a job with no saved offsets starts: `Earliest`, `Latest`, `Group` or a time such as `2025-01-31T00:00:00Z`. Default: Earliest."
                              maxLength: 64
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: must be Earliest, Latest, Group or a time such as 2025-01-31T00:00:00Z
                                rule: self.matches('^(?i)(earliest|latest|group|[0-9]{4}-.*)$')
                            stopAt:
                              description: "Ends the source, so that the job completes: `Latest`, the ends of the partitions when the job first started, or a time, at which each partition's first message from then on is not read. Default: never."
                              maxLength: 64
                              nullable: true
                              type: string
                            topic:
                              description: The topic's name. Set this, `topics` or `topicPattern`.
                              maxLength: 249
                              minLength: 1
                              type: string
                            topicPattern:
                              description: >-
                                A regular expression. Every topic whose whole name matches is read, also one
                                that is created later.
                              maxLength: 1024
                              minLength: 1
                              nullable: true
                              type: string
                            topics:
                              description: A list of topics, read as one stream.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - brokers
                          type: object
                        lookup:
                          description: >-
                            Makes it a table that a `JOIN ... FOR SYSTEM_TIME AS OF` asks for rows by key,
                            and not a stream. For postgres and file.
                          nullable: true
                          properties:
                            cacheKeys:
                              description: "For postgres: the most keys whose rows are cached. Default: 100000."
                              format: int64
                              maximum: 4294967295
                              minimum: 0.0
                              nullable: true
                              type: integer
                            cacheMissing:
                              description: "For postgres: whether it is cached that a key has no row. Default: true."
                              nullable: true
                              type: boolean
                            cacheTtl:
                              description: "A key is asked for again, or a file read again, once its answer is this old. With 0s every batch asks. Default: 1m for postgres, and never for a file."
                              maxLength: 40
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                  PT1M
                                rule: >-
                                  self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                  *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                  *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                          type: object
                        name:
                          description: The name by which SQL reads it, and under which its positions are kept.
                          type: string
                        postgres:
                          description: "Reads a PostgreSQL table: its rows once, its new rows, or its changes."
                          nullable: true
                          properties:
                            changes:
                              description: "Reads a snapshot of the table and then its inserts, updates and deletes, by logical replication. Default: false."
                              nullable: true
                              type: boolean
                            cursorColumn:
                              description: "An indexed column that is never null. Its values must grow with time, as those of a sequence or of `now()` do. Rows are read once no open transaction can commit a lower value. It is needed with `watch`. Default: the table is read once, in the order of its primary key."
                              type: string
                            publication:
                              description: "With `changes`: the publication that has the table. It is created if it is missing and the role may. Default: `streamjob_<table>_<hash>`."
                              nullable: true
                              type: string
                            secretName:
                              description: >-
                                A Secret with `password` and, optionally, `username`, `ca.crt`, `tls.crt` and
                                `tls.key`.
                              nullable: true
                              type: string
                            slot:
                              description: "With `changes`: the replication slot, which nothing else may read. It is created if it is missing. A local run adds a suffix. Default: `streamjob_<job>_<source>_<hash>`."
                              nullable: true
                              type: string
                            table:
                              description: "A table or view: `orders`, or `shop.orders`."
                              type: string
                            url:
                              description: "`postgres://user@host:5432/database`, optionally with `?sslmode=verify-full`. No password. Several hosts are separated by commas."
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: must be postgres://user@host:5432/database; the password goes in the Secret
                                rule: >-
                                  self.matches('^postgres(ql)?://') &&
                                  !self.matches('://[^/@]*:[^/@]*@|[?&]password=')
                            watch:
                              description: "Keeps polling for new rows, so that the source never ends. Default: false."
                              nullable: true
                              type: boolean
                          required:
                          - table
                          - url
                          type: object
                        primaryKey:
                          description: "The column, or list of columns, that tells which row a change is about. It is needed with `envelope`. Default: for PostgreSQL's `changes`, the table's."
                          x-kubernetes-preserve-unknown-fields: true
                        schema:
                          description: "Its columns, as in CREATE TABLE: `id TEXT NOT NULL, ms BIGINT, seen AS to_timestamp_millis(ms)`. Default: those that the registry, the file or the table has."
                          type: string
                        waitFor:
                          description: >-
                            The source, or list of sources, whose first snapshot must be read before this
                            one is.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of file, kafka, postgres and datagen
                        rule: "[has(self.file), has(self.kafka), has(self.postgres), has(self.datagen)].exists_one(given, given)"
                    maxItems: 32
                    minItems: 1
                    type: array
                  state:
                    description: The memory and disk that each worker may use for state.
                    nullable: true
                    properties:
                      disk:
                        description: "The size of the disk cache, which in a pod is an emptyDir. Default: 10Gi, or half of the pod's ephemeral-storage limit if that is less."
                        maxLength: 24
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: not a size; write a number and a unit, such as 512Mi, 2Gi or 1G
                          rule: self.matches('^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$')
                        - message: must be at least 1Mi
                          rule: "!self.matches('^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$') || !quantity(self).isLessThan(quantity('1Mi'))"
                      memory:
                        description: "Memory for recent writes and cached state, such as 512Mi. Default: half of the container's memory limit after 128Mi are taken off, or 2Gi without a limit."
                        maxLength: 24
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: not a size; write a number and a unit, such as 512Mi, 2Gi or 1G
                          rule: self.matches('^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$')
                        - message: must be at least 1Mi
                          rule: "!self.matches('^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$') || !quantity(self).isLessThan(quantity('1Mi'))"
                    type: object
                  stateTtl:
                    description: "The `stateTtl` of each SQL step that sets none. Default: never."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  steps:
                    default: []
                    description: Transformations, in order. Each reads sources and earlier steps by name.
                    items:
                      description: One transformation.
                      properties:
                        function:
                          description: Your own code, which answers HTTP beside each worker.
                          nullable: true
                          properties:
                            command:
                              description: Replaces the image's entry point. `streamjob run` needs it.
                              items:
                                type: string
                              nullable: true
                              type: array
                            env:
                              description: >-
                                Environment variables, beside `STREAMJOB_FUNCTION_PORT`, which says where to
                                listen.
                              items:
                                description: An environment variable.
                                properties:
                                  name:
                                    description: Its name.
                                    type: string
                                  value:
                                    description: Its value, taken literally.
                                    nullable: true
                                    type: string
                                  valueFrom:
                                    description: >-
                                      Where its value comes from, as in a pod. `streamjob run` knows only
                                      `secretKeyRef`.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - name
                                type: object
                              nullable: true
                              type: array
                            from:
                              description: "The step or source that it reads. Default: the step before, or the only source."
                              nullable: true
                              type: string
                            image:
                              description: The container image. `streamjob run` does not use it.
                              nullable: true
                              type: string
                            keyBy:
                              description: "The column, or the list of columns, whose values make a record's key. Absent: the function has no state."
                              x-kubernetes-preserve-unknown-fields: true
                            schema:
                              description: The columns of the rows that it returns, as in CREATE TABLE.
                              type: string
                            timeout:
                              description: "A call that takes longer has hung. Default: 30s."
                              maxLength: 40
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                                  PT1M
                                rule: >-
                                  self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                                  *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                                  *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                          required:
                          - schema
                          type: object
                          x-kubernetes-validations:
                          - message: function.image is needed in a cluster
                            rule: has(self.image)
                        keepState:
                          description: >-
                            Changed aggregates that go on from the saved values of those that they replace.
                            The function and the type must be the same. An entry does nothing once the edit
                            is made, so it can stay.
                          items:
                            description: >-
                              An aggregate of a GROUP BY that takes the place of another. `streamjob check
                              --against` prints what to write.
                            properties:
                              from:
                                description: >-
                                  The saved aggregate, such as `sum(a / b)`. If both have the same name, its
                                  definition and type.
                                type: string
                              to:
                                description: The aggregate of this step, such as `sum(a / nullif(b, 0))`.
                                type: string
                            required:
                            - from
                            - to
                            type: object
                          nullable: true
                          type: array
                        name:
                          description: >-
                            The name by which later steps and sinks read it, and under which its state is
                            kept.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must start with a letter, and hold only letters, digits, _ and -
                            rule: self.matches('^[A-Za-z][A-Za-z0-9_-]*$')
                        resetState:
                          description: >-
                            Changed aggregates that start empty, while the saved values of those that they
                            replace are dropped. An entry does nothing once the edit is made, so it can stay.
                          items:
                            description: >-
                              An aggregate of a GROUP BY that takes the place of another. `streamjob check
                              --against` prints what to write.
                            properties:
                              from:
                                description: >-
                                  The saved aggregate, such as `sum(a / b)`. If both have the same name, its
                                  definition and type.
                                type: string
                              to:
                                description: The aggregate of this step, such as `sum(a / nullif(b, 0))`.
                                type: string
                            required:
                            - from
                            - to
                            type: object
                          nullable: true
                          type: array
                        sql:
                          description: One SELECT statement.
                          maxLength: 65536
                          nullable: true
                          type: string
                        stateTtl:
                          description: "Forgets a key that had no record for this long, by the clock, and a row of a join that is this old. For state that no watermark frees. Default: the pipeline's for SQL, and never for a function."
                          maxLength: 40
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                              PT1M
                            rule: >-
                              self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                              *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                              *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of sql and function
                        rule: has(self.sql) != has(self.__function__)
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: each step needs a name of its own
                      rule: self.all(a, self.exists_one(b, a.name == b.name))
                  timeZone:
                    description: "With `dialect: Flink`: the zone of TIMESTAMP_LTZ values, such as `Europe/Berlin`. Default: UTC."
                    nullable: true
                    type: string
                required:
                - sinks
                - sources
                type: object
              podTemplate:
                description: >-
                  Merged over the pods that the operator builds. The main container is named
                  `worker`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              program:
                description: Your own container as each worker.
                nullable: true
                properties:
                  args:
                    description: Arguments to the command.
                    items:
                      type: string
                    nullable: true
                    type: array
                  command:
                    description: Replaces the image's entry point. `streamjob run` needs it.
                    items:
                      type: string
                    nullable: true
                    type: array
                  env:
                    description: >-
                      Environment variables, beside `STREAMJOB_WORKER`, `STREAMJOB_PARALLELISM` and
                      `STREAMJOB_ATTEMPT`.
                    items:
                      description: An environment variable.
                      properties:
                        name:
                          description: Its name.
                          type: string
                        value:
                          description: Its value, taken literally.
                          nullable: true
                          type: string
                        valueFrom:
                          description: >-
                            Where its value comes from, as in a pod. `streamjob run` knows only
                            `secretKeyRef`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      type: object
                    nullable: true
                    type: array
                  image:
                    description: The container image. `streamjob run` does not use it.
                    nullable: true
                    type: string
                  restartInPlace:
                    description: "Restarts the program in the pods that it has, so that the files which it has written outside its state folder stay. It needs `checkpointing`, `command`, and `/bin/sh` in the image. Default: false."
                    nullable: true
                    type: boolean
                type: object
              restartStrategy:
                description: "Whether and when the job runs again after a failure. Absent: the operator's default, else ExponentialDelay with checkpointing and None without."
                nullable: true
                properties:
                  attempts:
                    description: "FixedDelay: the restarts allowed in all, default 1. ExponentialDelay: the restarts allowed before the delay is reset, default unlimited."
                    format: int64
                    maximum: 4294967295
                    minimum: 0.0
                    nullable: true
                    type: integer
                  delay:
                    description: "FixedDelay, FailureRate: the wait before a restart. Default: 1s."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  initialDelay:
                    description: "ExponentialDelay: the first wait. Default: 1s."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  interval:
                    description: "FailureRate: the time over which failures are counted. Default: 1m."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  jitter:
                    description: "ExponentialDelay: the share of a wait that is added or taken away at random. Default: 0.1."
                    format: double
                    maximum: 1.0
                    minimum: 0.0
                    nullable: true
                    type: number
                  maxDelay:
                    description: "ExponentialDelay: the longest wait. Default: 1m."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  maxFailures:
                    description: "FailureRate: the failures allowed within `interval`. Default: 1."
                    format: int64
                    maximum: 1000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  multiplier:
                    description: "ExponentialDelay: each wait is this many times the one before. Default: 1.5."
                    format: double
                    minimum: 1.0
                    nullable: true
                    type: number
                  resetAfter:
                    description: "ExponentialDelay: after this long without a failure, the wait is `initialDelay` again. Default: 1h."
                    maxLength: 40
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        not a duration; write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or
                        PT1M
                      rule: >-
                        self.matches('^(?i) *(([0-9]+([.][0-9]+)?
                        *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),?
                        *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$')
                  type:
                    description: >-
                      None, FixedDelay, FailureRate or ExponentialDelay, in any letter case, with or
                      without hyphens. "off" (in quotes) and disable mean None; Fallback means as if
                      absent.
                    maxLength: 32
                    type: string
                required:
                - type
                type: object
                x-kubernetes-validations:
                - fieldPath: .type
                  message: must be None, FixedDelay, FailureRate, ExponentialDelay or Fallback
                  rule: >-
                    self.type.lowerAscii().replace('-', '') in
                    ["none","off","disable","fixeddelay","failurerate","exponentialdelay","fallback"]
                - message: None takes no other field
                  rule: "!(self.type.lowerAscii().replace('-', '') in [\"none\",\"off\",\"disable\"] && (has(self.attempts) || has(self.delay) || has(self.initialDelay) || has(self.interval) || has(self.jitter) || has(self.maxDelay) || has(self.maxFailures) || has(self.multiplier) || has(self.resetAfter)))"
                - message: FixedDelay takes only attempts, delay
                  rule: "!(self.type.lowerAscii().replace('-', '') in [\"fixeddelay\"] && (has(self.initialDelay) || has(self.interval) || has(self.jitter) || has(self.maxDelay) || has(self.maxFailures) || has(self.multiplier) || has(self.resetAfter)))"
                - message: FailureRate takes only maxFailures, interval, delay
                  rule: "!(self.type.lowerAscii().replace('-', '') in [\"failurerate\"] && (has(self.attempts) || has(self.initialDelay) || has(self.jitter) || has(self.maxDelay) || has(self.multiplier) || has(self.resetAfter)))"
                - message: >-
                    ExponentialDelay takes only initialDelay, maxDelay, multiplier, jitter,
                    resetAfter, attempts
                  rule: "!(self.type.lowerAscii().replace('-', '') in [\"exponentialdelay\"] && (has(self.delay) || has(self.interval) || has(self.maxFailures)))"
                - message: Fallback takes no other field
                  rule: "!(self.type.lowerAscii().replace('-', '') in [\"fallback\"] && (has(self.attempts) || has(self.delay) || has(self.initialDelay) || has(self.interval) || has(self.jitter) || has(self.maxDelay) || has(self.maxFailures) || has(self.multiplier) || has(self.resetAfter)))"
              restore:
                description: Replaces the job's state, once for each new token.
                nullable: true
                properties:
                  allowDataLoss:
                    description: >-
                      Keeps the state but carries on past input that is gone, such as an expired
                      Kafka offset or a changed file, and drops the state of steps that were changed or
                      removed.
                    nullable: true
                    type: boolean
                  checkpoint:
                    description: "The id of the checkpoint. Default: the newest."
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  from:
                    description: "`Checkpoint`, `Savepoint` or `Empty`."
                    enum:
                    - Checkpoint
                    - Savepoint
                    - Empty
                    type: string
                  savepoint:
                    description: The name of a Savepoint in the job's namespace, or the URL of a savepoint.
                    nullable: true
                    type: string
                  token:
                    description: >-
                      Any text. A token that the job has acted on does nothing, so this can stay in
                      the manifest.
                    maxLength: 128
                    minLength: 1
                    type: string
                required:
                - from
                - token
                type: object
                x-kubernetes-validations:
                - message: "checkpoint goes with from: Checkpoint"
                  rule: self.from == 'Checkpoint' || !has(self.checkpoint)
                - message: "from: Savepoint and savepoint go together"
                  rule: (self.from == 'Savepoint') == has(self.savepoint)
                - message: "allowDataLoss does not go with from: Empty"
                  rule: self.from != 'Empty' || !has(self.allowDataLoss)
              rollback:
                description: "Whether an edit that keeps failing before its first checkpoint is replaced by the last spec that worked. Default: true."
                nullable: true
                type: boolean
              standby:
                description: >-
                  Keeps the next attempt's workers ready and idle, so that a restart need not
                  wait for pods.
                nullable: true
                type: boolean
              suspend:
                description: Stops the job after a last checkpoint, until this is false again.
                nullable: true
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: set exactly one of pipeline, program and flink
              rule: "[has(self.pipeline), has(self.program), has(self.flink)].exists_one(set, set)"
            - message: standby needs a pipeline, or a program with checkpointing
              rule: "!has(self.standby) || !self.standby || has(self.pipeline) || has(self.program) && has(self.checkpointing)"
            - message: parallelism must be from 1 to 32 for a pipeline
              rule: "!has(self.pipeline) || self.parallelism <= 32"
            - message: program.image is needed in a cluster
              rule: "!has(self.program) || has(self.program.image)"
            - message: program.restartInPlace needs checkpointing and program.command
              rule: "!has(self.program) || !has(self.program.restartInPlace) || !self.program.restartInPlace || has(self.checkpointing) && has(self.program.command)"
            - message: restore needs checkpointing
              rule: "!has(self.restore) || has(self.checkpointing)"
            - message: autoscaling needs a pipeline with checkpointing
              rule: "!has(self.autoscaling) || has(self.pipeline) && has(self.checkpointing)"
          status:
            default:
              observedGeneration: -1
            description: The state of the job, as the operator last saw it.
            nullable: true
            properties:
              attempt:
                default: 0
                description: The number of the current set of workers, from 1. It only grows.
                format: int64
                maximum: 4294967295
                minimum: 0.0
                type: integer
              autoscaling:
                description: What the autoscaler has chosen, and why.
                nullable: true
                properties:
                  message:
                    default: ""
                    description: That decision and its cause, with the figures of the time when it was made.
                    type: string
                  parallelism:
                    default: 0
                    description: The number of workers that it asks for, in place of `spec.parallelism`.
                    format: int64
                    maximum: 4294967295
                    minimum: 0.0
                    type: integer
                  reason:
                    default: ""
                    description: >-
                      The kind of its last decision, which is also the reason of that decision's
                      event.
                    type: string
                type: object
              checkpoints:
                default: []
                description: The newest ten checkpoints that are retained, oldest first.
                items:
                  description: A committed checkpoint.
                  properties:
                    bytes:
                      description: The size of the state that it holds.
                      format: int64
                      minimum: 0.0
                      type: integer
                    duration:
                      description: How long it took.
                      type: string
                    id:
                      description: Its number.
                      format: int64
                      minimum: 0.0
                      type: integer
                    time:
                      description: When it was committed.
                      format: date-time
                      type: string
                  required:
                  - bytes
                  - duration
                  - id
                  - time
                  type: object
                type: array
              conditions:
                default: []
                description: >-
                  Ready, Reconciling, Stalled, Complete, Failed and CheckpointHealthy; and once
                  they have been true, MemoryPressure, DataGivenUp, FilesLeftOut, MostRowsLate,
                  WatermarkHeld, SourceHeld, RowsMayBeMissed, OffsetsNotCommitted and NoEffect.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failures:
                default: []
                description: The first failure and the latest nine.
                items:
                  description: What ended an attempt.
                  properties:
                    attempt:
                      description: The attempt that it ended.
                      format: int64
                      maximum: 4294967295
                      minimum: 0.0
                      type: integer
                    exitCode:
                      description: The worker's exit code; 128 plus the signal's number if a signal ended it.
                      format: int32
                      nullable: true
                      type: integer
                    message:
                      description: The cause, followed by the tail of the worker's log where there is one.
                      type: string
                    reason:
                      description: The kind of cause.
                      enum:
                      - Crashed
                      - OOMKilled
                      - Unresponsive
                      - PodDeleted
                      - Disrupted
                      - InvalidSpec
                      - BadRecord
                      - SkipLimitExceeded
                      - CheckpointDamaged
                      - IncompatibleState
                      - DataLost
                      - Fenced
                      type: string
                    time:
                      description: When it was first noticed.
                      format: date-time
                      type: string
                    worker:
                      description: The worker that failed first.
                      format: int64
                      maximum: 4294967295
                      minimum: 0.0
                      nullable: true
                      type: integer
                  required:
                  - attempt
                  - message
                  - reason
                  - time
                  type: object
                type: array
              internal:
                description: The controller's own memory. It may change in any release.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              lag:
                description: >-
                  The records that wait in the sources, where they can tell. Absent while the job
                  is failed or suspended.
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              lastCheckpoint:
                description: The newest committed checkpoint.
                nullable: true
                properties:
                  bytes:
                    description: The size of the state that it holds.
                    format: int64
                    minimum: 0.0
                    type: integer
                  duration:
                    description: How long it took.
                    type: string
                  id:
                    description: Its number.
                    format: int64
                    minimum: 0.0
                    type: integer
                  time:
                    description: When it was committed.
                    format: date-time
                    type: string
                required:
                - bytes
                - duration
                - id
                - time
                type: object
              load:
                description: Whether a running pipeline keeps up with its input, and what limits it.
                nullable: true
                properties:
                  bottleneck:
                    description: What limits the job. Absent while it keeps up.
                    nullable: true
                    properties:
                      cause:
                        default: Busy
                        description: "`Busy`: it needs more workers or more CPU. `Blocked`: a sink waits for its destination. `Skewed`: one worker has most of its rows."
                        enum:
                        - Busy
                        - Blocked
                        - Skewed
                        type: string
                      kind:
                        default: Source
                        description: "`Source`, `Step` or `Sink`."
                        enum:
                        - Source
                        - Step
                        - Sink
                        type: string
                      name:
                        default: ""
                        description: Its name in the pipeline.
                        type: string
                    type: object
                  busyPercent:
                    default: 0
                    description: >-
                      How much of its time the busiest worker spends on work that more workers would
                      share.
                    format: int64
                    maximum: 4294967295
                    minimum: 0.0
                    type: integer
                  lagSeconds:
                    description: >-
                      How long the oldest record that waits in a source has waited, where the sources
                      can tell.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  operators:
                    default: []
                    description: The sources, then the steps, then the sinks.
                    items:
                      description: One source, step or sink, over all workers and about the last five seconds.
                      properties:
                        blockedPercent:
                          default: 0
                          description: >-
                            How much of the time it waits for what comes after it, on the worker where that
                            is most.
                          format: int64
                          maximum: 4294967295
                          minimum: 0.0
                          type: integer
                        busyPercent:
                          default: 0
                          description: How much of the time it works, on the worker where that is most.
                          format: int64
                          maximum: 4294967295
                          minimum: 0.0
                          type: integer
                        kind:
                          default: Source
                          description: "`Source`, `Step` or `Sink`."
                          enum:
                          - Source
                          - Step
                          - Sink
                          type: string
                        name:
                          default: ""
                          description: Its name in the pipeline.
                          type: string
                        rowsIn:
                          default: 0.0
                          description: The rows that it takes in a second, to two digits.
                          format: double
                          type: number
                        rowsOut:
                          default: 0.0
                          description: The rows that it hands on or writes in a second, to two digits.
                          format: double
                          type: number
                      type: object
                    type: array
                  summary:
                    default: ""
                    description: One sentence, which names the bottleneck if there is one.
                    type: string
                type: object
              nextRestartTime:
                description: When the next attempt starts, while a delay is waited out.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                nullable: true
                type: integer
              phase:
                default: Pending
                description: Pending, Running, Restarting, Suspended, Completed or Failed.
                enum:
                - Pending
                - Running
                - Restarting
                - Suspended
                - Completed
                - Failed
                type: string
              records:
                description: Counts that are checkpointed and restored with the state.
                nullable: true
                properties:
                  late:
                    default: 0
                    description: Left out of a window that had closed.
                    format: int64
                    minimum: 0.0
                    type: integer
                  read:
                    default: 0
                    description: Read from sources.
                    format: int64
                    minimum: 0.0
                    type: integer
                  retries:
                    default: 0
                    description: Tries that were repeated under `onError`.
                    format: int64
                    minimum: 0.0
                    type: integer
                  skipped:
                    default: 0
                    description: Skipped under `onError`, at any stage.
                    format: int64
                    minimum: 0.0
                    type: integer
                  skippedProcessing:
                    default: 0
                    description: Skipped because a step failed on them.
                    format: int64
                    minimum: 0.0
                    type: integer
                  skippedReading:
                    default: 0
                    description: Skipped because a source could not decode them.
                    format: int64
                    minimum: 0.0
                    type: integer
                  skippedWriting:
                    default: 0
                    description: Skipped because a sink rejected them.
                    format: int64
                    minimum: 0.0
                    type: integer
                  tombstones:
                    default: 0
                    description: Kafka messages without a value.
                    format: int64
                    minimum: 0.0
                    type: integer
                  written:
                    default: 0
                    description: Written to sinks.
                    format: int64
                    minimum: 0.0
                    type: integer
                type: object
              restartStrategy:
                description: "The strategy in force, with its defaults filled in and its `source`: Spec, OperatorDefault or CheckpointingDefault."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restarts:
                default: 0
                description: The failures that the strategy answered with a restart.
                format: int64
                maximum: 4294967295
                minimum: 0.0
                type: integer
              restoredFrom:
                description: The checkpoint that this attempt started from. Absent if it started empty.
                nullable: true
                properties:
                  id:
                    description: Its number.
                    format: int64
                    minimum: 0.0
                    type: integer
                  time:
                    description: When it was committed.
                    format: date-time
                    type: string
                required:
                - id
                - time
                type: object
              retainedWalBytes:
                description: >-
                  The WAL that PostgreSQL keeps for the job's replication slot, or for the one
                  that is furthest behind. Absent while the job is not running, though the WAL then
                  grows.
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              selector:
                description: Selects the job's worker pods, for autoscalers.
                nullable: true
                type: string
              workers:
                default: 0
                description: The workers of the current attempt that are running.
                format: int64
                maximum: 4294967295
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: StreamJob
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.parallelism
        statusReplicasPath: .status.workers
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: savepoints.streamjob.dev
spec:
  group: streamjob.dev
  names:
    kind: Savepoint
    plural: savepoints
    singular: savepoint
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.job
      name: Job
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.checkpoint.id
      name: Checkpoint
      type: integer
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A self-contained copy of a job's checkpoint. Neither retention nor deleting
          this resource removes its files.
        properties:
          spec:
            description: Which job to save, or which existing savepoint to stand for.
            properties:
              job:
                description: The StreamJob in this namespace to save.
                maxLength: 63
                minLength: 1
                nullable: true
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              url:
                description: The `status.url` of a savepoint that was made in another namespace or cluster.
                maxLength: 2048
                nullable: true
                pattern: ^((s3|gs|az)://[^/@]+/|file:///)
                type: string
            type: object
            x-kubernetes-validations:
            - message: set exactly one of job and url
              rule: has(self.job) != has(self.url)
            - message: a Savepoint cannot be changed; create another
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            description: Whether the savepoint is complete, and where it is.
            nullable: true
            properties:
              checkpoint:
                description: The checkpoint that it copies.
                nullable: true
                properties:
                  bytes:
                    description: The size of the state that it holds.
                    format: int64
                    minimum: 0.0
                    type: integer
                  duration:
                    description: How long it took.
                    type: string
                  id:
                    description: Its number.
                    format: int64
                    minimum: 0.0
                    type: integer
                  time:
                    description: When it was committed.
                    format: date-time
                    type: string
                required:
                - bytes
                - duration
                - id
                - time
                type: object
              conditions:
                default: []
                description: Ready, Reconciling and Stalled.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                nullable: true
                type: integer
              url:
                description: Where its files are, once they are all there.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Savepoint
        type: object
    served: true
    storage: true
    subresources:
      status: {}
