//! Drives one connector through its contract, as a worker would, so that a test can choose every step.

use std::{
    collections::BTreeMap,
    net::TcpStream,
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex},
};

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::{
    array::RecordBatch,
    datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit},
};
use prometheus_client::collector::Collector;
use serde_json::{Value, json};
use streamjob::{
    api::{Failure, Hold, NoticeKind, Reason, Sink},
    checkpoint::StateFile,
    pipeline::connector::{
        self, BadRecord, ErrorPolicy, Positions, Read, Reader, Shape, Staged, Writer,
        format::{self, JsonDecoder, Rows},
    },
    worker::workload::{Context, Halt, Host, Restored, Round},
};
use streamjob_connectors::{Connectors, OpenSink, Registry};
use tokio::runtime::Runtime;

use crate::support::{run::Project, wait};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn finish<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(wait::PATIENCE, work).await }).expect("a connector hangs")
}

/// Columns as in a source's `schema`, with types of one word.
pub fn schema(columns: &str) -> SchemaRef {
    let field = |column: &str| {
        let (name, sql_type) = column.trim_end_matches(" NOT NULL").rsplit_once(' ').unwrap();
        let data_type = match sql_type {
            "INT" => DataType::Int32,
            "BIGINT" => DataType::Int64,
            "DOUBLE" => DataType::Float64,
            "DECIMAL" => DataType::Decimal128(10, 2),
            "BOOLEAN" => DataType::Boolean,
            "DATE" => DataType::Date32,
            "TIMESTAMP" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            "BYTEA" => DataType::Binary,
            "TEXT" => DataType::Utf8,
            other => panic!("{other}"),
        };
        Field::new(name, data_type, !column.ends_with(" NOT NULL"))
    };
    Arc::new(Schema::new(columns.split(", ").map(field).collect::<Vec<_>>()))
}

/// JSON objects as a batch whose positions are `in line 1` and so on.
pub fn batch(columns: &str, objects: impl IntoIterator<Item = Value>) -> RecordBatch {
    let schema = schema(columns);
    let mut rows = Rows::new(&schema, &vec![true; schema.fields().len()], None).unwrap();
    let mut decoder = JsonDecoder::new(&rows, &[]);
    for (object, line) in objects.into_iter().zip(1..) {
        decoder.decode(object.to_string().as_bytes(), &mut rows).and_then(|()| rows.accept(line)).unwrap();
    }
    rows.chunk("in", "in line", Value::Null).unwrap().rows
}

/// Rows of the one column `id INT`.
pub fn ids(range: std::ops::Range<u64>) -> RecordBatch {
    batch("id INT", range.map(|id| json!({"id": id})))
}

