//! A program that names every released item, and implements every released trait. It only has to compile.
#![allow(unused_imports, dead_code)]

mod api {
    use streamjob::api::{
        CheckpointSummary, Checkpointing, Companion, Delivery, Duration, EnvVar, EventTime, Failure, FailureRecord,
        FileSink, FileSource, Flink, FlinkProcess, Function, Hold, InputFormat, Invalid, KafkaColumns, KafkaOauth,
        KafkaSink, KafkaSource, MskIam, Names, NotADuration, Notice, NoticeKind, OnError, OutputFormat, Phase,
        Pipeline, PostgresSink, PostgresSource, Program, RESTARTED_AT, Reason, Records, Replacement, RestartStrategy,
        Restore, RestoreFrom, RestoredFrom, Savepoint, SavepointSpec, SavepointStatus, Sink, Size, SkipLimit, Source,
        Spec, StartFrom, StateSettings, Status, StdoutSink, Step, Storage, Strategy, StrategyInForce, StrategySource,
        StreamJob, Timestamp, compact, crds, is_bucket, parse, require,
    };
}

mod api_containers {
    use streamjob::api::containers::{KEEPER, MAIN, SIDECAR, function_container};
}

mod api_protocol {
    use streamjob::api::protocol::{
        ADMIN_PORT, BYSTANDER_EXIT, CONTROL_PORT, Ending, JobId, MemoryUse, POLL_WAIT, Peer, Report, SavepointTask,
        Site, Stage, StartOrder, StopOrder,
    };
}

mod api_protocol_env {
    use streamjob::api::protocol::env::{
        ADDRESS_FILE, ADMIN_LISTEN, ATTEMPT, FUNCTION_PORT, LISTEN, MEMORY_LIMIT, PARALLELISM, REPORT_FILE,
        REPORT_LIMIT, SAVEPOINT_TASK, TOKEN, WORKER,
    };
}

mod checkpoint {
    use streamjob::checkpoint::{
        Author, Checkpoint, Claimant, Committer, Error, Inspected, Inspection, Log, Part, Request, Start, StateFile,
        inspect, new_lineage, savepoint_storage,
    };
}

mod checkpoint_store {
    use streamjob::checkpoint::store::{below, of_job, open, unreachable_key};
}

mod cli {
    use streamjob::cli::main;
}

mod local {
    use streamjob::local::{Error, Options, run};
}

mod operator {
    use streamjob::operator::{
        ATTEMPT_LABEL, Config, Error, JOB_LABEL, MAIN, ROLE_LABEL, WORKER_LABEL, check_for_cluster, run,
    };
}

#[cfg(feature = "pipeline")]
mod pipeline {
    use streamjob::pipeline::{Pipelines, check, compare};
}

#[cfg(feature = "pipeline")]
mod pipeline_connector {
    use streamjob::pipeline::connector::{
        BadRecord, Chunk, CommitListener, ErrorPolicy, NUMBER, PLACE, Positions, Read, Reader, Shape, SharedPolicy,
        Staged, Writer, check_sink, check_source, open_sink, open_source, probe_sink, probe_source,
        publish_without_sink,
    };
}

#[cfg(feature = "pipeline")]
mod pipeline_connector_format {
    use streamjob::pipeline::connector::format::{
        BYTE_ORDER_MARK, CsvDecoder, Fields, JsonDecoder, MAX_DEPTH, MAX_RECORD_BYTES, Rows, SPELLING, bad_row,
        check_readable, columns_only, find_name, json_lines, portable, quoted, too_long,
    };
}

mod recovery {
    use streamjob::recovery::{
        Action, Budget, Contact, Event, Exit, Job, Plan, Process, Revision, Role, SavepointState, Settings, Slot,
        Worker, interrupted, is_readable, plan,
    };
}

mod worker {
    use streamjob::worker::serve;
}

mod worker_flink {
    use streamjob::worker::flink::{
        BUCKET_KEYS, HOST, LEAVING_FILE, OPTIONS_FILE, REFUSAL_FILE, REST_PORT, Search, Wish, collect,
    };
}

