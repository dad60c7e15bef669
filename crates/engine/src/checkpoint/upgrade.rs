//! Carries over state that has no definitions, which was saved under DataFusion's own typing.
//!
//! There `sum(price * 1.1)` was a DOUBLE, and now it is a DECIMAL. Planning the same SQL in both ways
//! tells the type and the order of every saved value, and what each must become.

use std::ops::Range;

use arrow::datatypes::DataType;
use streamjob_api::{Failure, Reason};
use streamjob_sql::{Aggregate, AggregateFunction, Op, StateSpec, casts_through_text};
use streamjob_state::{
    self as state, Key, Scan, Table,
    codec::{Cursor, DecodeError},
    value::{self, Column, Value},
};

use crate::operator::accumulator;

/// A value of the new state: its place among the old values, its old type and its new type.
struct Move(usize, DataType, DataType);

pub struct Upgrade {
    key: Vec<Move>,
    /// Empty if the value stays as it is.
    value: Vec<Move>,
    /// The operation that now keeps the state.
    op: Op,
}

/// The values of an accumulator: for each its column in the result, and its type.
fn slots(aggregates: &[Aggregate]) -> Vec<((usize, bool), DataType)> {
    let slots = aggregates.iter().flat_map(|aggregate| {
        let saved = match (aggregate.function, &aggregate.input_type) {
            (AggregateFunction::Count, _) => DataType::Int64,
            (AggregateFunction::Sum | AggregateFunction::Avg, DataType::Decimal128(_, scale)) => {
                DataType::Decimal128(38, *scale)
            }
            (_, other) => other.clone(),
        };
        let count =
            (aggregate.function == AggregateFunction::Avg).then_some(((aggregate.column, true), DataType::Int64));
        [((aggregate.column, false), saved)].into_iter().chain(count)
    });
    slots.collect()
}

fn moves<T: PartialEq>(old: Vec<(T, DataType)>, new: Vec<(T, DataType)>) -> Vec<Move> {
    let moves = new.into_iter().filter_map(|(name, to)| {
        let place = old.iter().position(|(old, _)| *old == name)?;
        Some(Move(place, old[place].1.clone(), to))
    });
    moves.collect()
}

fn moves_nothing(moves: &[Move]) -> bool {
    moves.iter().enumerate().all(|(place, Move(old_place, from, to))| place == *old_place && from == to)
}

impl Upgrade {
    /// `None` if the bytes that `old` saved are those that `new` needs.
    pub fn between(old: &Op, new: &Op) -> Option<Self> {
        let keys = |op: &Op| match op {
            Op::GroupBy(_, group_by) => group_by.keys.iter().map(|key| (key.column, key.data_type.clone())).collect(),
            Op::Function(_, call) => call.key_types.iter().cloned().enumerate().collect(),
            _ => Vec::new(),
        };
        let (key, value) = (moves(keys(old), keys(new)), moves(slots(old.aggregates()), slots(new.aggregates())));
        (!moves_nothing(&key) || !moves_nothing(&value)).then(|| Self { key, value, op: new.clone() })
    }

    /// Whether a key may come to belong to another shard.
    pub fn changes_keys(&self) -> bool {
        !moves_nothing(&self.key)
    }

    /// Fills `new` with those keys of `old` that come to lie in `owned`. Keys that were apart only by rounding are merged.
    pub async fn apply(
        &self,
        mut old: Scan,
        new: &mut Table,
        owned: &Range<usize>,
        spec: &StateSpec,
    ) -> Result<(), Failure> {
        let does_not_fit = |_| {
            let problem = format!(
                "the step `{}` has saved a value that does not fit `{}`. CAST that expression's DECIMAL to DOUBLE, \
                 or start over with `spec.restore: {{token: <new>, from: Empty}}`.",
                spec.name, spec.fingerprint
            );
            Failure::new(Reason::IncompatibleState, problem)
        };
        let aggregates = self.op.aggregates();
        while let Some(records) = old.next().await? {
            for record in records.iter() {
                let key = convert(record.key.bytes, &self.key).map_err(does_not_fit)?;
                if owned.contains(&state::shard(state::hash(&key))) {
                    let value = if self.value.is_empty() {
                        Ok(record.value.to_vec())
                    } else {
                        convert(record.value, &self.value)
                    };
                    let operand = (Key::at(record.key.time, &key), &value.map_err(does_not_fit)?[..]);
                    let merge = &mut |_: Key, old: Option<&[u8]>, value: &[u8], out: &mut _| {
                        accumulator::merge(aggregates, old, value, out)
                    };
                    new.merge_many(&[operand], record.written_at, merge).await?;
                }
            }
        }
        Ok(())
    }
}

fn convert(bytes: &[u8], moves: &[Move]) -> Result<Vec<u8>, DecodeError> {
    let (mut bytes, mut out) = (Cursor(bytes), Vec::new());
    let values = moves.iter().map(|_| Value::read(&mut bytes)).collect::<Result<Vec<_>, _>>()?;
    for Move(place, from, to) in moves {
        match values[*place] {
            value if from == to || value == Value::Wide(accumulator::OVERFLOWED) => value.write(&mut out),
            value => {
                let by_way_of = if casts_through_text(from, to) { &DataType::Utf8 } else { from };
                let old = value::array(&[value], from).and_then(|old| streamjob_batch::cast(&old, by_way_of));
                let new = old.and_then(|old| Column::new(&streamjob_batch::cast(&old, to)?));
                new.map_err(|_| DecodeError)?.get(0).write(&mut out);
            }
        }
    }
    Ok(out)
}
