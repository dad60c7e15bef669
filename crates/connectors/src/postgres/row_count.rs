//! How many rows a table has that is read once, for the progress bar of `streamjob run`.

use streamjob_api::Extent;
use streamjob_worker::workload::Context;

use super::{error::PostgresError, session::Session, table::Table};

/// Whether it is a plain table of at most 128 MiB, which takes a moment to count. The planner's estimate for any other
/// may be far off.
const IS_SMALL: &str = "
    SELECT FROM pg_class WHERE oid = $1::regclass
    AND relkind IN ('r', 'm') AND NOT relhassubclass AND pg_relation_size(oid) <= 134217728";

pub struct RowCount {
    is_due: bool,
    total: Option<u64>,
}

impl RowCount {
    /// Nothing shows the count of a job in a cluster, so its database is spared the query.
    pub fn new(is_bounded: bool, context: &Context) -> Self {
        Self { is_due: is_bounded && context.order.site.local, total: None }
    }

    /// Counts once in an attempt.
    pub async fn take(&mut self, session: &Session, table: &Table) -> Result<(), PostgresError> {
        let name = table.name.sql();
        if self.is_due && session.has_rows(IS_SMALL, &[&name]).await? {
            let count: i64 = session.query_one(&format!("SELECT count(*) FROM {name}"), &[]).await?.try_get(0)?;
            self.total = Some(count.cast_unsigned());
        }
        self.is_due = false;
        Ok(())
    }

    /// A table that has grown past its count has no known end.
    pub fn extent(&self, rows_read: i64) -> Option<Extent> {
        Some(Extent { done: rows_read.cast_unsigned(), total: self.total? }).filter(|it| it.done <= it.total)
    }
}
