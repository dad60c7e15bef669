//! Asks a table for the rows of a batch of keys, with one query.

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_trait::async_trait;
use futures::FutureExt;
use streamjob_api::{Failure, PostgresSource, Source};
use streamjob_worker::workload::Context;
use tokio_postgres::Row;

use super::{
    cells::{Cells, TextFormat, write_element},
    connection::Database,
    error::PostgresError,
    selection::{Selection, begin},
    session::Session,
    table::{Table, TableName, quote},
};
use crate::{Found, LookupOptions, LookupTable, format::Rows, lookup::keys::Keys};

/// The class of the errors for a value that its type cannot hold.
const DATA_EXCEPTION: &str = "22";

/// The server's `=` may hold for more rows than ours, as for a `citext`. The cache drops those.
pub struct TableLookup {
    database: Database,
    query: Query,
}

struct Query {
    table: String,
    schema: SchemaRef,
    key: Vec<usize>,
    keys: Keys,
    /// Dropped after any error, since the user may alter the table to fix that error.
    statements: Option<Statements>,
}

/// Their parameters are an array of text for each column of the key.
struct Statements {
    selection: Selection,
    /// Of the key's columns, as SQL.
    types: Vec<String>,
    /// Fails if any key is not of those types.
    check: String,
    rows: String,
}

impl TableLookup {
    pub fn new(
        source: &Source,
        spec: &PostgresSource,
        options: &LookupOptions,
        context: &Context,
    ) -> Result<Self, Failure> {
        let database =
            Database::for_source(&spec.url, spec.secret_name.clone(), format!("source {}", source.name), context)?;
        let (table, schema, key) = (spec.table.clone(), options.schema.clone(), options.key.clone());
        Ok(Self { database, query: Query { table, schema, key, keys: Keys::new(options)?, statements: None } })
    }
}

#[async_trait]
impl LookupTable for TableLookup {
    async fn get(&mut self, keys: RecordBatch) -> Result<Found, Failure> {
        self.database.retry(&mut self.query, |session, query| query.run(session, keys.clone()).boxed()).await
    }
}

impl Query {
    async fn prepare(&self, session: &Session) -> Result<Statements, PostgresError> {
        let table = Table::describe(session, &TableName::find(session, &self.table).await?).await?;
        let (mut columns, mut casts, mut arrays, mut types) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (&column, number) in self.key.iter().zip(1..) {
            let column = table.column(self.schema.field(column).name())?;
            // Any integer can be compared with an index of smaller ones.
            let sql_type = match column.base_type.as_str() {
                "smallint" | "integer" => "bigint",
                other => other,
            };
            columns.push(format!("t.{}", quote(&column.name)));
            casts.push(format!("k{number}::{sql_type}"));
            arrays.push(format!("unnest(${number}::text[]) AS k{number}"));
            types.push(sql_type.to_owned());
        }
        let selection = Selection::new(&table, &self.schema, &self.keys.needed)?;
        let keys = format!("SELECT {} FROM (SELECT {}) AS keys", casts.join(", "), arrays.join(", "));
        let mut rows = format!("SELECT {} FROM {} AS t", selection.values.join(", "), table.name.sql());
        if !columns.is_empty() {
            rows += &format!(" WHERE ({}) IN ({keys})", columns.join(", "));
        }
        Ok(Statements { selection, types, check: format!("SELECT typed::text FROM ({keys}) AS typed"), rows })
    }

    async fn run(&mut self, session: &Session, keys: RecordBatch) -> Result<Found, PostgresError> {
        let statements = self.statements.take();
        begin(session).await?;
        let statements = match statements {
            Some(statements) => statements,
            None => self.prepare(session).await?,
        };
        let keys = as_elements(&keys, &statements.types)?;
        let found = match self.select(session, &statements, &keys).await {
            Err(error) if error.class() == Some(DATA_EXCEPTION) => {
                restart(session).await?;
                self.select(session, &statements, &possible_keys(session, &statements, &keys).await?).await?
            }
            found => found?,
        };
        session.commit().await?;
        self.statements = Some(statements);
        Ok(found)
    }

