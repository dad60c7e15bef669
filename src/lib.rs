//! streamjob keeps streaming jobs running on Kubernetes.
//!
//! A job runs as numbered attempts. After a failure its restart strategy decides whether and when
//! it runs again ([`recovery`]), and the newest checkpoint decides from where ([`checkpoint`]).
//!
//! These modules are the public interface, which later releases keep. The crates behind them
//! promise nothing, so each item is named here.

pub mod cli;

/// The resources and the messages that carry them: types, defaults and validation. No I/O.
pub mod api {
    pub use streamjob_api::{
        Autoscaling, AutoscalingStatus, BlackholeSink, CheckpointSummary, Checkpointing, Companion, DatagenField,
        DatagenKind, DatagenNumber, DatagenSource, Delivery, Dialect, Duration, EnvVar, Envelope, EventTime, Extent,
        Failure, FailureRecord, FileSink, FileSource, Flink, FlinkFormat, FlinkProcess, Function, Hold, IcebergOauth,
        IcebergSigv4, IcebergSink, InputFormat, Invalid, KafkaColumns, KafkaFormat, KafkaKeyFormat, KafkaOauth,
        KafkaSink, KafkaSource, Load, Lookup, MskIam, Names, NotADuration, Notice, NoticeKind, OnError, OperatorKind,
        OperatorLoad, OperatorRates, OutputFormat, ParquetCompression, Phase, Pipeline, PostgresSink, PostgresSource,
        Program, Protobuf, RESTARTED_AT, Reason, Records, Replacement, RestartStrategy, Restore, RestoreFrom,
        RestoredFrom, Savepoint, SavepointSpec, SavepointStatus, SchemaRegistry, Sink, SinkEnvelope, Size, SkipLimit,
        Source, Spec, StartFrom, StateSettings, Status, StdoutSink, Step, StopAt, Storage, Strategy, StrategyInForce,
        StrategySource, StreamJob, SuccessFile, Timestamp, WorkerLoad, compact, containers, crds, is_bucket, parse,
        protocol, require,
    };
}

/// The checkpoint log in the bucket.
pub mod checkpoint {
    pub use streamjob_checkpoint::{
        Author, Checkpoint, Claimant, Committer, Error, Inspected, Inspection, Log, Part, Request, Start, StateFile,
        inspect, new_lineage, savepoint_storage,
    };

    /// Opens a bucket or a folder.
    pub mod store {
        pub use streamjob_checkpoint::store::{below, of_job, open, unreachable_key};
    }
}

/// Runs a job with processes on this machine.
pub mod local {
    pub use streamjob_control::local::{Error, Options, run};
}

/// Runs jobs with pods.
pub mod operator {
    pub use streamjob_control::operator::{
        ATTEMPT_LABEL, Config, Error, JOB_LABEL, MAIN, ROLE_LABEL, WORKER_LABEL, check_for_cluster, run,
    };
}

/// Sources, steps and sinks.
#[cfg(feature = "pipeline")]
pub mod pipeline {
    pub use streamjob_engine::{Pipelines, check, compare};

    /// Opens a source or a sink by itself.
    pub mod connector {
        pub use streamjob_batch::{NUMBER, PLACE, Shape};
        pub use streamjob_connectors::{
            BadRecord, Chunk, CommitListener, ErrorPolicy, Positions, Read, Reader, SharedPolicy, Staged, Writer,
            check_sink, check_source, open_sink, open_source, probe_sink, probe_source, publish_without_sink,
        };

        /// Records as bytes, and as columns.
        pub mod format {
            pub use streamjob_batch::{SPELLING, find_name, quoted};
            pub use streamjob_connectors::format::{
                BYTE_ORDER_MARK, CsvDecoder, Fields, JsonDecoder, MAX_DEPTH, MAX_RECORD_BYTES, Rows, bad_row,
                check_readable, columns_only, json_lines, portable, too_long,
            };
        }
    }
}

/// Decides what becomes of a job, without I/O.
pub mod recovery {
    pub use streamjob_control::recovery::{
        Action, Contact, Event, Exit, Job, Plan, PodOrder, Process, RestartBudget as Budget, Revision, Role,
        SavepointState, Settings, Slot, Worker, interrupted, is_readable, plan, pod_orders,
    };
}

/// What runs in a pod.
pub mod worker {
    pub use streamjob_worker::serve;

    /// The worker beside a Flink cluster.
    pub mod flink {
        pub use streamjob_worker::flink::{
            BUCKET_KEYS, HOST, LEAVING_FILE, OPTIONS_FILE, REFUSAL_FILE, REST_PORT, Search, StartRequest as Wish,
            collect,
        };
    }

    /// Waits out an outage.
    pub mod outage {
        pub use streamjob_worker::outage::{Waiting, wait_out};
    }

    /// Starts the user's processes.
    pub mod process {
        pub use streamjob_worker::process::{command, user_command};
    }

    /// What a worker shares with a program in the same pod.
    pub mod sidecar {
        pub use streamjob_worker::sidecar::{
            COMMITTED_DIR, COMMITTED_FOLDER, COMMITTED_MOUNT, KEEP, LOCK, STARTED_FOLDER, STARTED_MOUNT, STATE_DIR,
            STATE_FOLDER, STATE_MOUNT, WANTED_PATH,
        };
    }

    /// The boundary between a worker and the work that it runs.
    pub mod workload {
        pub use streamjob_worker::workload::{Barrier as Round, Context, Halt, Host, Launcher, Restored, Workload};
    }
}
