//! The connector `filesystem`.

use streamjob_api::{
    Duration, Envelope, FileSink, FileSource, InputFormat, Lookup, OutputFormat, ParquetCompression, Sink,
    SinkEnvelope, Size, Source, Storage, SuccessFile,
};

use super::{
    format::{self, Encoding, Format},
    site::{Site, names},
};
use crate::script::{options::Options, remark::Result, shared_settings::storage_url, syntax::Entry};

pub fn source(site: &mut Site, is_lookup: bool) -> Result<Source> {
    site.options.skip(&["partition.time-extractor.*", "auto-compaction", "compaction.*", "parquet.compression"]);
    site.options.tuning(&["source.report-statistics"]);
    let (Storage { url: path, endpoint, region, secret_name }, format) = (place(site)?, format(site, true)?);
    let interval = site.options.read("source.monitor-interval", Entry::duration)?;
    let cache_ttl = site.options.read("lookup.join.cache.ttl", Entry::duration)?.or(interval);
    let file = FileSource {
        format: Some(match format.encoding {
            Encoding::Json => InputFormat::Json,
            Encoding::Csv => InputFormat::Csv,
            Encoding::Raw => InputFormat::Raw,
            Encoding::Avro => InputFormat::Avro,
            Encoding::Protobuf => InputFormat::Protobuf,
            Encoding::Parquet => InputFormat::Parquet,
        }),
        header: (format.encoding == Encoding::Csv).then_some(false),
        watch: (interval.is_some() && !is_lookup).then_some(true),
        delimiter: format.delimiter,
        protobuf: format.protobuf,
        flink_format: Some(format.flink),
        path,
        endpoint,
        region,
        secret_name,
        ..FileSource::default()
    };
    Ok(Source {
        file: Some(file),
        lookup: is_lookup.then(|| Lookup { cache_ttl, ..Lookup::default() }),
        envelope: format.is_debezium.then_some(Envelope::Debezium),
        primary_key: format.is_debezium.then(|| site.key_of_changes()).transpose()?,
        ..Source::default()
    })
}

pub fn sink(site: &mut Site, updates: bool) -> Result<Sink> {
    let compression = site.options.take("parquet.compression").map(|entry| compression(&entry, &site.options));
    let (Storage { url: path, endpoint, region, secret_name }, format) = (place(site)?, format(site, false)?);
    site.refuse_updates(updates && !format.is_debezium, "write changes with 'format' = 'debezium-json'")?;
    let partition_by = names(&site.table.definition.partitioned_by);
    let options = &mut site.options;
    options.tuning(&["sink.rolling-policy.check-interval", "sink.rolling-policy.inactivity-interval"]);
    options.tuning(&["auto-compaction", "compaction.*", "sink.shuffle-by-partition.enable"]);
    let roll_size = options.take("sink.rolling-policy.file-size").map(|entry| roll_size(&entry, options));
    let file = FileSink {
        format: Some(match format.encoding {
            Encoding::Json => OutputFormat::Json,
            Encoding::Csv => OutputFormat::Csv,
            Encoding::Raw => OutputFormat::Raw,
            Encoding::Avro => OutputFormat::Avro,
            Encoding::Protobuf => OutputFormat::Protobuf,
            Encoding::Parquet => OutputFormat::Parquet,
        }),
        header: (format.encoding == Encoding::Csv).then_some(false),
        compression: compression.or((format.encoding == Encoding::Parquet).then_some(ParquetCompression::Snappy)),
        roll_after: options.read("sink.rolling-policy.rollover-interval", Entry::duration)?,
        roll_size: roll_size.transpose()?,
        success_file: success_file(options, &site.table.definition.partitioned_by)?,
        delimiter: format.delimiter,
        protobuf: format.protobuf,
        flink_format: Some(format.flink),
        partition_by,
        path,
        endpoint,
        region,
        secret_name,
    };
    Ok(Sink { file: Some(file), envelope: format.is_debezium.then_some(SinkEnvelope::Debezium), ..Sink::default() })
}

