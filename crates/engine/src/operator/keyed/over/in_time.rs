//! OVER in event time. Rows wait in the second map until the watermark has passed them, and then go out once.

use streamjob_api::Failure;
use streamjob_sql::{Frame, Over, OverCall};
use streamjob_state::{MapScan, codec::DecodeError};

use super::frames::{Computed, Frames};
use crate::operator::keyed::{
    logic::{Group, Logic},
    output::Output,
    row::{Sequence, sort_key, time},
};

pub struct InTime(pub Over);

impl InTime {
    /// If every frame is a range of time, the longest.
    fn range(&self) -> Option<i64> {
        self.0.calls.iter().try_fold(0, |longest, call| match call {
            OverCall::Aggregate(_, Frame { is_range: true, preceding }) => preceding.map(|range| range.max(longest)),
            _ => None,
        })
    }
}

impl Logic for InTime {
    async fn apply(&mut self, group: &mut Group<'_>, out: &mut Output<'_>) -> Result<(), Failure> {
        let (Group { changes, maps: [map, waiting], timer, .. }, watermark) = (group, out.context.watermark);
        let mut sequence = Sequence::of(waiting)?;
        for change in changes[0] {
            match time(change.row)? {
                None => {
                    out.reject(change.cause, "its event time is NULL, so the row has no place in the order").await?
                }
                Some(time) if time < change.watermark => out.late(change.cause),
                Some(_) => {
                    waiting
                        .put(&[&sort_key(change.row, &self.0.order)?[..], &sequence.next()].concat(), change.row)
                        .await?
                }
            }
        }
        let (mut frames, mut scan, mut done) = (Frames::open(&self.0, map)?, MapScan::from(&[]), Vec::new());
        let (mut peers, mut order) = (Vec::new(), Vec::new());
        loop {
            let next = scan.next(waiting).await?;
            *timer = next.map(|(_, row)| time(row)?.ok_or(DecodeError)).transpose()?;
            let due = next.filter(|_| timer.is_some_and(|time| time < watermark));
            if !peers.is_empty() && due.is_none_or(|(key, _)| !key.starts_with(&order)) {
                frames.push(&std::mem::take(&mut peers), map, &mut done).await?;
            }
            if due.is_none() && watermark == i64::MAX {
                frames.finish(map, &mut done).await?;
            }
            for Computed { row, results } in done.drain(..) {
                match results {
                    Ok(results) => out.push(&[&row, &results], 1).await?,
                    Err(problem) => out.skip(&row, &problem).await?,
                }
            }
            let Some((key, row)) = due else { break };
            order = key[..key.len() - 8].to_vec();
            peers.push(row.to_vec());
            waiting.remove(key).await?;
        }
        sequence.save(waiting);
        frames.save(map);

        // Once the last row has left every range, the key is as if it were new.
        if let Some(range) = self.range() {
            match frames
                .last_row(map)
                .await?
                .map(|row| time(&row))
                .transpose()?
                .flatten()
                .map(|last| last.saturating_add(range))
            {
                Some(end) if end >= watermark => *timer = timer.or(Some(end)),
                _ => map.clear().await?,
            }
        }
        *timer = timer.or(frames.is_waiting().then_some(i64::MAX - 1));
        Ok(())
    }
}
