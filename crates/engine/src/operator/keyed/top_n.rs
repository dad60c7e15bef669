//! The rows of each key up to a rank.
//!
//! The map holds the rows in their order, each with its count: all of them if rows can be retracted, and else only those
//! within the bound. For RANK and DENSE_RANK it also counts the rows of each sort key. The summary is the number of the
//! last row that came and, once the top is full, the key at which that ends.

use streamjob_api::Failure;
use streamjob_sql::{self as sql, Ranking};
use streamjob_state::{MapScan, SortedMap, value::Value};

use super::{
    logic::{Change, Group, Logic, emit_difference, net},
    output::Output,
    row::{add_count, encoded, numbered, numbers, sort_key},
};

/// What the keys of a map's entries begin with.
const TIES: u8 = 0;
const ROWS: u8 = 1;

pub struct TopN {
    pub top: sql::TopN,
    pub retracts: bool,
    pub closes: bool,
}

/// A change, with the key of its entry and how much of that is its sort key.
struct Placed<'a> {
    change: Change<'a>,
    key: Vec<u8>,
    order: usize,
}

/// The entries within the bound, each with its rank, and the key of the last if no further entry could be within it.
#[derive(Default)]
struct Leaders {
    entries: Vec<(Vec<u8>, i64)>,
    end: Option<Vec<u8>>,
}

impl Logic for TopN {
    async fn apply(&mut self, group: &mut Group<'_>, out: &mut Output<'_>) -> Result<(), Failure> {
        let Group { changes, maps: [map, _], is_closing, .. } = group;
        let ([mut number], end) = numbers(map.summary())?;
        let (mut end, mut placed, mut reaches_top) = (end.to_vec(), Vec::new(), *is_closing);
        for change in if self.retracts { net(changes[0]) } else { changes[0].into() }.iter() {
            let mut key = [&[ROWS], &sort_key(change.row, &self.top.order)?[..]].concat();
            let order = key.len();
            number += 1;
            let arrival = (if self.top.prefers_newest { !number } else { number }).to_be_bytes();
            key.extend_from_slice(if self.retracts { change.row } else { &arrival });
            let is_within = end.is_empty() || key[..if self.is_numbered() { key.len() } else { order }] <= end[..];
            reaches_top |= is_within;
            placed.extend((is_within || self.retracts).then_some(Placed { change: *change, key, order }));
        }
        // A window's rows go out all at once, as if it had had none before.
        let (has_emitted, emits) = (!self.closes, reaches_top && (*is_closing || !self.closes));
        let leaders = match self.is_numbered() {
            true => self.number(&placed, map, (reaches_top, has_emitted, emits), out).await?,
            false => self.rank(&placed, map, (reaches_top, has_emitted, emits), out).await?,
        };
        if reaches_top {
            end = leaders.end.unwrap_or_default();
            self.forget_after(&end, map).await?;
        }
        map.set_summary(if map.is_empty() {
            Vec::new()
        } else {
            numbered(&[if self.retracts { 0 } else { number }], &end)
        });
        Ok(())
    }
}

impl TopN {
    fn is_numbered(&self) -> bool {
        self.top.ranking == Ranking::RowNumber
    }

    fn shown(&self, rank: i64) -> Vec<u8> {
        encoded(&[if self.top.shows_rank { Value::Int(rank) } else { Value::Null }])
    }

    /// With ROW_NUMBER the entries are rows, and else sort keys, after [`ROWS`].
    async fn leaders(&self, map: &mut SortedMap, is_wanted: bool) -> Result<Leaders, Failure> {
        let (mut scan, mut leaders, mut rank) =
            (MapScan::with(&[if self.is_numbered() { ROWS } else { TIES }]), Leaders::default(), 1);
        let bound = self.top.bound.min(1 << 62).cast_signed();
        while is_wanted
            && rank <= bound
            && let Some((key, counted)) = scan.next(map).await?
        {
            let (([count], row), key) = (numbers(counted)?, [&[ROWS], &key[1..]].concat());
            match self.top.ranking {
                Ranking::RowNumber => {
                    leaders.entries.extend((rank..=bound).take(count as usize).map(|rank| (row.to_vec(), rank)))
                }
                _ => leaders.entries.push((key.clone(), rank)),
            }
            rank += if self.top.ranking == Ranking::DenseRank { 1 } else { count };
            leaders.end = (rank > bound).then_some(key);
        }
        Ok(leaders)
    }

