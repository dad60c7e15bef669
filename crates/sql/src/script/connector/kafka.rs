//! The connectors `kafka` and `upsert-kafka`.

use streamjob_api::{
    Delivery, Envelope, FlinkFormat, KafkaColumns, KafkaFormat, KafkaKeyFormat, KafkaSink, KafkaSource, Names, Sink,
    SinkEnvelope, Source, Timestamp,
};

use super::{
    avro_schema,
    format::{self, Encoding, Format},
    kafka_client::{Client, client},
    kafka_metadata,
    site::{Site, names},
};
use crate::script::{options::Options, remark::Result, syntax::Entry};

/// What a source and a sink share about their messages.
struct Messages {
    format: KafkaFormat,
    value: Format,
    key: Option<KafkaKeyFormat>,
}

pub fn source(site: &mut Site, is_upsert: bool) -> Result<Source> {
    let Messages { format, value, key } = messages(site, is_upsert, true)?;
    let mut kafka = KafkaSource {
        format: Some(format),
        flink_format: unless_empty(value.flink, format),
        registry: value.registry,
        avro_schema: value.avro_schema,
        protobuf: value.protobuf,
        delimiter: value.delimiter,
        // Flink takes a column that both hold from the value.
        key_format: key.filter(|key| is_upsert || key.in_value == Some(false)),
        columns: Some(kafka_metadata::columns(site, value.is_debezium && format == KafkaFormat::Json)?)
            .filter(|columns| *columns != KafkaColumns::default()),
        group_id: site.options.text("properties.group.id"),
        topic_pattern: site.options.text("topic-pattern"),
        ..KafkaSource::default()
    };
    if kafka.topic_pattern.is_none() {
        match &site.options.require("topic")?.list()[..] {
            [topic] => kafka.topic = topic.clone(),
            topics => kafka.topics = names(topics),
        }
    }
    range(&mut site.options, is_upsert, &mut kafka)?;
    site.options.tuning(&["scan.topic-partition-discovery.interval"]);
    let Client { brokers, secret_name, oauth, msk_iam, properties } = client(site)?;
    let envelope = if is_upsert { Some(Envelope::Upsert) } else { value.is_debezium.then_some(Envelope::Debezium) };
    Ok(Source {
        kafka: Some(KafkaSource { brokers, secret_name, oauth, msk_iam, properties, ..kafka }),
        primary_key: envelope.map(|_| site.key_of_changes()).transpose()?,
        envelope,
        ..Source::default()
    })
}

pub fn sink(site: &mut Site, is_upsert: bool, updates: bool) -> Result<Sink> {
    let Messages { format, value, mut key } = messages(site, is_upsert, false)?;
    let advice = "use 'upsert-kafka' with a PRIMARY KEY, or the format 'debezium-json'";
    site.refuse_updates(updates && !is_upsert && !value.is_debezium, advice)?;
    let [timestamp, header_map] = site.written_metadata(&["timestamp", "headers"])?;
    let options = &mut site.options;
    options.skip(&["properties.group.id", "properties.auto.offset.reset"]);
    options.tuning(&["sink.buffer-flush.*", "sink.transaction-naming-strategy"]);
    if let Some(entry) = options.take("sink.partitioner") {
        entry.one_of(&[("default", ()), ("fixed", ()), ("round-robin", ())])?;
        options.note(&entry, "is left out: a key's hash chooses the partition, and rows without a key go to any");
    }
    let guarantees = [("exactly-once", true), ("at-least-once", false), ("none", false)];
    let guarantee = options.take_any(&["sink.delivery-guarantee", "sink.semantic"]).map(|it| it.one_of(&guarantees));
    let is_exactly_once = guarantee.transpose()? == Some(true);
    let (topic, prefix) = (options.require("topic")?.value, options.text("sink.transactional-id-prefix"));
    let Client { brokers, secret_name, oauth, msk_iam, properties } = client(site)?;
    let kafka = KafkaSink {
        format: Some(format),
        flink_format: unless_empty(value.flink, format),
        registry: value.registry,
        avro_schema: value.avro_schema,
        protobuf: value.protobuf,
        delimiter: value.delimiter,
        key: key.as_mut().and_then(|key| key.columns.take()),
        key_format: key,
        transactional_id_prefix: prefix.filter(|_| is_exactly_once),
        brokers,
        topic,
        timestamp,
        header_map,
        secret_name,
        oauth,
        msk_iam,
        properties,
        ..KafkaSink::default()
    };
    Ok(Sink {
        kafka: Some(kafka),
        delivery: Some(if is_exactly_once { Delivery::ExactlyOnce } else { Delivery::AtLeastOnce }),
        envelope: value.is_debezium.then_some(SinkEnvelope::Debezium),
        ..Sink::default()
    })
}

/// Only JSON and CSV are spelled otherwise by Flink.
fn unless_empty(flink: FlinkFormat, format: KafkaFormat) -> Option<FlinkFormat> {
    (matches!(format, KafkaFormat::Json | KafkaFormat::Csv) || flink != FlinkFormat::default()).then_some(flink)
}

