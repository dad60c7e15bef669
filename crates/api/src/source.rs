//! Where a pipeline's records come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    DatagenSource, Duration, Envelope, FileSource, Invalid, KafkaSource, Lookup, Names, PostgresSource, StartFrom,
    require,
};

/// A stream of records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.file), has(self.kafka), has(self.postgres), has(self.datagen)].exists_one(given, given)",
    "message": "set exactly one of file, kafka, postgres and datagen",
}]))]
pub struct Source {
    /// The name by which SQL reads it, and under which its positions are kept.
    pub name: String,
    /// Its columns, as in CREATE TABLE: `id TEXT NOT NULL, ms BIGINT, seen AS to_timestamp_millis(ms)`.
    /// Default: those that the registry, the file or the table has.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub schema: String,
    /// Reads records as the changes of a table. `Debezium` events hold `before`, `after` and `op`. With `Upsert`,
    /// a record replaces its key's row and a tombstone deletes it.
    pub envelope: Option<Envelope>,
    /// The column, or list of columns, that tells which row a change is about. It is needed with `envelope`.
    /// Default: for PostgreSQL's `changes`, the table's.
    pub primary_key: Option<Names>,
    /// Which column holds a record's time, for windows.
    pub event_time: Option<EventTime>,
    /// Makes it a table that a `JOIN ... FOR SYSTEM_TIME AS OF` asks for rows by key, and not a stream. For postgres
    /// and file.
    pub lookup: Option<Lookup>,
    /// The source, or list of sources, whose first snapshot must be read before this one is.
    pub wait_for: Option<Names>,
    /// Reads files.
    pub file: Option<FileSource>,
    /// Reads Kafka topics.
    pub kafka: Option<KafkaSource>,
    /// Reads a PostgreSQL table: its rows once, its new rows, or its changes.
    pub postgres: Option<PostgresSource>,
    /// Generates rows.
    pub datagen: Option<DatagenSource>,
}

/// How time advances in a source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EventTime {
    /// A TIMESTAMP column.
    pub column: String,
    /// How far a record may lag behind the newest of its partition. Default: 0s.
    pub lateness: Option<Duration>,
    /// A partition with nothing to read for this long stops holding windows back. Default: never.
    pub idle_after: Option<Duration>,
    /// A record that is more than this ahead of the clock, or of the newest of its partition, moves no
    /// watermark until the records after it agree. Default: only those 24h ahead of the clock move none.
    pub max_ahead: Option<Duration>,
    /// Once the source is caught up and has had no record for this long, its time moves on by the clock, so that the
    /// last windows close. Default: only records move time.
    pub advance_after: Option<Duration>,
}

const ONE_TOPIC: &str = "the topic ";
const SEVERAL_TOPICS: &str = "several topics";

impl Source {
    pub fn secret_name(&self) -> Option<&str> {
        let file = self.file.as_ref().and_then(|file| file.secret_name.as_deref());
        file.or_else(|| self.kafka.as_ref()?.secret_name.as_deref())
            .or_else(|| self.postgres.as_ref()?.secret_name.as_deref())
    }

    /// Names the topic or table that its saved positions refer to. Checkpoints hold this text, so it must never
    /// change.
    pub fn origin(&self) -> Option<String> {
        let topic = self.kafka.as_ref().map(|kafka| match kafka.topic.as_str() {
            "" => SEVERAL_TOPICS.into(),
            topic => format!("{ONE_TOPIC}{topic}"),
        });
        topic.or(self.postgres.as_ref().map(PostgresSource::origin))
    }

    /// Whether its records update and delete rows.
    #[doc(hidden)]
    pub fn has_changes(&self) -> bool {
        self.envelope.is_some() || self.postgres.as_ref().is_some_and(|table| table.changes == Some(true))
    }

    /// Whether positions that were saved under one [`Source::origin`] hold under another. Offsets are
    /// saved by topic and none is ever dropped, so they hold whichever topics a list or pattern names.
    #[doc(hidden)]
    pub fn is_same_origin(old: Option<&str>, new: Option<&str>) -> bool {
        let is_one_topic = |origin: Option<&str>| origin.is_some_and(|origin| origin.starts_with(ONE_TOPIC));
        old == new
            || old == Some(SEVERAL_TOPICS) && is_one_topic(new)
            || new == Some(SEVERAL_TOPICS) && is_one_topic(old)
    }

