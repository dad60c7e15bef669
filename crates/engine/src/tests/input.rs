//! Seeded rows for any schema.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray},
    compute::cast,
    datatypes::{DataType, Field, SchemaRef},
};
use fastrand::Rng;

/// A table with a column of this name has it as its event time.
pub const EVENT_TIME: &str = "ts";
/// No row is further out of order in its partition, so none is late.
pub const LATENESS_SECONDS: i64 = 5;

/// One partition. Values repeat often, so that keys do, and floats are quarters, so that their sums are exact.
pub fn partition(schema: &SchemaRef, rows: usize, random: &mut Rng) -> RecordBatch {
    let columns = schema.fields().iter().map(|field| cast(&column(field, rows, random), field.data_type()).unwrap());
    RecordBatch::try_new(schema.clone(), columns.collect()).unwrap()
}

fn column(field: &Field, rows: usize, random: &mut Rng) -> ArrayRef {
    if field.name() == EVENT_TIME {
        // Times begin before 1970, and often fall exactly on the edge of a window.
        let (mut seconds, step) = (random.i64(-40..0), random.i64(1..4));
        return Arc::new(Int64Array::from_iter_values((0..rows).map(|_| {
            seconds += random.i64(0..=step);
            (seconds - random.i64(0..=LATENESS_SECONDS)) * 1_000_000
        })));
    }
    let most = [2, 10, 100][random.usize(..3)];
    let numbers =
        (0..rows).map(|_| Some(random.i32(-most..=most)).filter(|_| !field.is_nullable() || random.u8(..8) > 0));
    match field.data_type() {
        DataType::Utf8 | DataType::Binary => {
            let text = |number: i32| "abé".chars().cycle().take(number.unsigned_abs() as usize).collect::<String>();
            Arc::new(numbers.map(|number| number.map(text)).collect::<StringArray>())
        }
        DataType::Boolean => Arc::new(numbers.map(|number| Some(number? > 0)).collect::<BooleanArray>()),
        DataType::Float32 | DataType::Float64 | DataType::Decimal128(..) => {
            Arc::new(numbers.map(|number| Some(f64::from(number?) / 4.0)).collect::<Float64Array>())
        }
        _ => Arc::new(numbers.collect::<Int32Array>()),
    }
}
