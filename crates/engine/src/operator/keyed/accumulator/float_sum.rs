//! A sum of floats with twice their digits, so that taking a large one back leaves the small ones as they were.

use streamjob_state::codec::{Cursor, DecodeError, put_varint};

/// The sum of two floats, the second of which is below the last digit of the first.
#[derive(Clone, Copy, Default, PartialEq)]
struct Pair(f64, f64);

impl Pair {
    fn sum(a: f64, b: f64) -> Self {
        let sum = a + b;
        let of_b = sum - a;
        Self(sum, (a - (sum - of_b)) + (b - of_b))
    }

    fn plus(self, other: Self) -> Self {
        let high = Self::sum(self.0, other.0);
        Self::sum(high.0, high.1 + self.1 + other.1)
    }

    fn times(self, other: Self) -> Self {
        let high = self.0 * other.0;
        Self::sum(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }
}

#[derive(Default, PartialEq)]
pub struct FloatSum {
    finite: Pair,
    /// How many values were NaN, infinite, and infinite and negative.
    others: [i64; 3],
}

impl FloatSum {
    pub fn read(rest: &mut Cursor) -> Result<Self, DecodeError> {
        let finite = Pair(f64::from_le_bytes(rest.array()?), f64::from_le_bytes(rest.array()?));
        Ok(Self { finite, others: [rest.varint()?, rest.varint()?, rest.varint()?].map(u64::cast_signed) })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend([self.finite.0, self.finite.1].into_iter().flat_map(f64::to_le_bytes));
        self.others.iter().for_each(|count| put_varint(out, count.cast_unsigned()));
    }

    pub fn add(&mut self, number: f64, weight: i64) {
        self.add_pair(Pair(number, 0.0), weight);
    }

    pub fn add_square(&mut self, number: f64, weight: i64) {
        self.add_pair(Pair(number, 0.0).times(Pair(number, 0.0)), weight);
    }

    fn add_pair(&mut self, Pair(high, low): Pair, weight: i64) {
        match high {
            f64::INFINITY => self.others[1] += weight,
            f64::NEG_INFINITY => self.others[2] += weight,
            _ if high.is_nan() => self.others[0] += weight,
            _ => {
                let (sum, rounded) = (
                    self.finite.plus(Pair(high * weight as f64, low * weight as f64)),
                    self.finite.0 + high * weight as f64,
                );
                self.finite = if rounded.is_finite() { sum } else { Pair(rounded, 0.0) };
            }
        }
    }

    pub fn value(&self) -> f64 {
        let others =
            self.others.iter().zip([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]).filter(|(count, _)| **count > 0);
        others.fold(self.finite.0, |sum, (_, other)| sum + other)
    }
}

/// The sum of the squares of the distances of `count` values from their mean, given their sum and that of their squares.
pub fn squared_deviations([sum, squares]: &[FloatSum; 2], count: i64) -> f64 {
    if !squares.value().is_finite() {
        return f64::NAN;
    }
    let (Pair(high, low), scaled) = (sum.finite.times(sum.finite), squares.finite.times(Pair(count as f64, 0.0)));
    let difference = scaled.plus(Pair(-high, -low)).0;
    // What is left of equal values is rounding.
    if count == 1 || difference < scaled.0 * 1e-28 { 0.0 } else { difference / count as f64 }
}
