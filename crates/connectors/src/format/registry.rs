//! The formats of files, by their names in a manifest.

use parquet::basic::{Compression, ZstdLevel};
use streamjob_api::{FileSink, InputFormat, OutputFormat, ParquetCompression};

use super::{
    FileInputFormat, FileOutputFormat,
    avro::container::Avro,
    csv::{CsvFiles, CsvOutput},
    delimited::{ProtobufFiles, ProtobufOutput, protobuf_message},
    flink::FlinkText,
    json::Json,
    parquet::Parquet,
    raw::Raw,
};

/// The format that a source has `named`, or else the one that a file's `extension` implies. An
/// error says what would be understood.
pub fn input_format(named: Option<InputFormat>, extension: &str) -> Result<InputFormat, &'static str> {
    match (named, extension) {
        (Some(named), _) => Ok(named),
        (None, "csv" | "tsv") => Ok(InputFormat::Csv),
        (None, "jsonl" | "json" | "ndjson") => Ok(InputFormat::Json),
        (None, "parquet") => Ok(InputFormat::Parquet),
        (None, "avro") => Ok(InputFormat::Avro),
        _ => Err("the name ends in none of .csv, .jsonl, .json, .parquet and .avro. Set format to Csv, Json, Raw, \
                  Parquet, Avro or Protobuf"),
    }
}

/// `None` for the formats that have readers of their own, since their records lie in compressed blocks.
pub fn streamed_format(format: InputFormat) -> Option<&'static dyn FileInputFormat> {
    match format {
        InputFormat::Csv => Some(&CsvFiles),
        InputFormat::Json => Some(&Json),
        InputFormat::Raw => Some(&Raw),
        InputFormat::Protobuf => Some(&ProtobufFiles),
        InputFormat::Parquet | InputFormat::Avro => None,
    }
}

/// An error is one in the sink's Protobuf schema.
pub fn file_output(sink: &FileSink, row_group_bytes: usize) -> Result<Box<dyn FileOutputFormat>, String> {
    let (delimiter, has_header) = (sink.delimiter_byte().unwrap_or(b','), sink.header != Some(false));
    Ok(match sink.format.unwrap_or_default() {
        text @ (OutputFormat::Json | OutputFormat::Csv) if let Some(options) = sink.flink_format.clone() => {
            Box::new(FlinkText { options, delimiter: (text == OutputFormat::Csv).then_some(delimiter), has_header })
        }
        OutputFormat::Json => Box::new(Json),
        OutputFormat::Parquet => {
            let compression = match sink.compression() {
                ParquetCompression::Zstd => Compression::ZSTD(ZstdLevel::default()),
                ParquetCompression::Snappy => Compression::SNAPPY,
                ParquetCompression::Uncompressed => Compression::UNCOMPRESSED,
            };
            Box::new(Parquet { compression, row_group_bytes })
        }
        OutputFormat::Csv => Box::new(CsvOutput { delimiter, has_header }),
        OutputFormat::Raw => Box::new(Raw),
        OutputFormat::Avro => Box::new(Avro),
        OutputFormat::Protobuf => Box::new(ProtobufOutput(protobuf_message(sink.protobuf.as_ref())?.into())),
    })
}
