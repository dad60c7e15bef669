//! Where a pipeline's records come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, FileSource, Invalid, KafkaSource, PostgresSource, StartFrom, require};

/// A stream of records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.file), has(self.kafka), has(self.postgres)].exists_one(given, given)",
    "message": "set exactly one of file, kafka and postgres",
}]))]
pub struct Source {
    /// The name by which SQL reads it, and under which its positions are kept.
    pub name: String,
    /// Its columns, as in CREATE TABLE: `carrier TEXT NOT NULL, dep_delay INT`.
    pub schema: String,
    /// Which column holds a record's time, for windows.
    pub event_time: Option<EventTime>,
    /// Reads CSV or JSON Lines files.
    pub file: Option<FileSource>,
    /// Reads JSON from Kafka topics.
    pub kafka: Option<KafkaSource>,
    /// Reads a PostgreSQL table in the order of one column.
    pub postgres: Option<PostgresSource>,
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
        let table = self.postgres.as_ref();
        topic.or(table.map(|it| format!("the table {} by {}", it.table, it.cursor_column.to_ascii_lowercase())))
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
        let kinds = [self.file.is_some(), self.kafka.is_some(), self.postgres.is_some()];
        require(kinds.iter().filter(|set| **set).count() == 1, field, "set exactly one of file, kafka and postgres")?;
        let max_ahead = self.event_time.as_ref().and_then(|time| time.max_ahead);
        require(max_ahead != Some(Duration::ZERO), format!("{field}.eventTime.maxAhead"), "must be more than 0s")?;
        self.file.iter().try_for_each(|file| file.validate(&format!("{field}.file")))?;
        self.kafka.iter().try_for_each(|kafka| kafka.validate(&format!("{field}.kafka")))?;
        self.postgres.iter().try_for_each(|postgres| postgres.validate(&format!("{field}.postgres")))
    }
}
