//! The source with a cursor: one worker reads the table page by page, in the order of its cursor column.

use std::{collections::VecDeque, time::Duration};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use streamjob_api::{Extent, Failure, NoticeKind, PostgresSource, Reason, Source};
use streamjob_worker::{crashed, workload::Context};
use tokio_postgres::Row;

use super::{
    connection::Database,
    error::PostgresError,
    row_count::RowCount,
    selection::{Selection, begin},
    session::Session,
    stable_cursor::StableCursor,
    table::{Table, TableName, quote},
};
use crate::{Backlog, Chunk, Positions, Read, Reader, connector::ReadOptions, format::Rows};

const PAGE_ROWS: usize = 4096;
const PAGE_BYTES: usize = 8 << 20;
/// The size limit for rows with one cursor value, since they must be read in one chunk.
const TIE_BYTES: usize = 128 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A transaction that holds the source back for this long is named in the job's conditions.
const HELD_AFTER: Duration = Duration::from_secs(10);

/// Where reading resumes. It is part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    /// The cursor of the last row that was read, in the server's text form.
    after: Option<String>,
    rows: i64,
}

pub struct TableReader {
    database: Database,
    pages: Pages,
    events: VecDeque<Read>,
    backlog: Backlog,
    name: String,
    context: Context,
}

impl TableReader {
    pub fn new(
        source: &Source,
        spec: &PostgresSource,
        options: ReadOptions,
        context: &Context,
    ) -> Result<Self, Failure> {
        let who = format!("source {}", source.name);
        let database = Database::for_source(&spec.url, spec.secret_name.clone(), who, context)?;
        let saved = options.positions.get(&spec.table).map(Position::deserialize).transpose().map_err(crashed)?;
        let position = saved.unwrap_or(Position { after: None, rows: 0 });
        let events = [Read::Assigned([(spec.table.clone(), serde_json::json!(position))].into())].into();
        let pages = Pages {
            spec: spec.clone(),
            schema: options.schema,
            needed: options.needed,
            position,
            count: RowCount::new(spec.watch != Some(true), context),
            plan: None,
            has_snapshot: false,
        };
        Ok(Self {
            database,
            pages,
            events,
            backlog: Backlog::Snapshot,
            name: source.name.clone(),
            context: context.clone(),
        })
    }

    pub async fn probe(mut self) -> Result<(), Failure> {
        self.database.retry(&mut self.pages, |session, pages| pages.probe(session).boxed()).await
    }

    fn update_notices(&self) {
        let (name, Some(Plan { stable_cursor, cursor_type, .. })) = (&self.name, &self.pages.plan) else { return };
        let held = stable_cursor.held_by(HELD_AFTER).map(|blocker| {
            format!(
                "source `{name}` reads no further while {blocker} may still commit rows with a lower `{}`. Commit that \
                 transaction or end it.",
                self.pages.spec.cursor_column
            )
        });
        self.context.host.notice(NoticeKind::SourceHeld, name, held);
        let version = self.pages.position.after.as_ref().and_then(|uuid| uuid.get(14..15));
        let is_random = cursor_type == "uuid" && version == Some("4") && self.pages.spec.watch == Some(true);
        let random =
            is_random.then_some("its cursor is a random UUID, which does not grow. Choose another cursorColumn");
        let warning = random
            .or(stable_cursor.warning.as_deref())
            .map(|warning| format!("source `{name}` may miss rows: {warning}."));
        self.context.host.notice(NoticeKind::RowsMayBeMissed, name, warning);
    }
}

