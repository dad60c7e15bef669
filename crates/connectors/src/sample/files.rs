//! A sample of files.

use arrow::datatypes::{DataType, Field, Schema};
use streamjob_api::{Failure, FileSource, InputFormat, Reason};
use streamjob_batch::{find_name, quoted};
use streamjob_worker::workload::Context;

use super::{Guessed, MAX_RECORDS};
use crate::{
    file::head::{Head, Listing},
    format::{csv_sample as csv, guess::Columns, json_sample as json, text_file},
};

/// Fills in what `spec` leaves open about its format.
pub async fn files(spec: &mut FileSource, who: &str, context: &Context) -> Result<Guessed, Failure> {
    let path = spec.path.clone();
    let refuse = |problem: String| Failure::new(Reason::InvalidSpec, format!("{path}: {problem}."));
    let listing = Listing::new(spec, who, context).await?;
    if listing.is_empty() {
        return Err(refuse(format!("{NO_RECORDS}. Names that start with `_` or `.` are left out")));
    }
    let named = match listing.formats(spec)?[..] {
        [one, other, ..] => {
            return Err(refuse(format!(
                "it has both {one:?} and {other:?} files. Name a folder of one kind, or a file"
            )));
        }
        [format] => Some(format),
        [] => None,
    };
    let has_schema = |format| matches!(format, InputFormat::Parquet | InputFormat::Avro | InputFormat::Protobuf);
    let mut heads = if named.is_some_and(has_schema) { Vec::new() } else { listing.heads(who, context).await? };
    let format = named.map_or_else(|| format_by_content(&heads), Ok).map_err(refuse)?;
    spec.format = Some(format);
    let mut guessed = Guessed::default();
    if has_schema(format) {
        return Ok(guessed);
    }
    for head in &mut heads {
        let start = text_file::start(&head.bytes);
        let start = start.map_err(|problem| Failure::new(Reason::BadRecord, format!("{}: {problem}.", head.name)))?;
        head.bytes.drain(..start);
    }
    match format {
        InputFormat::Csv => guess_csv(&heads, spec, &mut guessed).map_err(refuse)?,
        InputFormat::Json => guess_json(&heads, &mut guessed).map_err(refuse)?,
        _ => guessed.schema = Some(Schema::new(vec![Field::new("line", DataType::Utf8, true)])),
    }
    guessed.schema = guessed.schema.map(|own| listing.with_folders(&own));
    Ok(guessed)
}

const NO_RECORDS: &str = "there is no record to take the columns from";

fn format_by_content(heads: &[Head]) -> Result<InputFormat, String> {
    let Head { bytes, is_whole, .. } =
        heads.iter().find(|head| !head.bytes.trim_ascii().is_empty()).ok_or(NO_RECORDS)?;
    Ok(match text_file::start(bytes).map(|start| &bytes[start..]) {
        _ if bytes.starts_with(b"PAR1") => InputFormat::Parquet,
        _ if bytes.starts_with(b"Obj\x01") => InputFormat::Avro,
        Err(problem) => return Err(problem),
        Ok(text) if text.contains(&0) => return Err("the content is neither text, nor Parquet, nor Avro".into()),
        Ok(text) if json::looks_like_json(text) => InputFormat::Json,
        Ok(text) if csv::delimiter(|it| csv::records(text, *is_whole, it)).is_some() => InputFormat::Csv,
        Ok(_) => InputFormat::Raw,
    })
}

fn guess_json(heads: &[Head], guessed: &mut Guessed) -> Result<(), String> {
    let (mut columns, mut first_problem) = (Columns::default(), None);
    for record in heads.iter().flat_map(|head| json::records(&head.bytes, &head.extension)).take(MAX_RECORDS) {
        first_problem = first_problem.or(json::add(record, &mut columns).err());
    }
    if columns.all.is_empty() {
        return Err(first_problem.unwrap_or_else(|| NO_RECORDS.into()));
    }
    guessed.set_columns(&columns, None)
}

