//! Seeded rows for any schema.

use std::sync::Arc;

use arrow::{
    array::{
        ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, ListArray, MapArray, RecordBatch, StringArray,
        StructArray,
    },
    buffer::{NullBuffer, OffsetBuffer},
    compute::{cast, nullif},
    datatypes::{DataType, Field, SchemaRef},
};
use fastrand::Rng;
use streamjob_batch::map_entry;

/// A table with a column of this name has it as its event time.
pub const EVENT_TIME: &str = "ts";
/// A column of this name has few values, so that joins find rows. Among thousands of rows, most have the same.
const KEY: &str = "k";
/// No row is further out of order in its partition, so none is late.
pub const LATENESS_SECONDS: i64 = 5;

/// One partition. Values repeat often, so that keys do, and floats are quarters, so that their sums are exact.
pub fn partition(schema: &SchemaRef, rows: usize, random: &mut Rng) -> RecordBatch {
    let columns = schema.fields().iter().map(|field| typed_column(field, rows, random));
    RecordBatch::try_new(schema.clone(), columns.collect()).unwrap()
}

fn typed_column(field: &Field, rows: usize, random: &mut Rng) -> ArrayRef {
    cast(&column(field, rows, random), field.data_type()).unwrap()
}

/// What is nested in a null is null or empty, as a decoder leaves it. A MAP has no key twice.
fn nested(data_type: &DataType, nulls: NullBuffer, random: &mut Rng) -> ArrayRef {
    let lengths: Vec<_> = nulls.iter().map(|is_valid| if is_valid { random.usize(..4) } else { 0 }).collect();
    let (total, offsets) = (lengths.iter().sum(), OffsetBuffer::from_lengths(lengths.iter().copied()));
    match (data_type, map_entry(data_type)) {
        (DataType::Struct(fields), _) => {
            let is_null = BooleanArray::new(!nulls.inner(), None);
            let columns =
                fields.iter().map(|field| nullif(&typed_column(field, nulls.len(), random), &is_null).unwrap());
            Arc::new(StructArray::new(fields.clone(), columns.collect(), Some(nulls)))
        }
        (DataType::List(element), _) => {
            Arc::new(ListArray::new(element.clone(), offsets, typed_column(element, total, random), Some(nulls)))
        }
        (DataType::Map(entries, _), Some((key, value))) => {
            let keys = lengths.iter().flat_map(|&length| (0..length as i32).map(move |key| (key + length as i32) % 3));
            let keys = cast(&keys.collect::<Int32Array>(), key.data_type()).unwrap();
            let pairs =
                StructArray::from(vec![(key.clone(), keys), (value.clone(), typed_column(value, total, random))]);
            Arc::new(MapArray::new(entries.clone(), offsets, pairs, Some(nulls), false))
        }
        _ => unreachable!(),
    }
}

/// Whole seconds, which begin before 1970 and often fall exactly on the edge of a window.
fn event_times(rows: usize, random: &mut Rng) -> Int64Array {
    let (mut seconds, step) = (random.i64(-20..0), random.i64(1..4));
    // Thousands of rows may share a few windows.
    let rows_in_step = if random.bool() { rows / 50 } else { 0 };
    Int64Array::from_iter_values((0..rows).map(|_| {
        seconds += if random.usize(..=rows_in_step) == 0 { random.i64(0..=step) } else { 0 };
        (seconds - random.i64(0..=LATENESS_SECONDS)) * 1_000_000
    }))
}

fn column(field: &Field, rows: usize, random: &mut Rng) -> ArrayRef {
    if field.name() == EVENT_TIME {
        return Arc::new(event_times(rows, random));
    }
    let is_key = field.name() == KEY;
    let most = if is_key { [1, 2, 6] } else { [2, 10, 100] }[random.usize(..3)];
    let numbers = (0..rows).map(|_| {
        let is_hot = is_key && rows >= 1000 && random.u8(..4) > 0;
        let number = if is_hot { 1 } else { random.i32(-most..=most) };
        Some(number).filter(|_| !field.is_nullable() || random.u8(..8) > 0)
    });
    match field.data_type() {
        DataType::Struct(_) | DataType::List(_) | DataType::Map(..) => {
            let nulls = numbers.map(|number| number.is_some()).collect();
            nested(field.data_type(), nulls, random)
        }
        DataType::Time64(_) => {
            Arc::new(numbers.map(|number| Some(i64::from(number?.abs()) * 863_000_001)).collect::<Int64Array>())
        }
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