#[async_trait]
impl Reader for TableReader {
    async fn next(&mut self) -> Result<Read, Failure> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            let page = self.database.retry(&mut self.pages, |session, pages| pages.next(session).boxed()).await?;
            self.update_notices();
            let backlog = match page {
                _ if self.pages.spec.watch != Some(true) || !self.pages.has_snapshot => Backlog::Snapshot,
                Page::CaughtUp => Backlog::Empty,
                Page::Rows(_) | Page::NotYet => Backlog::Newer,
            };
            let has_news = std::mem::replace(&mut self.backlog, backlog) != backlog;
            match page {
                Page::Rows(chunk) => return Ok(Read::Chunk(chunk)),
                Page::CaughtUp if self.pages.spec.watch != Some(true) => {
                    self.events.extend([Read::PartitionEnded(self.pages.spec.table.clone()), Read::Ended]);
                }
                _ if has_news => return Ok(Read::Assigned(Positions::new())),
                Page::CaughtUp | Page::NotYet => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    fn backlog(&self) -> Backlog {
        self.backlog
    }

    fn extent(&self) -> Option<Extent> {
        self.pages.count.extent(self.pages.position.rows)
    }
}

enum Page {
    Rows(Chunk),
    /// There are rows after the position, but open transactions may add more among them.
    NotYet,
    CaughtUp,
}

/// How the table is read on one connection. What is safe to read on one server may not be on the next.
struct Plan {
    session: u64,
    described: Table,
    /// As SQL: the table, which is called `t`, its cursor, and the cursor's type.
    table: String,
    cursor: String,
    cursor_type: String,
    selection: Selection,
    /// Whether the cursor is an integer, and so can be a row's position.
    numbered: bool,
    stable_cursor: StableCursor,
    /// The cursor up to which rows can be read, until they have been.
    safe: Option<String>,
    /// The position's count of rows when the last stable cursor was reached, and how many rows it added.
    reached: (i64, i64),
    has_reached_any: bool,
    /// How many rows are likely to fill a page.
    page_rows: usize,
}

impl Plan {
    /// The condition for rows after `position`, which is the statement's last parameter if there is one.
    fn after(&self, position: &Position, parameter: &str) -> String {
        let Self { cursor, cursor_type, .. } = self;
        match position.after {
            Some(_) => format!("{cursor} > {parameter}::{cursor_type}"),
            None => format!("{cursor} IS NOT NULL"),
        }
    }

    /// Selects the highest cursor after `position`.
    fn highest(&self, position: &Position) -> String {
        let (Self { table, cursor, .. }, after) = (self, self.after(position, "$1"));
        format!("SELECT {cursor}::text FROM {table} WHERE {after} ORDER BY {cursor} DESC LIMIT 1")
    }

    /// Selects the values and then the cursor of the rows after `position` and up to `$1`. The server
    /// limits the page by rows and by bytes, so that it sends nothing that would be dropped. Neither limit
    /// separates rows with the same cursor, since a position cannot lie between them. `$1` is applied last,
    /// or the planner may take the range for a small one and sort all of it for each page.
    fn page(&self, position: &Position) -> String {
        let Self { table, cursor, cursor_type, page_rows, .. } = self;
        let names: Vec<String> = (0..self.selection.values.len()).map(|index| format!("v{index}")).collect();
        let sizes = names.iter().map(|name| format!("coalesce(octet_length({name}), 0)::bigint"));
        let size = sizes.collect::<Vec<_>>().join(" + ");
        let (names, values, after) = (names.join(", "), self.selection.values.join(", "), self.after(position, "$2"));
        format!(
            "SELECT {names}, place::text FROM (\
               SELECT *, sum({size}) OVER (ORDER BY place GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier \
               FROM (SELECT {values}, {cursor} FROM {table} WHERE {after} \
                     ORDER BY {cursor} FETCH FIRST {page_rows} ROWS WITH TIES) AS candidates ({names}, place)\
             ) AS page WHERE place <= $1::{cursor_type} AND coalesce(earlier, 0) <= {PAGE_BYTES} ORDER BY page.place"
        )
    }
}

struct Pages {
    spec: PostgresSource,
    schema: SchemaRef,
    needed: Vec<bool>,
    position: Position,
    count: RowCount,
    /// Dropped after any error, since the user may alter the table to fix that error.
    plan: Option<Plan>,
    /// Whether the rows up to a first stable cursor have been read.
    has_snapshot: bool,
}

impl Pages {
    async fn probe(&mut self, session: &Session) -> Result<(), PostgresError> {
        begin(session).await?;
        self.plan(session).await?;
        session.commit().await
    }

    async fn plan(&self, session: &Session) -> Result<Plan, PostgresError> {
        let table = Table::describe(session, &TableName::find(session, &self.spec.table).await?).await?;
        let selection = Selection::new(&table, &self.schema, &self.needed)?;
        let column = table.column(&self.spec.cursor_column)?;
        let (name, cursor) = (format!("{} AS t", table.name.sql()), format!("t.{}", quote(&column.name)));
        let nulls = format!("SELECT FROM {name} WHERE {cursor} IS NULL LIMIT 1");
        if column.nullable && session.has_rows(&nulls, &[]).await? {
            let (table, column) = (&self.spec.table, &column.name);
            return Err(PostgresError::Outage(format!(
                "table {table} has rows whose `{column}` is null, which would never be read. Fill it in, or choose \
                 another cursorColumn."
            )));
        }
        session.run(&format!("EXPLAIN SELECT {} FROM {name} ORDER BY {cursor}", selection.values.join(", "))).await?;
        Ok(Plan {
            session: session.number,
            table: name,
            cursor,
            cursor_type: column.sql_type.clone(),
            selection,
            numbered: matches!(column.sql_type.as_str(), "smallint" | "integer" | "bigint"),
            stable_cursor: StableCursor::new(session, &table, column, self.spec.watch == Some(true)).await?,
            described: table,
            safe: None,
            reached: (self.position.rows, i64::MAX),
            has_reached_any: false,
            page_rows: PAGE_ROWS,
        })
    }