fn guess_csv(heads: &[Head], spec: &mut FileSource, guessed: &mut Guessed) -> Result<(), String> {
    let by_name = |head: &Head| if head.extension == "tsv" { b'\t' } else { b',' };
    let first = heads.iter().find(|head| !head.bytes.trim_ascii().is_empty()).ok_or(NO_RECORDS)?;
    let first_records = |delimiter| csv::records(&first.bytes, first.is_whole, delimiter);
    if spec.delimiter.is_none() {
        let found = csv::delimiter(first_records).filter(|found| *found != by_name(first));
        spec.delimiter = found.map(|delimiter| char::from(delimiter).into());
    }
    let given = spec.delimiter_byte();
    let delimiter_of = |head: &Head| given.unwrap_or(by_name(head));
    let delimiter = delimiter_of(first);
    let top = first_records(delimiter).next().ok_or(NO_RECORDS)?;
    let width = csv::usual_width(first_records(delimiter)).map_or(top.len(), |(width, _)| width);
    if spec.header.is_none() && !csv::has_header(first_records(delimiter)) {
        spec.header = Some(false);
        guessed.notes.push("The first line is taken for a record. If it is a header, pass --header true.".into());
    }
    let has_header = spec.header != Some(false);
    let filled = |record: &csv::Record| record.iter().filter(|field| !field.trim().is_empty()).count();
    let most_filled = first_records(delimiter).take(20).map(|record| filled(&record)).max().unwrap_or(0);
    if has_header && filled(&top) == 1 && (most_filled > 2 || top.len() == 1 && width > 1) {
        return Err(format!(
            "the first line of {} names one column, but the records have {most_filled} fields with {:?} between them. \
             Remove what is above the header, or pass --delimiter",
            first.name,
            char::from(delimiter)
        ));
    }

    let (mut columns, mut count, mut headers) = (Columns::default(), 0, Vec::new());
    for head in heads {
        let mut records = csv::records(&head.bytes, head.is_whole, delimiter_of(head));
        let names = if has_header { records.next() } else { Some(csv::numbered(width)) };
        let Some(names) = names else { continue };
        let names: Vec<_> = names.iter().map(|name| spelling(name.trim(), &names, &headers)).collect();
        let mut seen = std::collections::HashSet::new();
        if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            return Err(format!("the header of {} has {} twice. Rename one of them", head.name, quoted(name)));
        }
        count += csv::add(records.take(MAX_RECORDS - count), &names, delimiter_of(head), &mut columns);
        headers.push(names);
    }
    if count == 0 {
        return Err(format!("{NO_RECORDS}: no line below the header has a field for each of its names"));
    }
    spec.null_value = guessed.null_word(&columns);
    guessed.set_columns(&columns, spec.null_value.as_deref())?;
    keep_common_columns(guessed, &headers)
}

/// `name` of a `header` as the first file spells it, since the decoder matches it in any letter case.
fn spelling(name: &str, header: &[String], earlier: &[Vec<String>]) -> String {
    let known = earlier.first().and_then(|first| Some(&first[find_name(first.iter().map(String::as_str), name)?]));
    known.filter(|known| header.iter().all(|other| other.trim() != *known)).map_or(name, String::as_str).to_owned()
}

/// A file cannot be read unless its header has every column of the schema.
fn keep_common_columns(guessed: &mut Guessed, headers: &[Vec<String>]) -> Result<(), String> {
    let fields = guessed.schema.iter().flat_map(|schema| schema.fields().iter().cloned());
    let (common, rest): (Vec<_>, Vec<_>) = fields.partition(|it| headers.iter().all(|names| names.contains(it.name())));
    if common.is_empty() {
        return Err("the files have no column in common. Name a folder of one kind, or a file".into());
    }
    if !rest.is_empty() {
        let names: Vec<_> = rest.iter().map(|field| quoted(field.name())).collect();
        guessed.notes.push(format!("Columns that only some files have are left out: {}.", names.join(", ")));
    }
    guessed.schema = Some(Schema::new(common));
    Ok(())
}
