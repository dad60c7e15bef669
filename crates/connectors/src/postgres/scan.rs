//! The source without a cursor column: one worker reads the table once, with one sorted query.
//!
//! The position is the last row's place in that order, so a new query can go on from it.

use std::collections::VecDeque;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::FutureExt;
use postgres_protocol::escape::escape_literal;
use serde::{Deserialize, Serialize};
use streamjob_api::{Extent, Failure, PostgresSource, Source};
use streamjob_batch::find_name;
use streamjob_worker::{crashed, workload::Context};
use tokio_postgres::Row;

use super::{
    connection::Database,
    error::PostgresError,
    row_count::RowCount,
    selection::{Selection, begin},
    session::Session,
    table::{Table, TableName, quote},
};
use crate::{Backlog, Chunk, Read, ReadOptions, Reader, format::Rows};

const PAGE_ROWS: usize = 4096;
const PAGE_BYTES: usize = 8 << 20;
/// The size of the rows is not known yet.
const FIRST_PAGE_ROWS: usize = 16;

/// The columns of the primary key, if the role may read them.
const KEY: &str = "
    SELECT names FROM pg_index, LATERAL (
        SELECT array_agg(attname::text ORDER BY place) AS names,
               bool_and(has_column_privilege(attrelid, attnum, 'SELECT')) AS is_readable
        FROM unnest((indkey::int2[])[0:indnkeyatts - 1]) WITH ORDINALITY AS key (number, place)
        JOIN pg_attribute ON attrelid = indrelid AND attnum = number) AS key
    WHERE indrelid = $1::regclass AND indisprimary AND is_readable";

/// Where reading resumes. It is part of the checkpoint format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    /// It is chosen once, so that no edit of the job or the table changes what `after` means.
    order: Option<Order>,
    /// The values by which the last row was sorted, as text, and how many rows with those have been read.
    after: Vec<String>,
    repeats: u64,
    rows: i64,
    has_ended: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    /// The event time comes first, or most rows would be late.
    time: Option<String>,
    /// The primary key or, without one, the source's columns, of which a hash is taken.
    columns: Vec<String>,
    is_hashed: bool,
}

impl Order {
    /// As SQL: each value that rows are sorted by, and its type. None is ever null.
    fn terms(&self, table: &Table) -> Result<Vec<(String, String)>, PostgresError> {
        let term =
            |name: &String| table.column(name).map(|it| (format!("t.{}", quote(&it.name)), it.base_type.clone()));
        let mut terms = self.columns.iter().map(term).collect::<Result<Vec<_>, _>>()?;
        if self.is_hashed {
            let row = Vec::from_iter(terms.into_iter().map(|(column, _)| column)).join(", ");
            terms = vec![(format!("sha256(convert_to(ROW({row})::text, 'UTF8'))"), "bytea".into())];
        }
        if let Some((time, sql_type)) = self.time.as_ref().map(term).transpose()? {
            terms.insert(0, (format!("coalesce({time}::{sql_type}, '-infinity')"), sql_type));
        }
        Ok(terms)
    }
}

pub struct ScanReader {
    database: Database,
    scan: Scan,
    events: VecDeque<Read>,
}

struct Scan {
    table: String,
    time_column: Option<String>,
    schema: SchemaRef,
    needed: Vec<bool>,
    position: Position,
    count: RowCount,
    /// Dropped after any error, and opened again from `position`.
    cursor: Option<Cursor>,
}

/// The query, whose transaction stays open between pages.
struct Cursor {
    session: u64,
    selection: Selection,
    /// It starts with the rows that are sorted like the last one, of which this many have been read.
    to_skip: u64,
    page_rows: usize,
}

impl ScanReader {
    pub fn new(
        source: &Source,
        spec: &PostgresSource,
        options: ReadOptions,
        context: &Context,
    ) -> Result<Self, Failure> {
        let database =
            Database::for_source(&spec.url, spec.secret_name.clone(), format!("source {}", source.name), context)?;
        let ReadOptions { schema, needed, positions, .. } = options;
        let position =
            positions.get(&spec.table).map(Position::deserialize).transpose().map_err(crashed)?.unwrap_or_default();
        let events = [Read::Assigned([(spec.table.clone(), serde_json::json!(position))].into())].into();
        let names = schema.fields().iter().map(|field| field.name().as_str());
        let time_column = source.event_time.as_ref().map(|time| time.column.clone());
        let time_column = time_column.filter(|column| find_name(names, column).is_some());
        let count = RowCount::new(true, context);
        let scan = Scan { table: spec.table.clone(), time_column, schema, needed, position, count, cursor: None };
        Ok(Self { database, scan, events })
    }

    pub async fn probe(mut self) -> Result<(), Failure> {
        self.database.retry(&mut self.scan, |session, scan| scan.probe(session).boxed()).await
    }
}

