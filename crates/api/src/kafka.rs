//! A Kafka topic, as a source and as a sink.

mod encoding;
mod key_format;

use std::collections::BTreeMap;

pub use encoding::{KafkaEncoding, KafkaFormat, SchemaRegistry};
pub use key_format::KafkaKeyFormat;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    FlinkFormat, Invalid, KafkaOauth, MskIam, Names, Protobuf, Timestamp, kafka_client::validate_client, require,
};

/// Topics, whose messages each give a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaSource {
    /// `host:9092`, or a list of them.
    pub brokers: Names,
    /// The topic's name. Set this, `topics` or `topicPattern`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(min = 1, max = 249))]
    pub topic: String,
    /// A list of topics, read as one stream.
    pub topics: Option<Names>,
    /// A regular expression. Every topic whose whole name matches is read, also one that is created later.
    #[schemars(length(min = 1, max = 1024))]
    pub topic_pattern: Option<String>,
    /// Where a job with no saved offsets starts: `Earliest`, `Latest`, `Group` or a time such as
    /// `2025-01-31T00:00:00Z`. Default: Earliest.
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^(?i)(earliest|latest|group|[0-9]{4}-.*)$')",
        "message": "must be Earliest, Latest, Group or a time such as 2025-01-31T00:00:00Z",
    }]))]
    pub start_from: Option<String>,
    /// With `startFrom: Group`: whether a partition without an offset of the group starts at its end. Default: false.
    pub latest_without_offset: Option<bool>,
    /// Ends the source, so that the job completes: `Latest`, the ends of the partitions when the job first
    /// started, or a time, at which each partition's first message from then on is not read. Default: never.
    #[schemars(length(max = 64))]
    pub stop_at: Option<String>,
    /// How values are encoded: `Json`, `Avro`, `Protobuf`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json.
    pub format: Option<KafkaFormat>,
    /// The schema registry that has the schema of each message.
    pub registry: Option<SchemaRegistry>,
    /// For Avro without a registry, the schema that the values were written with, as JSON text.
    pub avro_schema: Option<String>,
    /// For Protobuf without a registry, the type of the values.
    pub protobuf: Option<Protobuf>,
    /// The character between CSV fields. Default: a comma.
    #[schemars(length(min = 1, max = 2))]
    pub delimiter: Option<String>,
    /// Text that stands for null in CSV, such as `NA`. An empty field is always null.
    pub null_value: Option<String>,
    /// Reads values as Apache Flink does. Write `flinkFormat: {}` for its defaults.
    pub flink_format: Option<FlinkFormat>,
    /// Reads columns from keys that are records.
    pub key_format: Option<KafkaKeyFormat>,
    /// The group that offsets are committed to after each checkpoint, for lag dashboards. A local
    /// run commits none.
    /// Default: `streamjob.<namespace>.<job>.<source>`.
    pub group_id: Option<String>,
    /// The columns of the schema that are filled from the message and not from its value.
    pub columns: Option<KafkaColumns>,
    /// A Secret with `username` and `password` for SASL, and `ca.crt`, `tls.crt` and `tls.key` for TLS.
    pub secret_name: Option<String>,
    /// Logs in with a token from an OAuth server. The Secret has `clientId` and `clientSecret`.
    pub oauth: Option<KafkaOauth>,
    /// Logs in to Amazon MSK with the pod's AWS identity.
    pub msk_iam: Option<MskIam>,
    /// librdkafka's settings, such as `sasl.mechanism: SCRAM-SHA-512`. Values are strings.
    pub properties: Option<BTreeMap<String, String>>,
}

/// Names of columns that describe the message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaColumns {
    /// A TEXT column for the topic's name.
    pub topic: Option<String>,
    /// An INT or BIGINT column for the partition.
    pub partition: Option<String>,
    /// A BIGINT column for the offset.
    pub offset: Option<String>,
    /// A column for the key, which is read as text unless the column is BYTEA.
    pub key: Option<String>,
    /// A TIMESTAMP column for the message's time.
    pub timestamp: Option<String>,
    /// Columns by the name of a header: `{trace-id: trace}`. They are read as the key is.
    pub headers: Option<BTreeMap<String, String>>,
    /// A MAP column, of TEXT to TEXT or BYTEA, for all headers.
    pub header_map: Option<String>,
    /// For Debezium events in JSON: columns by the path of a field beside the row, as in `{source.ts_ms: changed}`. A
    /// TIMESTAMP column takes it as milliseconds.
    pub event: Option<BTreeMap<String, String>>,
}

