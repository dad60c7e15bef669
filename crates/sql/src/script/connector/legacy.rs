//! Gives the options of Flink 1.10 and before, which go with `connector.type`, the keys that they have today.

use super::site::Site;
use crate::script::{options::Options, remark::Result, syntax::Entry};

/// By what follows `connector.`.
const RENAMED: [(&str, &str); 12] = [
    ("table", "table-name"),
    ("startup-mode", "scan.startup.mode"),
    ("startup-timestamp-millis", "scan.startup.timestamp-millis"),
    ("specific-offsets", "scan.startup.specific-offsets"),
    ("sink-partitioner", "sink.partitioner"),
    ("write.flush.max-rows", "sink.buffer-flush.max-rows"),
    ("write.flush.interval", "sink.buffer-flush.interval"),
    ("write.max-retries", "sink.max-retries"),
    ("read.fetch-size", "scan.fetch-size"),
    ("read.partition.column", "scan.partition.column"),
    ("read.partition.num", "scan.partition.num"),
    ("type", "connector"),
];

pub fn modernize(site: &mut Site) -> Result<()> {
    let options = &mut site.options;
    if options.get("connector.type").is_none() {
        return Ok(());
    }
    // These chose the code that read the other options, and the columns give the format its schema.
    options.skip(&[
        "connector.version",
        "connector.property-version",
        "format.property-version",
        "format.derive-schema",
    ]);
    options.read("update-mode", |it| it.one_of(&[("append", ()), ("upsert", ()), ("retract", ())]))?;
    numbered_properties(options)?;
    for (key, entry) in options.take_below("connector.") {
        options.put(RENAMED.iter().find(|(old, _)| *old == key).map_or(&key, |(_, new)| new), entry);
    }
    let Some(format) = options.take("format.type") else { return Ok(()) };
    let name = format.value.to_ascii_lowercase();
    if name == "json" {
        // Timestamps were written as in RFC 3339.
        let key = "json.timestamp-format.standard";
        options.put(key, Entry { key: key.into(), value: "ISO-8601".into(), line: format.line });
    }
    if let Some(entry) = options.take("format.line-delimiter").filter(|it| !["\n", "\\n", ""].contains(&&*it.value)) {
        return entry.refuse("is not supported; lines end in a line feed");
    }
    for (key, entry) in options.take_below("format.") {
        match key.split('.').next() {
            Some("avro-schema") => options.put("avro.schema", entry),
            Some("fields" | "schema" | "json-schema") => {
                options.note(&entry, "is left out; the table's columns are the format's")
            }
            _ => options.put(&format!("{name}.{key}"), entry),
        }
    }
    options.put("format", Entry { key: "format".into(), ..format });
    Ok(())
}

/// `connector.properties.0.key` and `connector.properties.0.value`.
fn numbered_properties(options: &mut Options) -> Result<()> {
    for number in 0.. {
        let Some(key) = options.take(&format!("connector.properties.{number}.key")) else { break };
        let (key, value) = (
            format!("connector.properties.{}", key.value),
            options.require(&format!("connector.properties.{number}.value"))?,
        );
        options.put(&key.clone(), Entry { key, ..value });
    }
    Ok(())
}