    async fn select(
        &self,
        session: &Session,
        statements: &Statements,
        keys: &[Vec<String>],
    ) -> Result<Found, PostgresError> {
        let mut rows = Rows::new(&self.schema, &self.keys.needed, None).map_err(Failure::from)?;
        let take = |row: Row| {
            let key =
                || Vec::from_iter(self.key.iter().filter_map(|&column| row.try_get::<_, &str>(column).ok())).join(", ");
            statements.selection.add(&row, &mut rows, 0, || format!("{} key {}", self.table, key()));
            Ok(())
        };
        let arrays = as_arrays(keys, self.key.len());
        session.for_each(&statements.rows, &Vec::from_iter(arrays.iter().map(String::as_str)), take).await?;
        let chunk = rows.chunk(&self.table, &self.table, serde_json::Value::Null)?;
        Ok(Found { rows: self.keys.table_rows(&chunk.rows)?, bad: chunk.bad })
    }
}

async fn restart(session: &Session) -> Result<(), PostgresError> {
    session.roll_back().await?;
    begin(session).await
}

/// Leaves out the keys that their columns cannot hold, such as text that is no UUID. They have no row, but fail the
/// whole query.
async fn possible_keys(
    session: &Session,
    statements: &Statements,
    keys: &[Vec<String>],
) -> Result<Vec<Vec<String>>, PostgresError> {
    let (mut possible, mut untried) = (Vec::new(), vec![keys]);
    while let Some(keys) = untried.pop() {
        let arrays = as_arrays(keys, statements.types.len());
        match session.query(&statements.check, &Vec::from_iter(arrays.iter().map(String::as_str))).await {
            Ok(_) => possible.extend_from_slice(keys),
            Err(error) if error.class() == Some(DATA_EXCEPTION) => {
                restart(session).await?;
                if keys.len() > 1 {
                    untried.extend(keys.chunks(keys.len().div_ceil(2)));
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(possible)
}

/// For each key, its values as the elements of array literals.
fn as_elements(keys: &RecordBatch, types: &[String]) -> Result<Vec<Vec<String>>, Failure> {
    let (mut elements, mut scratch) = (vec![Vec::new(); keys.num_rows()], Vec::new());
    for ((field, column), sql_type) in keys.schema_ref().fields().iter().zip(keys.columns()).zip(types) {
        let mut cells = Cells::new(field, column, TextFormat::for_type(sql_type))?;
        for (row, key) in elements.iter_mut().enumerate() {
            let mut element = Vec::new();
            write_element(cells.text(row, &mut scratch)?, &mut element);
            let element = String::from_utf8_lossy(&element);
            // A DECIMAL of 5.00 is the integer 5.
            let whole = element.trim_matches('"').trim_end_matches('0').strip_suffix('.');
            key.push(whole.filter(|_| sql_type == "bigint").unwrap_or(&element).to_owned());
        }
    }
    elements.retain(|key| key.iter().zip(types).all(|(element, sql_type)| may_be(sql_type, element.trim_matches('"'))));
    Ok(elements)
}

/// Knows the usual types of keys, for which it saves the queries of [`possible_keys`].
fn may_be(sql_type: &str, text: &str) -> bool {
    match sql_type {
        "bigint" => text.parse::<i64>().is_ok(),
        "uuid" => text.split('-').map(str::len).eq([8, 4, 4, 4, 12]),
        _ => true,
    }
}

fn as_arrays(keys: &[Vec<String>], columns: usize) -> Vec<String> {
    let elements = |column: usize| Vec::from_iter(keys.iter().map(|key| key[column].as_str())).join(",");
    (0..columns).map(|column| format!("{{{}}}", elements(column))).collect()
}