fn messages(site: &mut Site, is_upsert: bool, is_source: bool) -> Result<Messages> {
    let includes = [("ALL", true), ("EXCEPT_KEY", false)];
    let in_value = site.options.read("value.fields-include", |it| it.one_of(&includes))?.filter(|all| !all);
    let (prefix, mut key, mut columns) = (site.options.text("key.fields-prefix"), None, Vec::new());
    if is_upsert || site.options.get("key.format").is_some() {
        let choice = site.options.require("key.format")?;
        columns = if is_upsert { site.key_of_changes()?.0 } else { site.options.require("key.fields")?.list() };
        let (format, own) = record(site, &choice, is_source, Some(&columns), |name| {
            let is_key = columns.iter().any(|column| column == name);
            is_key.then(|| name.strip_prefix(prefix.as_deref().unwrap_or_default()).unwrap_or(name))
        })?;
        key = Some(KafkaKeyFormat {
            format: Some(format),
            columns: Some(Names(columns.clone())),
            flink_format: unless_empty(own.flink, format),
            registry: own.registry,
            avro_schema: own.avro_schema,
            delimiter: own.delimiter,
            prefix,
            in_value,
        });
    }
    let choice = site.options.take("value.format").map_or_else(|| site.options.require("format"), Ok)?;
    let (format, value) = record(site, &choice, is_source, None, |name| {
        (in_value.is_none() || !columns.iter().any(|column| column == name)).then_some(name)
    })?;
    if is_upsert && value.is_debezium {
        return choice.refuse("cannot hold changes of its own under 'upsert-kafka'; use the connector 'kafka'");
    }
    Ok(Messages { format, value, key })
}

/// The format of a key or a value. `field` gives each column that it holds its name there, and a key lists them in
/// their `order`.
fn record(
    site: &mut Site,
    choice: &Entry,
    is_source: bool,
    order: Option<&[String]>,
    field: impl Fn(&str) -> Option<&str>,
) -> Result<(KafkaFormat, Format)> {
    let (mut own, not_null) = (format::read(site, choice, is_source)?, site.table.not_null());
    let columns = site.table.physical().filter_map(|(column, data_type)| {
        Some((column, field(&column.name)?, data_type, !not_null.contains(&column.name)))
    });
    let mut columns: Vec<_> = columns.collect();
    columns.sort_by_key(|(column, ..)| order.and_then(|order| order.iter().position(|name| *name == column.name)));
    let format = match own.encoding {
        Encoding::Json => KafkaFormat::Json,
        Encoding::Csv => KafkaFormat::Csv,
        Encoding::Protobuf => KafkaFormat::Protobuf,
        Encoding::Parquet => return choice.refuse("= 'parquet' is a format of files, and not of messages"),
        Encoding::Avro => KafkaFormat::Avro,
        Encoding::Raw => match columns.iter().find(|(_, _, data_type, _)| !data_type.is_text_or_bytes()) {
            Some((column, ..)) => {
                return choice.refuse(&format!("= 'raw' needs `{}` to be STRING or BYTES", column.name));
            }
            None => KafkaFormat::Raw,
        },
    };
    let needs_schema = format == KafkaFormat::Avro && (own.registry.is_none() || !is_source && !own.is_debezium);
    if needs_schema && own.avro_schema.is_none() && !columns.is_empty() {
        own.avro_schema = Some(avro_schema::of_columns(&columns, own.has_legacy_timestamps)?);
    }
    Ok((format, own))
}

/// Where a source starts and stops.
fn range(options: &mut Options, is_upsert: bool, kafka: &mut KafkaSource) -> Result<()> {
    let mut place = |side: &str, modes: &[(&str, &'static str)]| {
        let Some(mode) = options.read(&format!("scan.{side}.mode"), |it| it.one_of(modes))? else { return Ok(None) };
        if mode != "time" {
            return Ok(Some(mode.to_owned()));
        }
        let entry = options.require(&format!("scan.{side}.timestamp-millis"))?;
        let time = Timestamp::from_millisecond(entry.number()?).or_else(|_| entry.refuse("is out of range"))?;
        Ok(Some(time.to_string()))
    };
    let starts = [
        ("group-offsets", "Group"),
        ("earliest-offset", "Earliest"),
        ("latest-offset", "Latest"),
        ("timestamp", "time"),
    ];
    let start = place("startup", &starts)?.unwrap_or(if is_upsert { "Earliest" } else { "Group" }.into());
    let stops = [("unbounded", ""), ("latest-offset", "Latest"), ("timestamp", "time")];
    kafka.stop_at = place("bounded", &stops)?.filter(|stop| !stop.is_empty());
    let reset = options.take("properties.auto.offset.reset");
    if start != "Group" {
        reset.inspect(|entry| options.note(entry, "is left out; an offset that has expired fails the job as DataLost"));
    } else if reset.as_ref().is_some_and(|entry| entry.is("latest")) {
        kafka.latest_without_offset = Some(true);
    } else if !reset.is_some_and(|entry| entry.is("earliest")) {
        options.notes.add(options.line, "a partition for which the group has no offset is read from its beginning");
    }
    let of_other_modes = [
        "scan.startup.timestamp-millis",
        "scan.startup.specific-offsets",
        "scan.bounded.timestamp-millis",
        "scan.bounded.specific-offsets",
    ];
    for entry in options.take_matching(&of_other_modes) {
        options.note(&entry, "has no effect in this mode");
    }
    kafka.start_from = Some(start);
    Ok(())
}
