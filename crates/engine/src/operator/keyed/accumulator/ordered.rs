//! The aggregates that keep their values in order: min, max, first_value, last_value, array_agg and string_agg.

use std::sync::Arc;

use arrow::{array::ListArray, buffer::OffsetBuffer, datatypes::Field};
use streamjob_api::Failure;
use streamjob_sql::CallFunction;
use streamjob_state::{
    MapScan, SortedMap,
    value::{Column, Value},
};
use streamjob_worker::crashed;

use super::site::{Section, Site};
use crate::operator::{
    keyed::row::{add_count, encoded, numbered, numbers, value},
    rows::Encoded,
};

/// For min and max, which count equal values.
pub async fn add_value(site: Site<'_>, argument: Value<'_>, weight: i64, map: &mut SortedMap) -> Result<(), Failure> {
    let mut key = site.key(Section::Sorted, &[]);
    argument.write_ordered(false, false, &mut key);
    add_count(map, &key, weight, &encoded(&[argument])).await.map(drop)
}

/// Adds a value under its `order` and then its `number`. Without a number, it takes back the oldest such value.
pub async fn add_row(
    site: Site<'_>,
    argument: Value<'_>,
    order: &[u8],
    number: Option<i64>,
    map: &mut SortedMap,
) -> Result<(), Failure> {
    let argument = encoded(&[argument]);
    let by_value = site.key(Section::ByValue, &[order, &argument]);
    if let Some(number) = number.map(i64::to_be_bytes) {
        map.put(&site.key(Section::Sorted, &[order, &number]), &numbered(&[1], &argument)).await?;
        if site.retracts {
            map.put(&[&by_value[..], &number].concat(), &[]).await?;
        }
    } else if let Some((found, _)) = map.first_with(&by_value).await? {
        map.remove(&site.key(Section::Sorted, &[order, &found[by_value.len()..]])).await?;
        map.remove(&found).await?;
    }
    Ok(())
}

pub async fn result(site: Site<'_>, map: &mut SortedMap, out: &mut Vec<u8>) -> Result<(), Failure> {
    let prefix = site.key(Section::Sorted, &[]);
    let found = match site.call.function {
        CallFunction::Min | CallFunction::First => map.first_with(&prefix).await?,
        CallFunction::Max | CallFunction::Last => map.last_with(&prefix).await?,
        _ => return all(site, MapScan::with(&prefix), map, out).await,
    };
    found.as_ref().map_or(Ok(Value::Null), |(_, counted)| value(numbers::<1>(counted)?.1, 0))?.write(out);
    Ok(())
}

async fn all(site: Site<'_>, mut scan: MapScan, map: &mut SortedMap, out: &mut Vec<u8>) -> Result<(), Failure> {
    let mut values = Encoded::default();
    while let Some((_, counted)) = scan.next(map).await? {
        values.push(numbers::<1>(counted)?.1);
    }
    if let CallFunction::Text(separator) = &site.call.function {
        let texts = (0..values.len())
            .map(|at| value(values.get(at), 0).map(|it| if let Value::Bytes(text) = it { text } else { &[] }));
        Value::Bytes(&texts.collect::<Result<Vec<_>, _>>()?.join(separator.as_bytes())).write(out);
    } else {
        let field = Arc::new(Field::new_list_field(site.call.input_type.clone(), true));
        let elements = values.reader().column(&site.call.input_type)?;
        let array = ListArray::try_new(field, OffsetBuffer::from_lengths([values.len()]), elements, None);
        array.and_then(|array| Column::new(&array)).map_err(crashed)?.get(0).write(out);
    }
    Ok(())
}