#[async_trait]
impl Reader for ScanReader {
    async fn next(&mut self) -> Result<Read, Failure> {
        if self.events.is_empty() && self.scan.position.has_ended {
            self.events.extend([Read::PartitionEnded(self.scan.table.clone()), Read::Ended]);
        }
        match self.events.pop_front() {
            Some(event) => Ok(event),
            None => {
                self.database.retry(&mut self.scan, |session, scan| scan.page(session).boxed()).await.map(Read::Chunk)
            }
        }
    }

    fn backlog(&self) -> Backlog {
        Backlog::Snapshot
    }

    fn extent(&self) -> Option<Extent> {
        self.scan.count.extent(self.scan.position.rows)
    }
}

impl Scan {
    async fn probe(&mut self, session: &Session) -> Result<(), PostgresError> {
        self.open(session).await?;
        session.commit().await
    }

    async fn choose_order(&self, session: &Session, table: &Table) -> Result<Order, PostgresError> {
        let key = session.query(KEY, &[&table.name.sql()]).await?.pop().map(|row| row.try_get(0)).transpose()?;
        let time = self.time_column.as_ref().map(|name| table.column(name)).transpose()?;
        let time = time.filter(|column| column.base_type == "date" || column.base_type.starts_with("timestamp"));
        Ok(Order {
            time: time.map(|column| column.name.clone()),
            is_hashed: key.is_none(),
            columns: key.unwrap_or_else(|| self.schema.fields().iter().map(|field| field.name().clone()).collect()),
        })
    }

    async fn open(&mut self, session: &Session) -> Result<Cursor, PostgresError> {
        begin(session).await?;
        let table = Table::describe(session, &TableName::find(session, &self.table).await?).await?;
        let order = match self.position.order.clone().filter(|_| self.position.rows > 0) {
            Some(order) => order,
            None => self.choose_order(session, &table).await?,
        };
        let (terms, selection) = (order.terms(&table)?, Selection::new(&table, &self.schema, &self.needed)?);
        // Each has a name of its own, since ORDER BY would take a column's name for the text that is selected.
        let texts = terms.iter().zip(0..).map(|((term, _), number)| format!("({term})::text AS sorted{number}"));
        let values = Vec::from_iter(selection.values.iter().cloned().chain(texts)).join(", ");
        let sorted = Vec::from_iter(terms.iter().map(|(term, _)| term.as_str())).join(", ");
        let last = self.position.after.iter().zip(&terms);
        let last = Vec::from_iter(last.map(|(text, (_, sql_type))| format!("{}::{sql_type}", escape_literal(text))));
        let rest = if last.is_empty() { String::new() } else { format!("WHERE ({sorted}) >= ({})", last.join(", ")) };
        let query = format!("SELECT {values} FROM {} AS t {rest} ORDER BY {sorted}", table.name.sql());
        session.run(&format!("DECLARE scan NO SCROLL CURSOR FOR {query}")).await?;
        self.count.take(session, &table).await?;
        self.position.order = Some(order);
        Ok(Cursor { session: session.number, selection, to_skip: self.position.repeats, page_rows: FIRST_PAGE_ROWS })
    }

    async fn page(&mut self, session: &Session) -> Result<Chunk, PostgresError> {
        let mut cursor = match self.cursor.take().filter(|cursor| cursor.session == session.number) {
            Some(cursor) => cursor,
            None => self.open(session).await?,
        };
        let mut rows = Rows::new(&self.schema, &self.needed, None).map_err(Failure::from)?;
        let (place, fetch) = (format!("{} row", self.table), format!("FETCH {} FROM scan", cursor.page_rows));
        let (mut position, mut fetched, mut bytes) = (self.position.clone(), 0, 0);
        let take = |row: Row| {
            (fetched, bytes) = (fetched + 1, bytes + row.raw_size_bytes());
            let sorted = (self.needed.len()..row.len()).map(|column| row.try_get(column));
            let sorted = sorted.collect::<Result<Vec<String>, _>>()?;
            if sorted != position.after {
                (position.after, position.repeats, cursor.to_skip) = (sorted, 0, 0);
            } else if cursor.to_skip > 0 {
                cursor.to_skip -= 1;
                return Ok(());
            }
            (position.repeats, position.rows) = (position.repeats + 1, position.rows + 1);
            cursor.selection.add(&row, &mut rows, position.rows, || format!("{place} {}", position.rows));
            Ok(())
        };
        session.for_each(&fetch, &[], take).await?;
        position.has_ended = fetched < cursor.page_rows;
        if position.has_ended {
            session.commit().await?;
        }
        cursor.page_rows = (fetched * PAGE_BYTES / bytes.max(1)).clamp(1, PAGE_ROWS);
        let chunk = rows.chunk(&self.table, &place, serde_json::json!(position))?;
        (self.cursor, self.position) = (Some(cursor), position);
        Ok(chunk)
    }
}
