//! How the columns of a Parquet file relate to those of a source.

use std::{slice::Iter, sync::Arc};

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    basic::{ConvertedType, LogicalType, Type},
    errors::ParquetError,
    file::metadata::ParquetMetaDataReader,
    schema::types::ColumnDescPtr,
};
use streamjob_batch::{array_of, find_name, map_entry, map_of, spelling};

use super::depth::check_depth;
use crate::format::{Column, Record, Rows};

pub fn read_footer(footer: &[u8]) -> Result<ArrowReaderMetadata, ParquetError> {
    check_depth(footer).map_err(ParquetError::General)?;
    let file = Arc::new(ParquetMetaDataReader::decode_metadata(footer)?);
    let leaves = file.file_metadata().schema_descr().columns();
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let inferred = ArrowReaderMetadata::try_new(file.clone(), options.clone())?;
    let mut leaves = leaves.iter();
    let fields: Fields = inferred.schema().fields().iter().map(|field| as_read(field, &mut leaves)).collect();
    ArrowReaderMetadata::try_new(file.clone(), options.with_schema(Arc::new(Schema::new(fields))))
}

/// Views keep a dictionary's long value from being copied for each row. An INT96 in nanoseconds would wrap around
/// after the year 2262.
fn as_read(field: &FieldRef, leaves: &mut Iter<ColumnDescPtr>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| as_read(field, leaves)).collect()),
        DataType::List(element) => DataType::List(as_read(element, leaves)),
        DataType::Map(entries, is_sorted) => DataType::Map(as_read(entries, leaves), *is_sorted),
        scalar => match (scalar, leaves.next()) {
            (DataType::Timestamp(..), Some(leaf)) if leaf.physical_type() == Type::INT96 => {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
            (DataType::Binary, Some(leaf)) if leaf.converted_type() == ConvertedType::ENUM => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            (DataType::Utf8, _) => DataType::Utf8View,
            _ => scalar.clone(),
        },
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// The columns of a source that has no `schema`.
pub fn columns(file: &ArrowReaderMetadata) -> Result<Schema, String> {
    declared_fields(file.schema().fields(), &mut file.parquet_schema().columns().iter()).map(Schema::new)
}

fn declared_fields(fields: &Fields, leaves: &mut Iter<ColumnDescPtr>) -> Result<Fields, String> {
    fields.iter().map(|field| Ok(Field::new(field.name(), declared(field.data_type(), leaves)?, true))).collect()
}

fn declared(found: &DataType, leaves: &mut Iter<ColumnDescPtr>) -> Result<DataType, String> {
    if let Some((key, value)) = map_entry(found) {
        return Ok(map_of(declared(key.data_type(), leaves)?, declared(value.data_type(), leaves)?));
    }
    let leaf = match found {
        DataType::Struct(fields) => return declared_fields(fields, leaves).map(DataType::Struct),
        DataType::List(element) => return declared(element.data_type(), leaves).map(array_of),
        _ => leaves.next().ok_or("its schema is inconsistent")?,
    };
    Ok(match found {
        DataType::FixedSizeBinary(_) if leaf.logical_type_ref() == Some(&LogicalType::Uuid) => DataType::Utf8,
        DataType::FixedSizeBinary(_) | DataType::BinaryView => DataType::Binary,
        DataType::Utf8View | DataType::Null | DataType::Decimal256(..) => DataType::Utf8,
        DataType::Timestamp(..) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(TimeUnit::Microsecond),
        DataType::Float16 => DataType::Float32,
        DataType::Interval(_) => {
            let path = leaf.path().string();
            return Err(format!(
                "the column `{path}` is an INTERVAL, which no source reads. Write a schema without it"
            ));
        }
        other => other.clone(),
    })
}

/// For each of a file's `fields`, the needed column of `record` that takes it: by its exact name, or else in any case.
pub fn match_columns<'a>(fields: &Fields, record: &'a Record) -> Vec<Option<(usize, &'a Column)>> {
    let column_of = |field: &FieldRef| {
        let index = find_name(record.names(), field.name())?;
        let name = spelling(&record.fields()[index]);
        (name == field.name() || fields.find(name).is_none()).then_some((index, record.column(index)?))
    };
    fields.iter().map(column_of).collect()
}

/// The columns that the file's folders have values for, and that it lacks.
pub fn left_to_folders(file: &ArrowReaderMetadata, rows: &Rows) -> Vec<usize> {
    let own: Vec<_> = file.schema().fields().iter().filter_map(|field| find_name(rows.names(), field.name())).collect();
    rows.folder_columns().into_iter().filter(|column| !own.contains(column)).collect()
}

/// The indexes of the file's leaves that the columns of `rows` need.
pub fn needed_leaves(file: &ArrowReaderMetadata, rows: &Rows) -> Result<Vec<usize>, String> {
    let (fields, record) = (file.schema().fields(), rows.record());
    let is_all_in_folders = rows.folder_columns().len() == record.fields().len();
    if !is_all_in_folders && !fields.iter().any(|field| find_name(record.names(), field.name()).is_some()) {
        let names: Vec<_> = fields.iter().take(5).map(|field| format!("`{}`", field.name())).collect();
        return Err(format!("it has none of the schema's columns, but {}. Correct the schema", names.join(", ")));
    }
    let mut is_needed = Vec::new();
    mark_fields(fields, record, &mut is_needed);
    Ok((0..is_needed.len()).filter(|leaf| is_needed[*leaf]).collect())
}

fn mark_fields(fields: &Fields, record: &Record, is_needed: &mut Vec<bool>) {
    for (field, column) in fields.iter().zip(match_columns(fields, record)) {
        match column {
            Some((_, column)) => mark(field.data_type(), column, is_needed),
            None => mark_all(field.data_type(), false, is_needed),
        }
    }
}

fn mark(found: &DataType, column: &Column, is_needed: &mut Vec<bool>) {
    match (found, column) {
        (DataType::Struct(fields), Column::Row(record, _)) => {
            let first = is_needed.len();
            mark_fields(fields, record, is_needed);
            // It takes one leaf to tell whether the ROW itself is null.
            if !is_needed[first..].contains(&true) {
                is_needed.iter_mut().skip(first).take(1).for_each(|leaf| *leaf = true);
            }
        }
        (DataType::List(element), Column::Array(elements)) => mark(element.data_type(), elements.column(), is_needed),
        (_, Column::Map(entries)) if let Some((key, value)) = map_entry(found) => {
            mark_all(key.data_type(), true, is_needed);
            mark(value.data_type(), entries.values().column(), is_needed);
        }
        _ => mark_all(found, true, is_needed),
    }
}

fn mark_all(found: &DataType, value: bool, is_needed: &mut Vec<bool>) {
    match found {
        DataType::Struct(fields) => fields.iter().for_each(|field| mark_all(field.data_type(), value, is_needed)),
        DataType::List(inner) | DataType::Map(inner, _) => mark_all(inner.data_type(), value, is_needed),
        _ => is_needed.push(value),
    }
}
