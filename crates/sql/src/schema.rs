//! The columns of sources, function steps and dead letters, and the rules for column names.

use std::{collections::BTreeSet, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, Field, Schema, SchemaRef},
    common::{Result, plan_err},
    sql::sqlparser::{
        keywords::Keyword,
        parser::Parser,
        tokenizer::{Location, Token},
    },
};
use streamjob_api::{Dialect, Invalid, suggestion};
use streamjob_batch::{BEFORE, CHANGE, NUMBER, PLACE, READ_TIME, UNCHANGED, find_name};

use crate::{
    catalog::{Catalog, Typing},
    declared, diagnosis, dialect,
};

const HINT: &str = "write columns as in CREATE TABLE: `carrier TEXT NOT NULL, dep_delay INT`. The types are TEXT, \
    BOOLEAN, SMALLINT, INT, BIGINT, REAL, DOUBLE, DECIMAL(p, s), DATE, TIME, TIMESTAMP, BYTEA, ROW<name T>, ARRAY<T> \
    and MAP<K, V>";
const FLINK_HINT: &str = "write columns as in CREATE TABLE: `carrier STRING NOT NULL, delay INT`. The types are STRING, \
    BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p, s), DATE, TIME(p), TIMESTAMP(p), \
    TIMESTAMP_LTZ(p), BYTES, ROW<name T>, ARRAY<T> and MAP<K, V>";

pub enum SourceColumn {
    Read(Field),
    /// `name AS sql`.
    Computed {
        name: String,
        sql: String,
    },
}

/// Parses `text`, which is the manifest's `{field}.schema`, for a function.
pub fn parse(text: &str, catalog: &Catalog, field: &str) -> Result<SchemaRef, Invalid> {
    let columns = parse_source(text, catalog, field)?;
    if columns.iter().any(|column| matches!(column, SourceColumn::Computed { .. })) {
        return Err(Invalid::new(format!("{field}.schema"), "only a source has computed columns; add a SQL step"));
    }
    columns_read(&columns, field)
}

/// Parses `text`, which is the manifest's `{field}.schema`.
pub fn parse_source(text: &str, catalog: &Catalog, field: &str) -> Result<Vec<SourceColumn>, Invalid> {
    let hint = if catalog.dialect == Dialect::Flink { FLINK_HINT } else { HINT };
    parse_columns(text, catalog).map_err(|error| {
        let problem = diagnosis::of_syntax(&error, text, catalog.dialect);
        Invalid::new(format!("{field}.schema"), format!("{problem}; {hint}"))
    })
}

/// Those of `columns` that are not computed.
pub fn columns_read(columns: &[SourceColumn], field: &str) -> Result<SchemaRef, Invalid> {
    let read = columns.iter().filter_map(|column| match column {
        SourceColumn::Read(field) => Some(field.clone()),
        SourceColumn::Computed { .. } => None,
    });
    let schema = Schema::new(read.collect::<Vec<_>>());
    let checked =
        if schema.fields().is_empty() { Err(format!("has no column to read; {HINT}")) } else { check_names(&schema) };
    checked.map(|()| Arc::new(schema)).map_err(|problem| Invalid::new(format!("{field}.schema"), problem))
}

/// Whether a source's `schema` has no columns but computed ones, so that the others must be discovered.
pub fn lacks_columns(schema: &str) -> bool {
    let is_computed = |column: &SourceColumn| matches!(column, SourceColumn::Computed { .. });
    parse_columns(schema, &Catalog::new(Typing::Exact)).is_ok_and(|columns| columns.iter().all(is_computed))
}

/// A source's `schema`, after the columns that were `discovered`.
pub fn with_columns(discovered: &str, schema: &str) -> String {
    format!("{discovered},\n{schema}")
}

fn parse_columns(text: &str, catalog: &Catalog) -> Result<Vec<SourceColumn>> {
    let (mut parser, mut columns) = (Parser::new(dialect::SYNTAX).try_with_sql(text)?, Vec::new());
    while parser.peek_token_ref().token != Token::EOF {
        let is_computed =
            matches!(&parser.peek_nth_token_ref(1).token, Token::Word(word) if word.keyword == Keyword::AS);
        columns.push(match is_computed {
            true => parse_computed(&mut parser, text, catalog.dialect == Dialect::Flink)?,
            false => SourceColumn::Read(declared::parse_field(&mut parser, catalog)?),
        });
        if !parser.consume_token(&Token::Comma) {
            parser.expect_token(&Token::EOF)?;
        }
    }
    Ok(columns)
}

/// Leaves the expression as text, so that it is parsed just as a step's SQL is.
fn parse_computed(parser: &mut Parser, text: &str, is_flink: bool) -> Result<SourceColumn> {
    let name = parser.parse_identifier()?;
    let name = if name.quote_style.is_some() || is_flink { name.value } else { name.value.to_ascii_lowercase() };
    let start = parser.next_token().span.end;
    let (mut end, mut depth) = (start, 0);
    loop {
        match parser.peek_token_ref().token {
            Token::EOF => break,
            Token::Comma if depth == 0 => break,
            Token::Word(ref word)
                if is_flink
                    && word.keyword == Keyword::COMMENT
                    && matches!(parser.peek_nth_token_ref(1).token, Token::SingleQuotedString(_)) =>
            {
                parser.advance_token();
                parser.advance_token();
                break;
            }
            Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
            Token::RParen | Token::RBracket | Token::RBrace => depth -= 1,
            _ => {}
        }
        end = parser.next_token().span.end;
    }
    if end == start {
        return plan_err!("column `{name}`: an expression must follow AS");
    }
    Ok(SourceColumn::Computed { name, sql: text[offset(text, start)..offset(text, end)].to_owned() })
}

/// The byte of `text` at a line and a character, both counted from 1.
fn offset(text: &str, Location { line, column }: Location) -> usize {
    let start: usize = text.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
    start + text[start..].chars().take(column as usize - 1).map(char::len_utf8).sum::<usize>()
}

/// Refuses a name that is reserved or used twice.
pub fn check_names(schema: &Schema) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for name in schema.fields().iter().map(|column| column.name()) {
        if [PLACE, NUMBER, CHANGE, UNCHANGED, BEFORE, READ_TIME].contains(&name.as_str()) {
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
        .ok_or_else(|| Invalid::new(field, format!("there is no column `{name}`; {}", suggestion(name, names))))
}

/// The columns of the rows that a dead-letter sink is given.
pub fn dead_letter_schema() -> SchemaRef {
    let text = ["stage", "origin", "position", "error", "record"].map(|name| Field::new(name, DataType::Utf8, true));
    Arc::new(Schema::new([&text[..], &[Field::new("raw", DataType::Binary, true)]].concat()))
}