    /// Applies changes under ROW_NUMBER.
    async fn number(
        &self,
        placed: &[Placed<'_>],
        map: &mut SortedMap,
        (reaches_top, has_emitted, emits): (bool, bool, bool),
        out: &mut Output<'_>,
    ) -> Result<Leaders, Failure> {
        let before = self.leaders(map, reaches_top && has_emitted).await?;
        for Placed { change, key, .. } in placed {
            add_count(map, key, change.weight, change.row).await?;
        }
        let after = self.leaders(map, reaches_top).await?;
        if emits {
            let rows = |it: &Leaders| {
                it.entries.iter().map(|(row, rank)| [&row[..], &self.shown(*rank)].concat()).collect::<Vec<_>>()
            };
            emit_difference(&rows(&before), &rows(&after), out).await?;
        }
        Ok(after)
    }

    /// Applies changes under RANK or DENSE_RANK. Rows that tie are read only if their rank changes.
    async fn rank(
        &self,
        placed: &[Placed<'_>],
        map: &mut SortedMap,
        (reaches_top, has_emitted, emits): (bool, bool, bool),
        out: &mut Output<'_>,
    ) -> Result<Leaders, Failure> {
        let (before, mut weights) = (self.leaders(map, reaches_top && has_emitted).await?, Vec::new());
        for Placed { change, key, order } in placed {
            let ([count], _) = numbers(map.get(key).await?.unwrap_or_default())?;
            weights.push(change.weight.max(-count));
            add_count(map, &[&[TIES], &key[1..*order]].concat(), change.weight.max(-count), &[]).await?;
        }
        let after = self.leaders(map, reaches_top).await?;
        let shown = |leaders: &Leaders, order: &[u8]| {
            let found = leaders.entries.binary_search_by(|(key, _)| key[..].cmp(order)).ok();
            found.map(|at| self.shown(leaders.entries[at].1))
        };
        let moved = |leaders: &Leaders| {
            let entries =
                leaders.entries.iter().filter(|(order, _)| emits && shown(&before, order) != shown(&after, order));
            entries.cloned().collect::<Vec<_>>()
        };
        self.emit_ties(&moved(&before), -1, map, out).await?;
        for (Placed { change, key, order }, weight) in placed.iter().zip(weights) {
            add_count(map, key, weight, change.row).await?;
            if let Some(rank) =
                shown(&before, &key[..*order]).filter(|rank| Some(rank) == shown(&after, &key[..*order]).as_ref())
            {
                out.push(&[change.row, &rank], weight).await?;
            }
        }
        self.emit_ties(&moved(&after), 1, map, out).await?;
        Ok(after)
    }

    async fn emit_ties(
        &self,
        ranked: &[(Vec<u8>, i64)],
        sign: i64,
        map: &mut SortedMap,
        out: &mut Output<'_>,
    ) -> Result<(), Failure> {
        for (order, rank) in ranked {
            let (mut scan, rank) = (MapScan::with(order), self.shown(*rank));
            while let Some((_, counted)) = scan.next(map).await? {
                let ([count], row) = numbers(counted)?;
                out.push(&[row, &rank], sign * count).await?;
            }
        }
        Ok(())
    }

    /// Where no row is ever retracted, those beyond the `end` of the top can never come back.
    async fn forget_after(&self, end: &[u8], map: &mut SortedMap) -> Result<(), Failure> {
        for section in [ROWS, TIES].into_iter().filter(|_| !self.retracts && !end.is_empty()) {
            while let Some((key, _)) = map.last_with(&[section]).await?
                && key[1..] > end[1..]
                && !key[1..].starts_with(&end[1..])
            {
                map.remove(&key).await?;
            }
        }
        Ok(())
    }
}
