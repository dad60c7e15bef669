//! Where a pipeline's results go.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FileSink, IcebergSink, Invalid, KafkaSink, Names, PostgresSink, SinkEnvelope, is_bucket, require};

/// A destination for rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.file), has(self.postgres), has(self.kafka), has(self.iceberg), has(self.stdout), has(self.blackhole)].exists_one(given, given)",
        "message": "set exactly one of file, postgres, kafka, iceberg, `stdout: {}` and `blackhole: {}`",
    },
    {
        "rule": "!has(self.delivery) || self.delivery == 'AtLeastOnce' || !has(self.stdout)",
        "message": "stdout delivers AtLeastOnce; only file, postgres, kafka and iceberg can be ExactlyOnce",
    },
]))]
pub struct Sink {
    /// The name under which its progress is kept. A dead-letter sink needs none.
    #[serde(default)]
    pub name: String,
    /// The step or source that it reads. Default: the last step, or the only source.
    pub from: Option<String>,
    /// `ExactlyOnce` publishes after each checkpoint. `AtLeastOnce` writes at once, and may repeat
    /// rows after a restart. Default: ExactlyOnce for file, postgres and iceberg, else AtLeastOnce.
    pub delivery: Option<Delivery>,
    /// `Debezium` writes each change of the result as `before`, `after` and `op`. Default: rows as they are,
    /// where a key's later row replaces its earlier one.
    pub envelope: Option<SinkEnvelope>,
    /// The column, or list of columns, in which a null makes the row a bad record.
    pub not_null: Option<Names>,
    /// Writes files.
    pub file: Option<FileSink>,
    /// Appends to a PostgreSQL table, or upserts by a key.
    pub postgres: Option<PostgresSink>,
    /// Writes to a Kafka topic.
    pub kafka: Option<KafkaSink>,
    /// Appends to an Apache Iceberg table, or upserts by a key.
    pub iceberg: Option<IcebergSink>,
    /// Prints JSON Lines, at least once. Write `stdout: {}`.
    pub stdout: Option<StdoutSink>,
    /// Discards the rows of any result. Write `blackhole: {}`.
    pub blackhole: Option<BlackholeSink>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Delivery {
    ExactlyOnce,
    AtLeastOnce,
}

/// The worker's standard output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StdoutSink {
    /// Prints each row as Apache Flink's print connector does, after this text: `+I[1, Ada]`, and with
    /// `envelope: Debezium` also `-U`, `+U` and `-D`. Write `""` for no text. Default: JSON Lines.
    pub flink_prefix: Option<String>,
}

/// No destination.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlackholeSink {}

impl Sink {
    pub fn secret_name(&self) -> Option<&str> {
        let file = self.file.as_ref().and_then(|file| file.secret_name.as_deref());
        file.or_else(|| self.kafka.as_ref()?.secret_name.as_deref())
            .or_else(|| self.postgres.as_ref()?.secret_name.as_deref())
            .or_else(|| self.iceberg.as_ref()?.secret_name.as_deref())
    }

    /// The path of a file sink that writes to a folder and not to a bucket.
    pub fn folder(&self) -> Option<&str> {
        self.file.as_ref().map(|file| file.path.as_str()).filter(|path| !is_bucket(path))
    }

    /// The columns by which its destination replaces rows, if it names any.
    #[doc(hidden)]
    pub fn key(&self) -> Option<&[String]> {
        self.postgres
            .as_ref()
            .and_then(|table| table.key.as_deref())
            .or_else(|| self.kafka.as_ref()?.key.as_deref())
            .or_else(|| self.iceberg.as_ref()?.key.as_deref())
    }

    /// Whether it keeps rows from one checkpoint to the next, and so takes a share of the memory for state.
    #[doc(hidden)]
    pub fn buffers_rows(&self) -> bool {
        self.iceberg.is_some() || self.file.as_ref().is_some_and(FileSink::rolls)
    }

    /// Whether its rows may stay unpublished past a checkpoint.
    pub(super) fn delays_rows(&self) -> bool {
        self.iceberg.as_ref().is_some_and(|table| table.commit_interval().millis() > 0)
            || self.file.as_ref().is_some_and(|file| file.roll_after().millis() > 0)
    }

    #[doc(hidden)]
    pub fn needs_watermark(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.success_file.as_ref().is_some_and(|it| it.after.is_none()))
    }

    /// Whether `delivery: ExactlyOnce` is written out, as a Kafka sink needs it to be.
    #[doc(hidden)]
    pub fn asks_exactly_once(&self) -> bool {
        self.delivery == Some(Delivery::ExactlyOnce)
    }

    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        let kinds = [
            self.file.is_some(),
            self.postgres.is_some(),
            self.kafka.is_some(),
            self.iceberg.is_some(),
            self.stdout.is_some(),
            self.blackhole.is_some(),
        ];
        require(
            kinds.iter().filter(|set| **set).count() == 1,
            field,
            "set exactly one of file, postgres, kafka, iceberg, `stdout: {}` and `blackhole: {}`",
        )?;
        require(
            !self.asks_exactly_once() || self.stdout.is_none(),
            format!("{field}.delivery"),
            "stdout delivers AtLeastOnce; only file, postgres, kafka and iceberg can be ExactlyOnce",
        )?;
        require(
            self.blackhole.is_none() || self.delivery.is_none() && self.envelope.is_none(),
            format!("{field}.blackhole"),
            "writes nothing, so it takes neither `delivery` nor `envelope`; remove them",
        )?;
        require(
            self.envelope.is_none() || self.postgres.is_none() && self.iceberg.is_none(),
            format!("{field}.envelope"),
            "goes with file, kafka or stdout; a table has its rows updated and deleted by `key`",
        )?;
        require(
            self.delivery != Some(Delivery::AtLeastOnce)
                || self.iceberg.is_none() && !self.file.as_ref().is_some_and(FileSink::spans_checkpoints),
            format!("{field}.delivery"),
            "AtLeastOnce writes each batch at once, which cannot go with iceberg, rollAfter or rollSize; remove it",
        )?;
        self.iceberg.iter().try_for_each(|iceberg| iceberg.validate(&format!("{field}.iceberg")))?;
        self.file.iter().try_for_each(|file| file.validate(&format!("{field}.file")))?;
        self.kafka.iter().try_for_each(|kafka| kafka.validate(self.asks_exactly_once(), &format!("{field}.kafka")))?;
        self.postgres.iter().try_for_each(|postgres| postgres.validate(&format!("{field}.postgres")))
    }
}
