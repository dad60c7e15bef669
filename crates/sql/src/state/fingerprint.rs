//! Writes fingerprints, such as `count(*), sum(n) BIGINT by (k TEXT)`. Checkpoints hold them, so they never change.

use datafusion::arrow::datatypes::{DataType, Schema};

use crate::{
    plan::{Aggregate, AggregateFunction, GroupWindow, Key},
    types,
};

pub fn of_group_by(input: &Schema, aggregates: &[Aggregate], window: Option<&GroupWindow>, keys: &[Key]) -> String {
    let aggregates = aggregates.iter().map(|aggregate| match aggregate.function {
        AggregateFunction::Count => aggregate.name.clone(),
        _ => typed(&aggregate.name, &aggregate.input_type),
    });
    let window = window.map(|GroupWindow { window, time_column, .. }| {
        format!("window({}, {}us, {}us)", input.field(*time_column).name(), window.slide, window.size)
    });
    let keys = window.into_iter().chain(keys.iter().map(|key| typed(&key.name, &key.data_type)));
    format!("{} by ({})", list(aggregates), list(keys)).trim_start().to_owned()
}

/// `key` holds indices into `input`.
pub fn of_function(input: &Schema, key: &[usize]) -> String {
    let fields = key.iter().map(|&column| input.field(column));
    format!("function by ({})", list(fields.map(|field| typed(field.name(), field.data_type()))))
}

fn typed(name: &str, data_type: &DataType) -> String {
    format!("{name} {}", types::name(data_type))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
