//! Computes the calls of an OVER for one key's rows, which are given in their order and numbered from 0.
//!
//! Each row is added to each aggregate once and taken back once. Beside the aggregates' entries, the map holds the rows
//! that a frame, a LAG or a LEAD still needs.

use streamjob_api::Failure;
use streamjob_sql::{Frame, Over, OverCall, Ranking};
use streamjob_state::{
    SortedMap,
    codec::{Cursor, DecodeError, put_varint},
    value::Value,
};

use crate::operator::keyed::{
    accumulator::{Accumulator, Site, overflow},
    row::{numbered, numbers, value},
};

/// What the keys of rows begin with, and those of the results that wait for a LEAD.
const ROW: [u8; 2] = [0xff, 0];
const WAITING: [u8; 2] = [0xff, 1];

/// A row followed by its results, or with why it has none.
pub struct Computed {
    pub row: Vec<u8>,
    pub results: Result<Vec<u8>, String>,
}

pub struct Frames<'a> {
    over: &'a Over,
    /// The numbers of the next row to come, of the next to go out, and of the first that is kept.
    next: i64,
    emitted: i64,
    kept: i64,
    dense_rank: i64,
    /// For each call: the number of the first row of its frame, and its aggregate.
    frames: Vec<(i64, Accumulator)>,
}

fn key(section: [u8; 2], number: i64) -> Vec<u8> {
    [&section[..], &number.to_be_bytes()].concat()
}

/// How many rows back and ahead LAG and LEAD look.
pub fn shifts(over: &Over) -> (i64, i64) {
    let offsets = over
        .calls
        .iter()
        .filter_map(|call| if let OverCall::Shift { offset, .. } = call { Some(*offset) } else { None });
    offsets.fold((0, 0), |(back, ahead), offset| (back.max(-offset), ahead.max(offset)))
}

/// Whether two rows are at most `range` apart in the first value that they are sorted by, or with 0 tie in all.
pub fn is_within(over: &Over, rows: [&[u8]; 2], range: i64) -> Result<bool, DecodeError> {
    for by in &over.order {
        match [value(rows[0], by.argument)?, value(rows[1], by.argument)?] {
            [Value::Int(a), Value::Int(b)] if range > 0 => return Ok(a.abs_diff(b) <= range.cast_unsigned()),
            [a, b] if a != b && a.compare(b).is_none_or(|order| order.is_ne()) => return Ok(false),
            _ => {}
        }
    }
    Ok(true)
}

impl<'a> Frames<'a> {
    pub fn open(over: &'a Over, map: &SortedMap) -> Result<Self, DecodeError> {
        let ([next, emitted, kept, dense_rank], rest) = numbers(map.summary())?;
        let mut rest = Cursor(rest);
        let frames = over.calls.iter().map(|_| {
            let from = if rest.is_empty() { 0 } else { rest.varint()?.cast_signed() };
            Ok((from, Accumulator::read(&mut rest)?))
        });
        Ok(Self { over, next, emitted, kept, dense_rank, frames: frames.collect::<Result<_, _>>()? })
    }

    pub fn save(&self, map: &mut SortedMap) {
        let mut summary = numbered(&[self.next, self.emitted, self.kept, self.dense_rank], &[]);
        for (from, accumulator) in &self.frames {
            put_varint(&mut summary, from.cast_unsigned());
            accumulator.write(&mut summary);
        }
        map.set_summary(if self.next == 0 { Vec::new() } else { summary });
    }

    /// Whether rows wait for their LEAD.
    pub fn is_waiting(&self) -> bool {
        self.emitted < self.next
    }

    async fn row(&self, number: i64, map: &mut SortedMap) -> Result<Option<Vec<u8>>, Failure> {
        Ok(map.get(&key(ROW, number)).await?.map(Vec::from))
    }

    /// The last row that came, if it is kept.
    pub async fn last_row(&self, map: &mut SortedMap) -> Result<Option<Vec<u8>>, Failure> {
        self.row(self.next - 1, map).await
    }

