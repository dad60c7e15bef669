//! A semi, anti or mark join on one inequality, as in `WHERE price > (SELECT avg(price) ...)`.
//!
//! Both sides are sorted by what is compared, such that the left rows from some key on are those with a match. When
//! that key moves, only the rows between the old and the new one are read. The left map's summary is that key.

use streamjob_api::Failure;
use streamjob_state::{MapScan, codec::DecodeError, value::Value};

use super::sides::{LEFT, RIGHT, Sides};
use crate::operator::keyed::{
    logic::{Group, Logic, net},
    output::Output,
    row::{add_count, numbered, numbers, value},
};

/// Above every key.
const NONE: [u8; 1] = [0xff];

pub struct ThresholdJoin {
    pub sides: Sides,
    pub is_above: bool,
    pub is_strict: bool,
}

impl ThresholdJoin {
    /// `None` for a null, which matches nothing.
    fn sort_key(&self, row: &[u8]) -> Result<Option<Vec<u8>>, DecodeError> {
        let (value, mut key) = (value(row, 0)?, Vec::new());
        value.write_ordered(!self.is_above, false, &mut key);
        Ok((value != Value::Null).then_some(key))
    }
}

impl Logic for ThresholdJoin {
    async fn apply(&mut self, group: &mut Group<'_>, out: &mut Output<'_>) -> Result<(), Failure> {
        let Group { key, changes, maps: [left, right], .. } = group;
        let can_match = !self.sides.never_matches(key)?;
        for change in changes[RIGHT].iter().filter(|_| can_match) {
            if let Some(key) = self.sort_key(change.row)? {
                add_count(right, &key, change.weight, &[]).await?;
            }
        }
        // A left key is its sort key, a 0 and its row.
        let from =
            right.first_from(&[]).await?.map_or(NONE.into(), |(key, _)| [key, vec![self.is_strict.into()]].concat());
        let before = left.summary().to_vec();
        // A match is not taken back because it has expired.
        let is_retracted = changes[RIGHT].iter().any(|change| change.weight < 0);
        let from = if is_retracted || before.is_empty() { from } else { from.min(before.clone()) };
        let mut scan = MapScan::from(before.as_slice().min(&from));
        while before != from
            && let Some((key, counted)) = scan.next(left).await?
            && key < before.as_slice().max(&from)
        {
            let ([count, order], _) = numbers(counted)?;
            self.sides.flip(LEFT, &key[order as usize..], from < before, count, out).await?;
        }
        for change in net(changes[LEFT]).iter() {
            out.cause = Some(change.cause);
            let Some(order) = self.sort_key(change.row)?.filter(|_| can_match) else {
                self.sides.emit(LEFT, change.row, false, change.weight, out).await?;
                continue;
            };
            let key = [&order[..], &[0], change.row].concat();
            let (before, after) =
                add_count(left, &key, change.weight, &numbered(&[order.len() as i64 + 1], &[])).await?;
            self.sides.emit(LEFT, change.row, key >= from, after - before, out).await?;
        }
        left.set_summary(if left.is_empty() { Vec::new() } else { from });
        Ok(())
    }
}