pub fn ids_of(rows: &[Value]) -> Vec<u64> {
    rows.iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

/// Stands in for the worker that runs a connector, and for the job's error policy.
#[derive(Default)]
pub struct FakeHost {
    pub state: Mutex<BTreeMap<String, Bytes>>,
    holds: Mutex<BTreeMap<String, Hold>>,
    notices: Mutex<BTreeMap<(NoticeKind, String), String>>,
    /// Whether the log would tell a worker that it has been replaced.
    pub is_replaced: Mutex<bool>,
    pub skip_limit: Mutex<usize>,
    pub skips: Mutex<Vec<Bytes>>,
    pub retry_limit: Mutex<u32>,
    pub retries: Mutex<u32>,
}

#[async_trait]
impl Host for FakeHost {
    async fn write_state(&self, name: &str, bytes: Bytes) -> Result<StateFile, Failure> {
        assert!(self.state.lock().unwrap().insert(name.into(), bytes).is_none(), "{name} is written twice");
        Ok(StateFile { name: name.into(), path: name.into(), bytes: 0, checksum: 0 })
    }

    async fn read_state(&self, file: &StateFile) -> Result<Bytes, Failure> {
        Ok(self.state.lock().unwrap()[&file.path].clone())
    }

    async fn connect(&self, _channel: &str) -> Result<Vec<Option<TcpStream>>, Halt> {
        unreachable!()
    }

    fn hold(&self, who: &str, hold: Option<Hold>) {
        let mut holds = self.holds.lock().unwrap();
        holds.remove(who);
        holds.extend(hold.map(|hold| (who.into(), hold)));
    }

    fn warn(&self, _warning: Option<Hold>) {}

    async fn confirm_claim(&self) -> Result<(), Failure> {
        if *self.is_replaced.lock().unwrap() {
            Err(Failure::new(Reason::Fenced, "the log has moved on"))
        } else {
            Ok(())
        }
    }

    fn notice(&self, kind: NoticeKind, subject: &str, message: Option<String>) {
        let mut notices = self.notices.lock().unwrap();
        notices.remove(&(kind, subject.into()));
        notices.extend(message.map(|message| ((kind, subject.into()), message)));
    }

    fn halt(&self, halt: Halt) {
        panic!("{halt}");
    }

    fn register(&self, _metrics: Box<dyn Collector>) {}
}

#[async_trait]
impl ErrorPolicy for FakeHost {
    async fn skip(&self, id: Bytes, record: &BadRecord) -> Result<(), Failure> {
        let mut skips = self.skips.lock().unwrap();
        if !skips.contains(&id) {
            if skips.len() >= *self.skip_limit.lock().unwrap() {
                return Err(Failure::new(Reason::BadRecord, format!("{}: {}", record.position, record.error)));
            }
            skips.push(id);
        }
        Ok(())
    }

    async fn retry(&self, tries: u32) -> bool {
        let again = tries <= *self.retry_limit.lock().unwrap();
        *self.retries.lock().unwrap() += u32::from(again);
        again
    }
}

/// One worker of one attempt. A test changes the fields to play another.
#[derive(Clone)]
pub struct Harness {
    pub project: Arc<Project>,
    pub host: Arc<FakeHost>,
    pub worker: u32,
    pub parallelism: u32,
    pub lineage: &'static str,
    pub claim: u64,
    pub uid: &'static str,
    pub attempt: u32,
    /// The spec's `pipeline`, where it matters which sinks it names.
    pub pipeline: Value,
    pub allow_data_loss: bool,
    pub is_local: bool,
    pub secrets: BTreeMap<String, PathBuf>,
}

impl Harness {
    pub fn new() -> Self {
        let (project, host, secrets) = (Arc::new(Project::new("")), Arc::default(), BTreeMap::new());
        Self {
            project,
            host,
            worker: 0,
            parallelism: 1,
            lineage: "a1",
            claim: 1,
            uid: "1",
            attempt: 1,
            pipeline: Value::Null,
            allow_data_loss: false,
            is_local: true,
            secrets,
        }
    }

    /// With the Secret `keys`.
    pub fn with_secret(folder: PathBuf) -> Self {
        Self { secrets: [("keys".into(), folder)].into(), ..Self::new() }
    }

    pub fn next_attempt(&self) -> Self {
        Self { claim: self.claim + 10, attempt: self.attempt + 1, ..self.clone() }
    }

    pub fn allowing_data_loss(&self) -> Self {
        Self { allow_data_loss: true, ..self.next_attempt() }
    }

    pub fn context(&self) -> Context {
        let order = json!({
            "job": {"namespace": "default", "name": "test", "uid": self.uid},
            "attempt": self.attempt,
            "spec": {"parallelism": self.parallelism, "checkpointing": {}, "pipeline": self.pipeline},
            "peers": [],
            "notBefore": "2025-01-01T00:00:00Z",
            "strategy": "",
            "silence": "1m",
            "site": {"baseDir": self.project.dir(), "scratchDir": "", "secrets": self.secrets, "local": self.is_local},
            "checkOnly": false,
        });
        Context {
            order: Arc::new(serde_json::from_value(order).unwrap()),
            worker: self.worker,
            lineage: self.lineage.into(),
            claim: self.claim,
            restored: Some(Restored { id: self.claim, parts: Vec::new(), allow_data_loss: self.allow_data_loss }),
            host: self.host.clone(),
        }
    }

    /// `kind` is the source without its name and schema: `{"file": ...}`.
    pub fn source(&self, mut kind: Value, columns: &str, positions: &Positions) -> Input {
        (kind["name"], kind["schema"]) = (json!("in"), json!(columns));
        let (source, schema) = (serde_json::from_value(kind).unwrap(), schema(columns));
        connector::check_source(&source, &schema, "source").unwrap();
        let needed = vec![true; schema.fields().len()];
        let reader = finish(connector::open_source(&source, schema, &needed, positions.clone(), &self.context()));
        Input { reader: reader.unwrap(), seen: Seen::default() }
    }

    /// `kind` is the sink without its name.
    pub fn sink(&self, kind: Value, columns: &str) -> Output {
        self.try_sink(kind, columns).unwrap()
    }

    pub fn try_sink(&self, kind: Value, columns: &str) -> Result<Output, Failure> {
        let (sink, shape) = sink_and_shape(kind, columns);
        finish(connector::open_sink(&sink, shape, &self.context(), self.host.clone())).map(Output)
    }

    /// The sink as the engine opens it, with a writer and a committer that can run at the same time.
    pub fn writer_and_committer(&self, kind: Value, columns: &str) -> OpenSink {
        let (sink, shape) = sink_and_shape(kind, columns);
        finish(Registry.open_sink(&sink, shape, &self.context(), self.host.clone())).unwrap()
    }

    /// What the job's condition of this `kind` would say.
    pub fn notices(&self, kind: NoticeKind) -> String {
        let notices = self.host.notices.lock().unwrap();
        notices.iter().filter(|((its, _), _)| *its == kind).map(|(_, message)| format!("{message}\n")).collect()
    }

    #[track_caller]
    pub fn until_hold(&self, text: &str) {
        let holds = || format!("{:?}", self.host.holds.lock().unwrap());
        wait::at_most(wait::PATIENCE, || holds().contains(text).then_some(()));
        assert_has(holds(), text);
    }

    #[track_caller]
    pub fn until_no_hold(&self) {
        wait::until("the hold to go", wait::PATIENCE, || self.host.holds.lock().unwrap().is_empty().then_some(()));
    }

    /// Runs `work`, which must come to hold with `text`. Then `repair` ends the outage, and the hold must go.
    #[track_caller]
    pub fn through_outage<T: Send>(&self, work: impl FnOnce() -> T + Send, text: &str, repair: impl FnOnce()) -> T {
        let holds = || self.host.holds.lock().unwrap().clone();
        std::thread::scope(|scope| {
            let work = scope.spawn(work);
            let held = || holds().into_values().find(|hold| hold.message.contains(text));
            let held = wait::at_most(wait::PATIENCE, || held().map(Some).or(work.is_finished().then_some(None)));
            assert!(held.flatten().is_some(), "no hold with {text:?}, but {:?}", holds());
            repair();
            let value = work.join().unwrap();
            self.until_no_hold();
            value
        })
    }
}

fn sink_and_shape(mut kind: Value, columns: &str) -> (Sink, Shape) {
    kind["name"] = json!("out");
    (serde_json::from_value(kind).unwrap(), Shape { schema: schema(columns), updating_key: None })
}

/// All that a reader has returned.
#[derive(Debug, Default)]
pub struct Seen {
    pub rows: Vec<Value>,
    /// The position of each row.
    pub places: Vec<String>,
    pub bad: Vec<BadRecord>,
    pub tombstones: u64,
    pub lag: Option<u64>,
    pub positions: Positions,
    pub announced: bool,
    pub ended_partitions: Vec<String>,
    pub ended: bool,
}

impl Seen {
    pub fn errors(&self) -> Vec<String> {
        self.bad.iter().map(|record| format!("{}: {}", record.position, record.error)).collect()
    }
}

pub struct Input {
    pub reader: Box<dyn Reader>,
    pub seen: Seen,
}

impl Input {
    pub fn until(&mut self, enough: impl Fn(&Seen) -> bool) -> Result<&Seen, Failure> {
        let seen = &mut self.seen;
        while !enough(seen) {
            assert!(!seen.ended, "the source ended early: {seen:?}");
            match finish(self.reader.next())? {
                Read::Assigned(positions) => {
                    seen.announced = true;
                    seen.positions.extend(positions);
                }
                Read::Chunk(chunk) => {
                    *seen.positions.get_mut(&chunk.partition).expect("a chunk before its announcement") =
                        chunk.position;
                    let mut lines = Vec::new();
                    format::json_lines(&chunk.rows, &mut lines).unwrap();
                    for row in serde_json::Deserializer::from_slice(&lines).into_iter::<serde_json::Map<_, _>>() {
                        let mut row = row.unwrap();
                        let [place, number] =
                            [connector::PLACE, connector::NUMBER].map(|name| row.remove(name).unwrap());
                        seen.places.push(format!("{} {number}", place.as_str().unwrap()));
                        seen.rows.push(row.into());
                    }
                    seen.bad.extend(chunk.bad);
                    seen.tombstones += chunk.tombstones;
                    seen.lag = chunk.lag;
                }
                Read::PartitionEnded(name) => seen.ended_partitions.push(name),
                Read::Ended => seen.ended = true,
            }
        }
        Ok(seen)
    }

    pub fn until_rows(&mut self, count: usize) -> &Seen {
        self.until(|seen| seen.rows.len() >= count).unwrap()
    }

    pub fn all(mut self) -> Result<Seen, Failure> {
        self.until(|seen| seen.ended)?;
        Ok(self.seen)
    }
}

pub struct Output(pub Box<dyn Writer>);

impl Output {
    pub fn write(&mut self, rows: RecordBatch) -> Vec<BadRecord> {
        finish(self.0.write(rows)).unwrap()
    }

    pub fn barrier(&mut self, id: u64) -> Option<Staged> {
        finish(self.0.stage(Round { id, last: false })).unwrap().0
    }

    pub fn stage(&mut self, id: u64, rows: RecordBatch) -> Staged {
        assert_eq!(self.write(rows), []);
        self.barrier(id).unwrap()
    }

    pub fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure> {
        finish(self.0.publish(staged))
    }

    pub fn commit(&mut self, id: u64, rows: RecordBatch) -> Vec<BadRecord> {
        let staged = self.stage(id, rows);
        self.publish(&staged).unwrap()
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, wanted: &str) {
    assert!(text.to_string().contains(wanted), "{:?} lacks {wanted:?}", text.to_string());
}
