//! Column types, and the `schema` field that declares them.

use std::{ops::RangeInclusive, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, Schema, SchemaRef, TimeUnit},
    sql::{
        planner::SqlToRel,
        sqlparser::{
            ast::{ColumnDef, ColumnOption},
            dialect::GenericDialect,
            parser::{Parser, ParserError},
            tokenizer::Token,
        },
    },
};
use streamjob_api::{Invalid, require};
use streamjob_batch::{NUMBER, PLACE, SPELLING, find_name};

use super::{catalog::Catalog, explain};

pub const UTC: &str = "UTC";
pub const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
/// In microseconds.
pub const DAY: i64 = 86_400_000_000;
/// 0000-01-01 to 9999-12-31, in days since 1970.
pub const DAYS: RangeInclusive<i64> = -719_528..=2_932_896;

const HINT: &str = "write columns as in CREATE TABLE: `carrier TEXT NOT NULL, dep_delay INT`. The types are TEXT, \
    BOOLEAN, SMALLINT, INT, BIGINT, REAL, DOUBLE, DECIMAL(p, s), DATE, TIMESTAMP and BYTEA";

pub fn timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))
}

/// The type in which a value leaves a step, if it can.
pub fn stored(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 | Utf8View | Null => Some(Utf8),
        Binary | LargeBinary | BinaryView => Some(Binary),
        Timestamp(..) => Some(timestamp()),
        Date32 | Date64 => Some(Date32),
        Boolean | Float32 | Float64 | Decimal128(..) => Some(data_type.clone()),
        Dictionary(_, values) => stored(values),
        _ => data_type.is_integer().then(|| data_type.clone()),
    }
}

/// The type in which a value enters state, if it can.
pub fn kept(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Duration(_) => Some(DataType::Duration(TimeUnit::Microsecond)),
        other => stored(other),
    }
}

/// A type's name in SQL. Fingerprints hold it, so it never changes.
pub fn name(data_type: &DataType) -> String {
    use DataType::*;
    match data_type {
        Utf8 => "TEXT".into(),
        Binary => "BYTEA".into(),
        Boolean => "BOOLEAN".into(),
        Int8 => "TINYINT".into(),
        Int16 => "SMALLINT".into(),
        Int32 => "INT".into(),
        Int64 => "BIGINT".into(),
        UInt8 => "TINYINT UNSIGNED".into(),
        UInt16 => "SMALLINT UNSIGNED".into(),
        UInt32 => "INT UNSIGNED".into(),
        UInt64 => "BIGINT UNSIGNED".into(),
        Float32 => "REAL".into(),
        Float64 => "DOUBLE".into(),
        Decimal128(precision, scale) => format!("DECIMAL({precision}, {scale})"),
        Date32 => "DATE".into(),
        Timestamp(..) => "TIMESTAMP".into(),
        Duration(_) | Interval(_) => "INTERVAL".into(),
        other => other.to_string(),
    }
}

/// Reads the `schema` below `field`.
pub(super) fn parse_schema(text: &str, catalog: &Catalog, field: &str) -> Result<SchemaRef, Invalid> {
    let invalid = |problem: String| Invalid::new(format!("{field}.schema"), format!("{problem}; {HINT}"));
    let columns = parse_columns(text).map_err(|error| invalid(error.to_string().replace("sql parser error: ", "")))?;
    for column in &columns {
        let unknown =
            column.options.iter().find(|option| !matches!(option.option, ColumnOption::NotNull | ColumnOption::Null));
        if let Some(option) = unknown {
            return Err(invalid(format!("column {}: {option} is not supported", column.name)));
        }
    }
    let spellings: Vec<_> = columns.iter().map(|column| column.name.value.clone()).collect();
    let schema = SqlToRel::new(catalog).build_schema(columns).map_err(|error| invalid(explain(&error)))?;
    for column in schema.fields() {
        if stored(column.data_type()).as_ref() != Some(column.data_type()) {
            return Err(invalid(format!("column `{}`: {} is not supported", column.name(), column.data_type())));
        }
    }
    check_names(&schema).map_err(|problem| Invalid::new(format!("{field}.schema"), problem))?;
    let spelled =
        |(column, spelling): (&FieldRef, _)| Field::clone(column).with_metadata([(SPELLING.to_owned(), spelling)]);
    Ok(Arc::new(Schema::new(schema.fields().iter().zip(spellings).map(spelled).collect::<Vec<_>>())))
}

fn parse_columns(text: &str) -> Result<Vec<ColumnDef>, ParserError> {
    let text = text.trim().trim_end_matches(',');
    let mut parser = Parser::new(&GenericDialect).try_with_sql(text)?;
    let columns = parser.parse_comma_separated(Parser::parse_column_def)?;
    parser.expect_token(&Token::EOF)?;
    Ok(columns)
}

pub(super) fn check_names(schema: &Schema) -> Result<(), String> {
    let mut seen = std::collections::BTreeSet::new();
    for name in schema.fields().iter().map(|column| column.name()) {
        if [PLACE, NUMBER].contains(&name.as_str()) {
            return Err(format!("the column name `{name}` is reserved; choose another"));
        }
        if !seen.insert(name) {
            return Err(format!("two columns are named `{name}`; give each a name of its own"));
        }
    }
    Ok(())
}

pub(super) fn find_column(schema: &Schema, name: &str, field: &str) -> Result<usize, Invalid> {
    let names: Vec<_> = schema.fields().iter().map(|column| column.name().as_str()).collect();
    let found = find_name(names.iter().copied(), name);
    require(found.is_some(), field, format!("there is no column `{name}`; write one of: {}", names.join(", ")))?;
    Ok(found.unwrap_or_default())
}