/// A topic that gets each row as a message, and each delete as a tombstone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaSink {
    /// `host:9092`, or a list of them.
    pub brokers: Names,
    /// The topic's name.
    #[schemars(length(min = 1, max = 249))]
    pub topic: String,
    /// The column whose text is the message's key, or a list of columns that make a JSON object.
    /// Default: the GROUP BY key of an updating result, else no key.
    pub key: Option<Names>,
    /// Columns by the name of the header that gets their text: `{trace-id: trace}`. A null gives no header.
    pub headers: Option<BTreeMap<String, String>>,
    /// How values are encoded: `Json`, `Avro`, `Protobuf`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json.
    pub format: Option<KafkaFormat>,
    /// The schema registry in which the sink registers its schema.
    pub registry: Option<SchemaRegistry>,
    /// The Avro schema to write, as JSON text. Default, with a registry: one that is made from the columns.
    pub avro_schema: Option<String>,
    /// The Protobuf type to write. Default, with a registry: one that is made from the columns.
    pub protobuf: Option<Protobuf>,
    /// The character between CSV fields. Default: a comma.
    #[schemars(length(min = 1, max = 2))]
    pub delimiter: Option<String>,
    /// Writes values as Apache Flink does. Write `flinkFormat: {}` for its defaults.
    pub flink_format: Option<FlinkFormat>,
    /// Writes the columns of `key` as a record, also if there is only one.
    pub key_format: Option<KafkaKeyFormat>,
    /// A TIMESTAMP column that gives the message its time, and is left out of the value. Default: the time of sending.
    pub timestamp: Option<String>,
    /// A MAP column, of TEXT to TEXT or BYTEA, whose entries become headers. It is left out of the value.
    pub header_map: Option<String>,
    /// With `delivery: ExactlyOnce`, the compacted topic that records what was published. Jobs may
    /// share it. Default: `streamjob-markers`.
    #[schemars(length(min = 1, max = 249))]
    pub marker_topic: Option<String>,
    /// With `delivery: ExactlyOnce`, what the transactional ids start with. Default: `streamjob`.
    #[schemars(length(min = 1, max = 249))]
    pub transactional_id_prefix: Option<String>,
    /// A Secret with `username` and `password` for SASL, and `ca.crt`, `tls.crt` and `tls.key` for TLS.
    pub secret_name: Option<String>,
    /// Logs in with a token from an OAuth server. The Secret has `clientId` and `clientSecret`.
    pub oauth: Option<KafkaOauth>,
    /// Logs in to Amazon MSK with the pod's AWS identity.
    pub msk_iam: Option<MskIam>,
    /// librdkafka's settings, such as `compression.type: zstd`. Values are strings.
    pub properties: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartFrom {
    Earliest,
    Latest,
    Group,
    Time(Timestamp),
}

impl StartFrom {
    pub(super) fn parse(text: &str) -> Option<Self> {
        match text.to_lowercase().as_str() {
            "earliest" => Some(Self::Earliest),
            "latest" => Some(Self::Latest),
            "group" => Some(Self::Group),
            _ => ["", "Z", "T00:00Z"].iter().find_map(|utc| format!("{text}{utc}").parse().ok()).map(Self::Time),
        }
    }
}

/// Where a source ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopAt {
    Latest,
    Time(Timestamp),
}

