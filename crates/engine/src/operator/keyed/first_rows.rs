//! Deduplication of rows that only append, which needs no more than a summary for each key.

use streamjob_api::Failure;
use streamjob_sql::SortKey;
use streamjob_state::value::Value;

use super::{
    logic::{Group, Logic},
    output::Output,
    row::{encoded, numbered, numbers, sort_key},
};

/// Lets this many rows of each key through. The summary is how many have come.
pub struct FirstRows(pub u64);

impl Logic for FirstRows {
    async fn apply(&mut self, group: &mut Group<'_>, out: &mut Output<'_>) -> Result<(), Failure> {
        let ([mut count], _) = numbers(group.maps[0].summary())?;
        for change in group.changes[0].iter().take(self.0.saturating_sub(count.cast_unsigned()) as usize) {
            (count, out.cause) = (count + 1, Some(change.cause));
            out.push(&[change.row, &encoded(&[Value::Int(count)])], 1).await?;
        }
        group.maps[0].set_summary(numbered(&[count], &[]));
        Ok(())
    }
}

/// Emits a key's row whenever another comes first in `order`. The summary is the sort key of the last one, after a 1.
pub struct BestRow {
    pub order: Vec<SortKey>,
    pub is_versions: bool,
}

impl Logic for BestRow {
    async fn apply(&mut self, group: &mut Group<'_>, out: &mut Output<'_>) -> Result<(), Failure> {
        let (mut best, mut leaders) = (group.maps[0].summary().get(1..).map(Vec::from), Vec::new());
        for change in group.changes[0] {
            let key = sort_key(change.row, &self.order)?;
            if best.as_ref().is_none_or(|best| key < *best || self.is_versions && key == *best) {
                best = Some(key);
                leaders.truncate(if self.is_versions { leaders.len() } else { 0 });
                leaders.push(change);
            }
        }
        for change in leaders {
            // The key lives for as long as the row that was last emitted.
            group.maps[0].renew();
            out.cause = Some(change.cause);
            out.push(&[change.row, &encoded(&[Value::Int(1)])], 1).await?;
        }
        group.maps[0].set_summary(numbered(&[1], &best.unwrap_or_default()));
        Ok(())
    }
}