    /// Takes the next rows, which tie, and adds those that are then complete to `done`.
    pub async fn push(
        &mut self,
        peers: &[Vec<u8>],
        map: &mut SortedMap,
        done: &mut Vec<Computed>,
    ) -> Result<(), Failure> {
        let (first, (back, ahead)) = (self.next, shifts(self.over));
        let is_bounded = |call: &OverCall| matches!(call, OverCall::Aggregate(_, Frame { preceding: Some(_), .. }));
        let keeps_rows = back + ahead > 0 || self.over.calls.iter().any(is_bounded);
        for (row, number) in peers.iter().zip(first..).filter(|_| keeps_rows) {
            map.put(&key(ROW, number), row).await?;
        }
        (self.next, self.dense_rank) = (first + peers.len() as i64, self.dense_rank + 1);
        for (row, number) in peers.iter().zip(first..) {
            let results = self.compute(peers, first, number, map).await?;
            if ahead == 0 {
                self.emitted += 1;
                done.push(Computed { row: row.clone(), results });
            } else {
                let (is_bad, bytes) = results.map_or_else(|problem| (1, problem.into_bytes()), |results| (0, results));
                map.put(&key(WAITING, number), &numbered(&[is_bad], &bytes)).await?;
            }
        }
        self.complete(self.next - ahead, map, done).await?;
        let frames = self.over.calls.iter().zip(&self.frames).filter(|(call, _)| is_bounded(call));
        let needed =
            frames.map(|(_, (from, _))| *from).fold((self.next - back).min(self.emitted), i64::min).max(self.kept);
        for number in (std::mem::replace(&mut self.kept, needed)..needed).filter(|_| keeps_rows) {
            map.remove(&key(ROW, number)).await?;
        }
        Ok(())
    }

    /// The results of the row `number` of `peers`, which start at `first`. A LEAD has its default.
    async fn compute(
        &mut self,
        peers: &[Vec<u8>],
        first: i64,
        number: i64,
        map: &mut SortedMap,
    ) -> Result<Result<Vec<u8>, String>, Failure> {
        let (row, mut results, mut problem) = (&peers[(number - first) as usize], Vec::new(), None);
        for (at, call) in self.over.calls.iter().enumerate() {
            match call {
                OverCall::Rank(Ranking::RowNumber) => Value::Int(number + 1).write(&mut results),
                OverCall::Rank(Ranking::Rank) => Value::Int(first + 1).write(&mut results),
                OverCall::Rank(Ranking::DenseRank) => Value::Int(self.dense_rank).write(&mut results),
                OverCall::Shift { argument, offset: 0, .. } => value(row, *argument)?.write(&mut results),
                OverCall::Shift { argument, default, offset } => match self.row(number + offset, map).await? {
                    Some(other) => value(&other, *argument)?.write(&mut results),
                    None => value(row, *default)?.write(&mut results),
                },
                OverCall::Aggregate(call, Frame { is_range, preceding }) => {
                    let site = Site::new(call, at, preceding.is_some());
                    let entering = if *is_range {
                        &peers[..if number == first { peers.len() } else { 0 }]
                    } else {
                        std::slice::from_ref(row)
                    };
                    for row in entering {
                        self.frames[at].1.add(site, row, 1, map).await?;
                    }
                    while let Some(length) = *preceding
                        && let from = self.frames[at].0
                        && from < if *is_range { first } else { number.saturating_sub(length) }
                        && let Some(oldest) = self.row(from, map).await?
                        && !(*is_range && is_within(self.over, [&oldest, row], length)?)
                    {
                        self.frames[at].0 += 1;
                        self.frames[at].1.add(site, &oldest, -1, map).await?;
                    }
                    if !self.frames[at].1.result(site, map, &mut results).await? {
                        problem = Some(overflow(call));
                    }
                }
            }
        }
        Ok(problem.map_or(Ok(results), Err))
    }

    /// Gives the rows that wait, up to the number `end`, the values of the rows after them.
    async fn complete(&mut self, end: i64, map: &mut SortedMap, done: &mut Vec<Computed>) -> Result<(), Failure> {
        for number in self.emitted..end {
            let waiting = map.get(&key(WAITING, number)).await?.ok_or(DecodeError)?.to_vec();
            let (([is_bad], known), mut results) = (numbers(&waiting)?, Vec::new());
            let mut values = Cursor(known);
            for call in self.over.calls.iter().filter(|_| is_bad == 0) {
                let own = Value::read(&mut values)?;
                match call {
                    OverCall::Shift { argument, offset: offset @ 1.., .. }
                        if let Some(later) = self.row(number + offset, map).await? =>
                    {
                        value(&later, *argument)?.write(&mut results);
                    }
                    _ => own.write(&mut results),
                }
            }
            let results = if is_bad == 0 { Ok(results) } else { Err(String::from_utf8_lossy(known).into_owned()) };
            done.push(Computed { row: self.row(number, map).await?.ok_or(DecodeError)?, results });
            map.remove(&key(WAITING, number)).await?;
            self.emitted += 1;
        }
        Ok(())
    }

    /// No more rows come.
    pub async fn finish(&mut self, map: &mut SortedMap, done: &mut Vec<Computed>) -> Result<(), Failure> {
        self.complete(self.next, map, done).await
    }
}