    async fn next(&mut self, session: &Session) -> Result<Page, PostgresError> {
        let plan = self.plan.take().filter(|plan| plan.session == session.number);
        begin(session).await?;
        let mut plan = match plan {
            Some(plan) => plan,
            None => self.plan(session).await?,
        };
        self.count.take(session, &plan.described).await?;
        let mut position = self.position.clone();
        let page = self.advance(session, &mut plan, &mut position).await?;
        session.commit().await?;
        self.has_snapshot |= plan.has_reached_any || matches!(page, Page::CaughtUp);
        (self.plan, self.position) = (Some(plan), position);
        Ok(page)
    }

    /// Reads on towards the stable cursor and, once that is reached, tries to advance it.
    async fn advance(
        &self,
        session: &Session,
        plan: &mut Plan,
        position: &mut Position,
    ) -> Result<Page, PostgresError> {
        let watch = self.spec.watch == Some(true);
        if plan.safe.is_some() {
            if let Some(chunk) = self.read(session, plan, position).await? {
                return Ok(Page::Rows(chunk));
            }
            (plan.safe, plan.has_reached_any) = (None, true);
            // An update may have moved an unread row beyond the stable cursor. So a source without `watch`
            // goes on to the next stable cursor, for as long as each adds fewer rows than the one before.
            let (rows, added) = plan.reached;
            if !watch && position.rows - rows >= added {
                return Ok(Page::CaughtUp);
            }
            plan.reached = (position.rows, position.rows - rows);
        }
        if !plan.stable_cursor.has_candidate() {
            let highest = session.query(&plan.highest(position), position.after.as_deref().as_slice()).await?.pop();
            let Some(highest) = highest else { return Ok(Page::CaughtUp) };
            // The table may have been swapped, its sequence altered or the standby promoted meanwhile.
            let cursor = plan.described.column(&self.spec.cursor_column)?;
            plan.stable_cursor = StableCursor::new(session, &plan.described, cursor, watch).await?;
            plan.stable_cursor.propose(highest.try_get(0)?);
        }
        plan.safe = plan.stable_cursor.advance(session).await?;
        Ok(self.read(session, plan, position).await?.map_or(Page::NotYet, Page::Rows))
    }

    /// The next rows that are safe to read, if there are any.
    async fn read(
        &self,
        session: &Session,
        plan: &mut Plan,
        position: &mut Position,
    ) -> Result<Option<Chunk>, PostgresError> {
        let after = position.after.clone();
        let Some(safe) = plan.safe.as_deref().filter(|safe| after.as_deref() != Some(safe)) else { return Ok(None) };
        let statement = plan.page(position);
        let parameters: Vec<&str> = [safe].into_iter().chain(after.as_deref()).collect();
        let mut rows = Rows::new(&self.schema, &self.needed, None).map_err(Failure::from)?;
        let PostgresSource { table, cursor_column, .. } = &self.spec;
        let mut bytes = 0;
        let take = |row: Row| {
            let cursor: &str = row.try_get(self.needed.len())?;
            bytes += row.raw_size_bytes();
            if bytes > PAGE_BYTES + TIE_BYTES && position.after.as_deref() == Some(cursor) {
                let message = format!(
                    "table {table}: more than {} MiB of rows have `{cursor_column}` = {cursor}, and such rows are read in \
                     one piece. Choose a cursorColumn that tells them apart.",
                    TIE_BYTES >> 20
                );
                return Err(Failure::new(Reason::InvalidSpec, message).into());
            }
            position.rows += 1;
            position.after = Some(cursor.into());
            let number = cursor.parse().ok().filter(|_| plan.numbered).unwrap_or(position.rows);
            plan.selection.add(&row, &mut rows, number, || format!("{table} {cursor_column} {cursor}"));
            Ok(())
        };
        session.for_each(&statement, &parameters, take).await?;
        let Some(fitting) = (rows.records() * PAGE_BYTES).checked_div(bytes) else { return Ok(None) };
        plan.page_rows = fitting.clamp(1, PAGE_ROWS);
        let place = format!("{table} {}", if plan.numbered { cursor_column } else { "row" });
        Ok(Some(rows.chunk(table, &place, serde_json::json!(position))?))
    }
}
