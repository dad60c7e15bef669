//! Percentiles. The map counts each value, and a search goes on from where the last one ended.

use streamjob_api::Failure;
use streamjob_state::{
    SortedMap,
    value::{Value, ordered},
};

use super::site::{Section, Site};
use crate::operator::keyed::row::{add_count, encoded, numbers, value};

/// An approximate percentile drops this many of a value's 52 binary digits. It is then off by 0.4% at most.
const DROPPED_BITS: u32 = 45;

/// Returns the value's key, unless it was to be taken back and is not there.
pub async fn add(
    site: Site<'_>,
    number: f64,
    is_approximate: bool,
    weight: i64,
    map: &mut SortedMap,
) -> Result<Option<Vec<u8>>, Failure> {
    let rounded =
        f64::from_bits(number.to_bits().wrapping_add(1 << (DROPPED_BITS - 1)) >> DROPPED_BITS << DROPPED_BITS);
    let number = if is_approximate && rounded.is_finite() && number.is_finite() { rounded } else { number };
    let key = site.key(Section::Sorted, &[&ordered::float(number)]);
    let (before, after) = add_count(map, &key, weight, &encoded(&[Value::Float(number)])).await?;
    Ok((before != after).then_some(key))
}

/// The value at `place` among the sorted values, or between the two around it. `from` is a key, and the number of
/// values below that.
pub async fn find(
    site: Site<'_>,
    place: f64,
    from: (&mut Vec<u8>, &mut i64),
    map: &mut SortedMap,
) -> Result<Value<'static>, Failure> {
    let ((key, below), prefix) = (from, site.key(Section::Sorted, &[]));
    if key.is_empty() {
        key.clone_from(&prefix);
    }
    let mut around = [0.0; 2];
    for (index, found) in [place.floor() as i64, place.ceil() as i64].into_iter().zip(&mut around) {
        *found = loop {
            let goes_down = index < *below;
            let entry = if goes_down { map.last_before(key).await? } else { map.first_from(key).await? };
            let Some((next, counted)) = entry.filter(|(next, _)| next.starts_with(&prefix)) else {
                return Ok(Value::Null);
            };
            let ([count], number) = numbers(&counted)?;
            *key = next;
            match value(number, 0)? {
                _ if goes_down => *below -= count,
                Value::Float(number) if index < *below + count => break number,
                _ => {
                    key.push(0);
                    *below += count;
                }
            }
        };
    }
    let [low, high] = around;
    Ok(Value::Float(if low == high { low } else { low + (high - low) * place.fract() }))
}