impl KafkaSource {
    /// How its values are encoded.
    #[doc(hidden)]
    pub fn encoding(&self) -> KafkaEncoding<'_> {
        KafkaEncoding {
            format: self.format.unwrap_or_default(),
            avro_schema: self.avro_schema.as_deref(),
            protobuf: self.protobuf.as_ref(),
            registry: self.registry.as_ref(),
            delimiter: self.delimiter.as_deref(),
            flink: self.flink_format.as_ref(),
        }
    }

    /// `None` if there is no `stopAt`, or it cannot be read.
    #[doc(hidden)]
    pub fn stop(&self) -> Option<StopAt> {
        match StartFrom::parse(self.stop_at.as_ref()?)? {
            StartFrom::Latest => Some(StopAt::Latest),
            StartFrom::Time(time) => Some(StopAt::Time(time)),
            StartFrom::Earliest | StartFrom::Group => None,
        }
    }

    /// `None` if `startFrom` cannot be read.
    pub fn start(&self) -> Option<StartFrom> {
        self.start_from.as_deref().map_or(Some(StartFrom::Earliest), StartFrom::parse)
    }

    /// `topics`, or else `topic`. A source with a pattern names none.
    #[doc(hidden)]
    pub fn named_topics(&self) -> &[String] {
        match &self.topics {
            Some(topics) => topics,
            None if self.topic.is_empty() => &[],
            None => std::slice::from_ref(&self.topic),
        }
    }

    /// `topicPattern`, as it matches whole names. `None` also if it is no regular expression.
    #[doc(hidden)]
    pub fn pattern(&self) -> Option<Regex> {
        let pattern = self.topic_pattern.as_ref()?;
        // Compile it unwrapped first, or `a)|(b` would pass as valid.
        Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))).ok()
    }

    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        let given = [!self.topic.is_empty(), self.topics.is_some(), self.topic_pattern.is_some()];
        require(
            given.iter().filter(|set| **set).count() == 1,
            field,
            "set exactly one of topic, topics and topicPattern",
        )?;
        require(
            self.topic.is_empty() || is_topic(&self.topic),
            format!("{field}.topic"),
            format!("{ONE_TOPIC}; for several, set topics or topicPattern"),
        )?;
        let topics = self.topics.as_deref().unwrap_or_default();
        for (index, topic) in topics.iter().enumerate() {
            let field = format!("{field}.topics[{index}]");
            require(is_topic(topic), &field, ONE_TOPIC)?;
            require(!topics[..index].contains(topic), &field, format!("{topic} is listed twice"))?;
        }
        require(
            self.topic_pattern.as_ref().is_none_or(|text| (1..=1024).contains(&text.len()) && self.pattern().is_some()),
            format!("{field}.topicPattern"),
            "must be a regular expression such as `orders-.*`, without look-around, of at most 1024 bytes",
        )?;
        let headers = self.columns.as_ref().and_then(|columns| columns.headers.as_ref());
        validate_headers(headers, &format!("{field}.columns.headers"))?;
        validate_client(self.secret_name.as_deref(), &self.oauth, &self.msk_iam, self.properties.as_ref(), field)?;
        require(self.group_id.as_deref() != Some(""), format!("{field}.groupId"), "must not be empty")?;
        require(
            self.start().is_some(),
            format!("{field}.startFrom"),
            "must be Earliest, Latest, Group or a time such as 2025-01-31T00:00:00Z",
        )?;
        require(
            self.latest_without_offset.is_none() || self.start() == Some(StartFrom::Group),
            format!("{field}.latestWithoutOffset"),
            "goes with `startFrom: Group`",
        )?;
        let stop_at = format!("{field}.stopAt");
        require(
            self.stop_at.is_none() || self.stop().is_some(),
            &stop_at,
            "must be Latest or a time such as 2025-01-31T00:00:00Z",
        )?;
        match self.start().zip(self.stop()) {
            Some((StartFrom::Time(start), StopAt::Time(stop))) => {
                require(start < stop, stop_at, "must be later than startFrom")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn validate_encoding(&self, is_debezium: bool, field: &str) -> Result<(), Invalid> {
        let encoding = self.encoding();
        encoding.validate(true, is_debezium, field)?;
        require(
            self.columns.as_ref().is_none_or(|it| it.event.is_none())
                || is_debezium && encoding.format == KafkaFormat::Json,
            format!("{field}.columns.event"),
            "goes with `envelope: Debezium` and format: Json",
        )?;
        if let Some(key) = &self.key_format {
            require(!is_debezium, format!("{field}.keyFormat"), "a Debezium event holds its whole row; remove it")?;
            key.validate(true, key.columns.as_deref().unwrap_or_default(), field)?;
            let is_shared = key.registry.iter().zip(&self.registry).all(|(own, other)| own.url == other.url);
            require(is_shared, format!("{field}.keyFormat.registry.url"), "must be that of the values' registry")?;
        }
        require(
            self.null_value.is_none() || encoding.format == KafkaFormat::Csv,
            format!("{field}.nullValue"),
            "goes with format: Csv",
        )?;
        let Some(registry) = &self.registry else { return Ok(()) };
        require(
            registry.message.is_none() || encoding.format == KafkaFormat::Protobuf,
            format!("{field}.registry.message"),
            "goes with format: Protobuf",
        )?;
        require(
            !encoding.has_own_schema(),
            format!("{field}.registry"),
            "gives each message its schema, so remove avroSchema or protobuf; to choose the columns, set schema",
        )
    }

    /// Refuses a pattern under which the job would read what `sink` writes. Naming one topic in both is allowed,
    /// since that may be meant, as for retries, unless it is the sink's marker topic.
    pub(super) fn refuse_feedback(&self, sink: &KafkaSink, is_exactly_once: bool, field: &str) -> Result<(), Invalid> {
        if !self.brokers.iter().any(|broker| sink.brokers.contains(broker)) {
            return Ok(());
        }
        require(
            !(is_exactly_once && self.named_topics().iter().any(|topic| topic == sink.marker_topic())),
            field,
            format!("reads {}, which is a sink's markerTopic; choose another for that", sink.marker_topic()),
        )?;
        let Some(pattern) = self.pattern() else { return Ok(()) };
        let mut written = is_exactly_once.then(|| sink.marker_topic()).into_iter().chain([sink.topic.as_str()]);
        written.try_for_each(|topic| {
            let problem = format!("matches {topic}, which the job writes, so it would read its own output; narrow it");
            require(!pattern.is_match(topic), format!("{field}.topicPattern"), problem)
        })
    }
}

impl KafkaSink {
    /// How its values are encoded.
    #[doc(hidden)]
    pub fn encoding(&self) -> KafkaEncoding<'_> {
        KafkaEncoding {
            format: self.format.unwrap_or_default(),
            avro_schema: self.avro_schema.as_deref(),
            protobuf: self.protobuf.as_ref(),
            registry: self.registry.as_ref(),
            delimiter: self.delimiter.as_deref(),
            flink: self.flink_format.as_ref(),
        }
    }

    pub(super) fn validate_encoding(&self, is_debezium: bool, field: &str) -> Result<(), Invalid> {
        self.encoding().validate(false, is_debezium, field)?;
        let columns = self.key.as_deref().unwrap_or_default();
        self.key_format.iter().try_for_each(|key| key.validate(false, columns, field))?;
        require(
            self.registry.as_ref().is_none_or(|registry| registry.message.is_none()),
            format!("{field}.registry.message"),
            "goes with a source; to choose the message that a sink writes, set protobuf",
        )
    }

    pub fn marker_topic(&self) -> &str {
        self.marker_topic.as_deref().unwrap_or("streamjob-markers")
    }

    pub fn transactional_id_prefix(&self) -> &str {
        self.transactional_id_prefix.as_deref().unwrap_or("streamjob")
    }

    pub(super) fn validate(&self, is_exactly_once: bool, field: &str) -> Result<(), Invalid> {
        require(is_topic(&self.topic), format!("{field}.topic"), ONE_TOPIC)?;
        validate_headers(self.headers.as_ref(), &format!("{field}.headers"))?;
        validate_client(self.secret_name.as_deref(), &self.oauth, &self.msk_iam, self.properties.as_ref(), field)?;
        let (markers, prefix) = (format!("{field}.markerTopic"), format!("{field}.transactionalIdPrefix"));
        if !is_exactly_once {
            require(self.marker_topic.is_none(), markers, "goes with delivery: ExactlyOnce")?;
            return require(self.transactional_id_prefix.is_none(), prefix, "goes with delivery: ExactlyOnce");
        }
        require(is_topic(self.marker_topic()), &markers, ONE_TOPIC)?;
        require(self.marker_topic() != self.topic, markers, "must not be the topic that gets the rows")?;
        require(is_topic(self.transactional_id_prefix()), prefix, "must be letters, digits, `.`, `_` and `-`")?;
        require(
            self.properties.as_ref().is_none_or(|properties| !properties.contains_key("enable.idempotence")),
            format!("{field}.properties[enable.idempotence]"),
            "transactions are always idempotent, so remove it",
        )
    }
}

const ONE_TOPIC: &str = "must be one topic's name, of letters, digits, `.`, `_` and `-`";

fn is_topic(name: &str) -> bool {
    (1..=249).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn validate_headers(headers: Option<&BTreeMap<String, String>>, field: &str) -> Result<(), Invalid> {
    let mut names = headers.into_iter().flat_map(BTreeMap::keys);
    let is_name = |name: &String| !name.is_empty() && !name.contains(char::is_control);
    require(names.all(is_name), field, "a header's name must not be empty or hold a control character")
}
