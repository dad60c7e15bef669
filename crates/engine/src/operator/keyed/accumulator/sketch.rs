//! Counts distinct values approximately, with HyperLogLog. To take values back, a register counts each rank that it saw.

use streamjob_api::Failure;
use streamjob_state::{SortedMap, hash, value::Value};

use super::site::{Section, Site};
use crate::operator::keyed::row::{add_count, encoded};

/// With 16,384 registers, the usual error is below 1%.
const BITS: u32 = 14;
const REGISTERS: f64 = (1 << BITS) as f64;
/// The sum is of 2 to the power of this less each register's rank.
const SCALE: u8 = 60;

/// `totals` are that sum, and the number of registers in use.
pub async fn add(
    totals: &mut (i128, i64),
    site: Site<'_>,
    value: Value<'_>,
    weight: i64,
    map: &mut SortedMap,
) -> Result<(), Failure> {
    let hash = hash(&encoded(&[value]));
    let register = site.key(Section::Sorted, &[&((hash >> (64 - BITS)) as u16).to_be_bytes()]);
    let rank = (hash << BITS | 1 << (BITS - 1)).leading_zeros() as u8 + 1;
    let key = |rank: u8| [&register[..], &[rank]].concat();
    let before = highest(&register, map).await?;
    if !site.retracts {
        match before {
            Some(before) if before >= rank => return Ok(()),
            Some(before) => map.remove(&key(before)).await?,
            None => {}
        }
    }
    add_count(map, &key(rank), weight, &[]).await?;
    for (rank, sign) in [(before, -1), (highest(&register, map).await?, 1)] {
        rank.inspect(|rank| *totals = (totals.0 + i128::from(sign) * (1 << (SCALE - rank)), totals.1 + sign));
    }
    Ok(())
}

async fn highest(register: &[u8], map: &mut SortedMap) -> Result<Option<u8>, Failure> {
    Ok(map.last_with(register).await?.and_then(|(key, _)| key.last().copied()))
}

pub fn estimate((sum, used): (i128, i64)) -> i64 {
    let unused = REGISTERS - used as f64;
    let raw = 0.7213 * REGISTERS * REGISTERS / (unused + sum as f64 / (1_u64 << SCALE) as f64);
    // While many registers are unused, their number tells more.
    (if raw <= 3.0 * REGISTERS && unused > 0.0 { REGISTERS * (REGISTERS / unused).ln() } else { raw }).round() as i64
}