fn place(site: &mut Site) -> Result<Storage> {
    let entry = site.options.require("path")?;
    let url = storage_url(&entry.value);
    let bucket = &site.job.bucket;
    match url.split_once("://") {
        Some(("s3", _)) => {
            let (endpoint, region) = (bucket.endpoint.clone(), bucket.region.clone());
            Ok(Storage { url, endpoint, region, secret_name: site.bucket_secret() })
        }
        Some(("file", path)) => Ok(Storage { url: path.into(), ..Storage::default() }),
        None | Some(("gs" | "az", _)) => Ok(Storage { url, ..Storage::default() }),
        Some((scheme, _)) => entry.refuse(&format!("cannot be in {scheme}://; use a folder, s3://, gs:// or az://")),
    }
}

fn format(site: &mut Site, is_source: bool) -> Result<Format> {
    let choice = site.options.require("format")?;
    if choice.value.ends_with("confluent") {
        return choice.refuse("names a schema registry, which goes only with Kafka; write 'avro'");
    }
    let mut format = format::read(site, &choice, is_source)?;
    format.flink.null_folder = site.options.text("partition.default-name");
    Ok(format)
}

fn compression(entry: &Entry, options: &Options) -> ParquetCompression {
    use ParquetCompression::{Snappy, Uncompressed, Zstd};
    entry.one_of(&[("snappy", Snappy), ("zstd", Zstd), ("uncompressed", Uncompressed)]).unwrap_or_else(|_| {
        options.note(entry, "names a codec that is not written, so files get zstd");
        Zstd
    })
}

fn roll_size(entry: &Entry, options: &Options) -> Result<Size> {
    let size = entry.size()?.clamp(Size::from_mib(1), Size::from_mib(2 << 10));
    if size != entry.size()? {
        options.note(entry, &format!("becomes {size}, since a file rolls at 1Mi to 2Gi"));
    }
    Ok(size)
}

fn success_file(options: &mut Options, partitioned_by: &[String]) -> Result<Option<SuccessFile>> {
    const POLICY: &str = "sink.partition-commit.policy.kind";
    let Some(first) = partitioned_by.first().filter(|_| options.get(POLICY).is_some()) else {
        for entry in options.take_matching(&["sink.partition-commit.*", "partition.time-extractor.*"]) {
            options.note(&entry, &format!("has no effect without PARTITIONED BY and '{POLICY}'"));
        }
        return Ok(None);
    };
    options.only(POLICY, "success-file", "no metastore is told of partitions")?;
    options.only("sink.partition-commit.success-file.name", "_SUCCESS", "remove it")?;
    let delay = options.read("sink.partition-commit.delay", Entry::duration)?.unwrap_or(Duration::ZERO);
    let triggers = [("process-time", false), ("partition-time", true)];
    if options.read("sink.partition-commit.trigger", |it| it.one_of(&triggers))? != Some(true) {
        for entry in options.take_matching(&["sink.partition-commit.watermark-time-zone", "partition.time-extractor.*"])
        {
            options.note(&entry, "has no effect, since partitions are committed by process-time");
        }
        return Ok(Some(SuccessFile { after: Some(delay), ..SuccessFile::default() }));
    }
    options.only("partition.time-extractor.kind", "default", "write 'partition.time-extractor.timestamp-pattern'")?;
    if let Some(entry) = options.take("partition.time-extractor.timestamp-formatter") {
        let dates = ["yyyy-MM-dd", "yyyyMMdd", "yyyy/MM/dd"].iter().filter_map(|date| entry.value.strip_prefix(date));
        if !dates.into_iter().any(|time| ["", " HH:mm", " HH:mm:ss", "'T'HH:mm:ss"].contains(&time)) {
            return entry
                .refuse("is not supported; write a timestamp-pattern that gives a time such as 2025-01-31 23:00:00");
        }
    }
    Ok(Some(SuccessFile {
        start: options.text("partition.time-extractor.timestamp-pattern").or(Some(format!("${{{first}}}"))),
        length: Some(delay),
        time_zone: options.text("sink.partition-commit.watermark-time-zone").filter(|zone| zone != "UTC"),
        after: None,
    }))
}
