//! Joins each left row to the version that the right row of its key had at its time.
//!
//! Left rows wait in the first map until the watermark has passed them. The second has the versions by their times, and
//! an empty one for a delete.

use streamjob_api::Failure;
use streamjob_sql::{JoinKind, Keyed};
use streamjob_state::{
    MapScan, SortedMap,
    codec::{Cursor, DecodeError},
    value::ordered,
};

use super::sides::{LEFT, RIGHT, Sides};
use crate::operator::keyed::{
    logic::{Change, Group, Logic},
    output::Output,
    row::{Sequence, numbered, numbers, time},
};

pub struct TemporalJoin(Sides);

impl TemporalJoin {
    pub fn new(is_outer: bool, plan: &Keyed) -> Self {
        Self(Sides::new(if is_outer { JoinKind::Left } else { JoinKind::Inner }, Vec::new(), plan, false))
    }

    async fn add_versions(
        &self,
        changes: &[Change<'_>],
        versions: &mut SortedMap,
        out: &Output<'_>,
    ) -> Result<(), Failure> {
        for (at, change) in changes.iter().enumerate() {
            let is_update =
                |next: &Change| change.weight < 0 && next.weight > 0 && out.is_same_record([change.cause, next.cause]);
            if let Some(time) = time(change.row)?.filter(|_| !changes.get(at + 1).is_some_and(is_update)) {
                // A left row that is retracted must find the version that it found before, so the past never changes.
                let time = if self.0.retracts[LEFT] { time.max(change.watermark) } else { time };
                versions.put(&ordered::int(time), if change.weight > 0 { change.row } else { &[] }).await?;
            }
        }
        Ok(())
    }
}

impl Logic for TemporalJoin {
    async fn apply(&mut self, group: &mut Group<'_>, out: &mut Output<'_>) -> Result<(), Failure> {
        let (Group { key, changes, maps: [waiting, versions], timer, .. }, watermark) = (group, out.context.watermark);
        if !self.0.never_matches(key)? {
            self.add_versions(changes[RIGHT], versions, out).await?;
        }
        let mut sequence = Sequence::of(waiting)?;
        for change in changes[LEFT] {
            let time = time(change.row)?;
            // It still meets a version if that is left.
            if !self.0.retracts[LEFT] && time.is_some_and(|time| time < change.watermark) {
                out.late(change.cause);
            }
            match time.map(ordered::int) {
                Some(time) => {
                    waiting
                        .put(&[time, sequence.next()].concat(), &numbered(&[(change.weight < 0).into()], change.row))
                        .await?
                }
                None => self.0.emit(LEFT, change.row, false, change.weight, out).await?,
            }
        }
        let mut scan = MapScan::from(&[]);
        out.cause = None;
        while let Some((key, value)) = scan.next(waiting).await? {
            let ([is_retraction], row) = numbers(value)?;
            let (time, weight) = (time(row)?.ok_or(DecodeError)?, 1 - 2 * is_retraction);
            if time >= watermark {
                *timer = Some(time);
                break;
            }
            match versions.last_before(&ordered::int(time + 1)).await?.filter(|(_, version)| !version.is_empty()) {
                Some((_, version)) => out.push(&[row, &version], weight).await?,
                None => self.0.emit(LEFT, row, false, weight, out).await?,
            }
            waiting.remove(key).await?;
        }
        sequence.save(waiting);

        if !self.0.retracts[LEFT] {
            *timer = timer.or(forget_versions(versions, watermark).await?);
        }
        Ok(())
    }
}

/// Removes the versions that ended before `watermark`. Returns when there will be more to remove, if ever.
async fn forget_versions(versions: &mut SortedMap, watermark: i64) -> Result<Option<i64>, Failure> {
    while let Some((first, version)) = versions.first_from(&[]).await? {
        let next = versions.first_from(&[&first[..], &[0]].concat()).await?.map(|(next, _)| next);
        let Some(end) = (if version.is_empty() { Some(first.clone()) } else { next }) else { break };
        let end = i64::from_be_bytes(Cursor(&end).array()?) ^ i64::MIN;
        if end >= watermark {
            return Ok(Some(end));
        }
        versions.remove(&first).await?;
    }
    Ok(None)
}
