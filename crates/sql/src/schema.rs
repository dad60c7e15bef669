//! The columns of sources, function steps and dead letters, and the rules for column names.

use std::{collections::BTreeSet, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef},
    sql::{
        planner::SqlToRel,
        sqlparser::{
            ast::{ColumnDef, ColumnOption},
            parser::{Parser, ParserError},
            tokenizer::Token,
        },
    },
};
use streamjob_api::Invalid;
use streamjob_batch::{NUMBER, PLACE, SPELLING, find_name};

use crate::{catalog::Catalog, dialect, error::error_message, types};

const HINT: &str = "write columns as in CREATE TABLE: `carrier TEXT NOT NULL, dep_delay INT`. The types are TEXT, \
    BOOLEAN, SMALLINT, INT, BIGINT, REAL, DOUBLE, DECIMAL(p, s), DATE, TIMESTAMP and BYTEA";

/// Parses `text`, which is the manifest's `{field}.schema`.
pub fn parse(text: &str, catalog: &Catalog, field: &str) -> Result<SchemaRef, Invalid> {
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
    let schema = SqlToRel::new(catalog).build_schema(columns).map_err(|error| invalid(error_message(&error)))?;
    for column in schema.fields() {
        if types::output_type(column.data_type()).as_ref() != Some(column.data_type()) {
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
    let mut parser = Parser::new(dialect::SYNTAX).try_with_sql(text)?;
    let columns = parser.parse_comma_separated(Parser::parse_column_def)?;
    parser.expect_token(&Token::EOF)?;
    Ok(columns)
}

/// Refuses a name that is reserved or used twice.
pub fn check_names(schema: &Schema) -> Result<(), String> {
    let mut seen = BTreeSet::new();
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

/// The index of the column `name`, which the manifest gives in `field`.
pub fn find_column(schema: &Schema, name: &str, field: &str) -> Result<usize, Invalid> {
    let names: Vec<_> = schema.fields().iter().map(|column| column.name().as_str()).collect();
    find_name(names.iter().copied(), name)
        .ok_or_else(|| Invalid::new(field, format!("there is no column `{name}`; write one of: {}", names.join(", "))))
}

/// The columns of the rows that a dead-letter sink is given.
pub fn dead_letter_schema() -> SchemaRef {
    let text = ["stage", "origin", "position", "error", "record"].map(|name| Field::new(name, DataType::Utf8, true));
    Arc::new(Schema::new([&text[..], &[Field::new("raw", DataType::Binary, true)]].concat()))
}