mod worker_outage {
    use streamjob::worker::outage::{Waiting, wait_out};
}

mod worker_process {
    use streamjob::worker::process::{command, user_command};
}

mod worker_sidecar {
    use streamjob::worker::sidecar::{
        COMMITTED_DIR, COMMITTED_FOLDER, COMMITTED_MOUNT, KEEP, LOCK, STARTED_FOLDER, STARTED_MOUNT, STATE_DIR,
        STATE_FOLDER, STATE_MOUNT, WANTED_PATH,
    };
}

mod worker_workload {
    use streamjob::worker::workload::{Context, Halt, Host, Launcher, Restored, Round, Workload};
}

mod own_workload {
    use std::{net::TcpStream, process::ExitCode, sync::Arc};

    use async_trait::async_trait;
    use bytes::Bytes;
    use prometheus_client::collector::Collector;
    use streamjob::{
        api::{Failure, Hold},
        checkpoint::{Part, StateFile},
        worker::{self, workload::*},
    };
    use tokio::sync::Notify;

    struct Idle;

    #[async_trait]
    impl Launcher for Idle {
        async fn start(&self, context: Context) -> Result<Box<dyn Workload>, Halt> {
            let Context { order, worker, lineage, claim, restored, .. } = context;
            self.check(Context { order, worker, lineage, claim, restored, host: Arc::new(Self) }).await?;
            Ok(Box::new(Self))
        }

        async fn check(&self, _: Context) -> Result<(), Failure> {
            Ok(())
        }
    }

    #[async_trait]
    impl Workload for Idle {
        async fn snapshot(&mut self, Round { id: _, last }: Round) -> Result<Part, Halt> {
            Ok(Part { finished: last, ..Part::default() })
        }

        async fn publish(&mut self, _: Round) -> Result<(), Halt> {
            Ok(())
        }

        fn drained(&self) -> Arc<Notify> {
            Arc::default()
        }
    }

    #[async_trait]
    impl Host for Idle {
        async fn write_state(&self, name: &str, _: Bytes) -> Result<StateFile, Failure> {
            Ok(StateFile { name: name.into(), path: name.into(), bytes: 0, checksum: 0 })
        }

        async fn read_state(&self, _: &StateFile) -> Result<Bytes, Failure> {
            Ok(Bytes::new())
        }

        async fn connect(&self, _: &str) -> Result<Vec<Option<TcpStream>>, Halt> {
            Err(Halt::PeerLost)
        }

        fn hold(&self, _: &str, _: Option<Hold>) {}

        fn warn(&self, _: Option<Hold>) {}

        fn halt(&self, _: Halt) {}

        fn register(&self, _: Box<dyn Collector>) {}
    }

    async fn serve() -> ExitCode {
        worker::serve(Some(Arc::new(Idle))).await
    }

    #[cfg(feature = "pipeline")]
    async fn serve_pipelines() -> ExitCode {
        worker::serve(Some(Arc::new(streamjob::pipeline::Pipelines))).await
    }
}

#[cfg(feature = "pipeline")]
mod own_connector {
    use async_trait::async_trait;
    use bytes::Bytes;
    use datafusion::arrow::array::RecordBatch;
    use streamjob::{api::Failure, pipeline::connector::*, worker::workload::Round};

    struct Nothing;

    #[async_trait]
    impl Reader for Nothing {
        async fn next(&mut self) -> Result<Read, Failure> {
            Ok(Read::Ended)
        }
    }

    #[async_trait]
    impl Writer for Nothing {
        async fn write(&mut self, _: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
            Ok(Vec::new())
        }

        async fn stage(&mut self, _: Round) -> Result<(Option<Staged>, Vec<BadRecord>), Failure> {
            Ok((None, Vec::new()))
        }

        async fn publish(&mut self, _: &Staged) -> Result<Vec<BadRecord>, Failure> {
            Ok(Vec::new())
        }
    }

    #[async_trait]
    impl ErrorPolicy for Nothing {
        async fn skip(&self, _: Bytes, _: &BadRecord) -> Result<(), Failure> {
            Ok(())
        }

        async fn retry(&self, _: u32) -> bool {
            false
        }
    }
}