    /// A Kafka source's `startFrom`, as written.
    pub fn start_from(&self) -> Option<&str> {
        Some(self.kafka.as_ref()?.start_from.as_deref().unwrap_or("Earliest"))
    }

    /// A message if `startFrom` is set, and differs from `first`, under which the saved offsets began.
    pub fn ignored_start(&self, first: &str) -> Option<String> {
        let kafka = self.kafka.as_ref()?;
        let (now, name) = (kafka.start_from.as_ref()?, &self.name);
        (kafka.start() != StartFrom::parse(first)).then(|| {
            format!(
                "source `{name}` goes on from its saved offsets, so `startFrom: {now}` has no effect. To start \
                 there with empty state, set `spec.restore: {{token: <new>, from: Empty}}`"
            )
        })
    }

    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        let kinds = [self.file.is_some(), self.kafka.is_some(), self.postgres.is_some(), self.datagen.is_some()];
        require(
            kinds.iter().filter(|set| **set).count() == 1,
            field,
            "set exactly one of file, kafka, postgres and datagen",
        )?;
        let max_ahead = self.event_time.as_ref().and_then(|time| time.max_ahead);
        require(max_ahead != Some(Duration::ZERO), format!("{field}.eventTime.maxAhead"), "must be more than 0s")?;
        let advance_after = self.event_time.as_ref().and_then(|time| time.advance_after);
        require(
            advance_after != Some(Duration::ZERO),
            format!("{field}.eventTime.advanceAfter"),
            "must be more than 0s",
        )?;
        self.file.iter().try_for_each(|file| file.validate(&format!("{field}.file")))?;
        self.kafka.iter().try_for_each(|kafka| kafka.validate(&format!("{field}.kafka")))?;
        self.postgres.iter().try_for_each(|postgres| postgres.validate(&format!("{field}.postgres")))?;
        self.datagen.iter().try_for_each(|datagen| datagen.validate(&format!("{field}.datagen")))?;
        self.lookup.iter().try_for_each(|lookup| self.validate_lookup(lookup, field))?;
        self.validate_changes(field)
    }

    fn validate_lookup(&self, lookup: &Lookup, field: &str) -> Result<(), Invalid> {
        let (file, table) = (self.file.as_ref(), self.postgres.as_ref());
        require(
            file.is_some() || table.is_some(),
            format!("{field}.lookup"),
            "goes with postgres or file; remove it, and the join keeps the source's rows in its state",
        )?;
        let for_streams = [
            ("envelope", self.envelope.is_some()),
            ("primaryKey", self.primary_key.is_some()),
            ("eventTime", self.event_time.is_some()),
            ("waitFor", self.wait_for.is_some()),
            ("file.watch", file.is_some_and(|file| file.watch.is_some())),
            ("file.rowsPerSecond", file.is_some_and(|file| file.rows_per_second.is_some())),
            ("postgres.changes", table.is_some_and(|table| table.changes == Some(true))),
            ("postgres.watch", table.is_some_and(|table| table.watch.is_some())),
            ("postgres.cursorColumn", table.is_some_and(|table| !table.cursor_column.is_empty())),
        ];
        for (name, is_set) in for_streams {
            let problem =
                "has no use with `lookup`, which is asked by key and not read as a stream; remove one of them";
            require(!is_set, format!("{field}.{name}"), problem)?;
        }
        lookup.validate(file.is_some(), &format!("{field}.lookup"))
    }

    fn validate_changes(&self, field: &str) -> Result<(), Invalid> {
        let key = format!("{field}.primaryKey");
        if !self.has_changes() {
            return require(self.primary_key.is_none(), key, "goes with an envelope, or with PostgreSQL's changes");
        }
        require(
            self.envelope.is_none() || self.kafka.is_some() || self.file.is_some(),
            format!("{field}.envelope"),
            "goes with kafka or file; for a table's changes, set `postgres.changes: true`",
        )?;
        require(
            self.envelope.is_none() || self.primary_key.is_some(),
            key,
            "is needed with an envelope, to tell which row a change is about",
        )
    }
}
