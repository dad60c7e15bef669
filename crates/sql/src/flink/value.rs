//! One value of any type, and how columns are read and built of values. Flink's functions work row by row.

use std::{borrow::Cow, cmp::Ordering, sync::Arc};

use datafusion::{
    arrow::{
        array::{
            Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
            IntervalMonthDayNanoArray, ListArray, MapArray, NullArray, StringArray, StructArray,
        },
        buffer::{NullBuffer, OffsetBuffer},
        datatypes::{DataType, IntervalMonthDayNano, *},
    },
    common::{Result, exec_err, internal_err},
};
use streamjob_batch::cast;

/// Its type tells what it means. A DATE is in days, and a TIME or TIMESTAMP in microseconds.
#[derive(Clone, Debug, Default, PartialEq, PartialOrd)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    /// Without its decimal point.
    Decimal(i128),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// Months and microseconds.
    Interval(i64, i64),
    /// The elements of an ARRAY, the fields of a ROW, or the entries of a MAP, each a list of key and value.
    List(Vec<Value<'a>>),
}

macro_rules! from {
    ($($type:ty => $variant:ident),*) => {
        $(impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        })*
    };
}

from!(bool => Bool, i64 => Int, f64 => Double, i128 => Decimal, &'a str => Text, String => Text, Vec<u8> => Bytes);
from!(Vec<Value<'a>> => List);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}

/// The planner has checked the types, so these need not fail. A null is zero or empty.
impl<'a> Value<'a> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub fn int(&self) -> i64 {
        if let Self::Int(number) = self { *number } else { 0 }
    }

    pub fn double(&self) -> f64 {
        if let Self::Double(number) = self { *number } else { 0.0 }
    }

    /// An integer, or a DECIMAL without its point.
    pub fn exact(&self) -> i128 {
        if let Self::Decimal(number) = self { *number } else { self.int().into() }
    }

    pub fn interval(&self) -> (i64, i64) {
        if let Self::Interval(months, micros) = self { (*months, *micros) } else { (0, 0) }
    }

    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    /// Of bytes, or of text in UTF-8.
    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { self.text().as_bytes() }
    }

    pub fn list(&self) -> &[Value<'a>] {
        if let Self::List(values) = self { values } else { &[] }
    }

    /// Java's `compareTo`, in which NaN is the greatest number. A null is the least value.
    pub fn compare(&self, other: &Self) -> Ordering {
        let unsigned = |number: f64| if number.is_nan() { f64::NAN } else { number };
        match (self, other) {
            (Self::Double(left), Self::Double(right)) => unsigned(*left).total_cmp(&unsigned(*right)),
            (Self::List(left), Self::List(right)) => {
                let mut orders = left.iter().zip(right).map(|(left, right)| left.compare(right));
                orders.find(|order| order.is_ne()).unwrap_or(left.len().cmp(&right.len()))
            }
            _ => self.partial_cmp(other).unwrap_or(Ordering::Equal),
        }
    }
}

pub fn read(array: &dyn Array, row: usize) -> Value<'_> {
    use DataType::*;
    fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
        array.as_primitive::<T>().value(row)
    }
    let range = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        Utf8 => array.as_string::<i32>().value(row).into(),
        Int64 => at::<Int64Type>(array, row).into(),
        Int32 => Value::Int(at::<Int32Type>(array, row).into()),
        Int16 => Value::Int(at::<Int16Type>(array, row).into()),
        Int8 => Value::Int(at::<Int8Type>(array, row).into()),
        Date32 => Value::Int(at::<Date32Type>(array, row).into()),
        Time64(_) => at::<Time64MicrosecondType>(array, row).into(),
        Timestamp(..) => at::<TimestampMicrosecondType>(array, row).into(),
        Float64 => at::<Float64Type>(array, row).into(),
        Float32 => Value::Double(at::<Float32Type>(array, row).into()),
        Decimal128(..) => at::<Decimal128Type>(array, row).into(),
        Boolean => array.as_boolean().value(row).into(),
        Binary => Value::Bytes(array.as_binary::<i32>().value(row).into()),
        Interval(_) => {
            let IntervalMonthDayNano { months, days, nanoseconds } = at::<IntervalMonthDayNanoType>(array, row);
            Value::Interval(months.into(), i64::from(days).wrapping_mul(DAY).wrapping_add(nanoseconds / 1000))
        }
        List(_) => {
            let lists = array.as_list::<i32>();
            Value::List(range(lists.offsets()).map(|at| read(lists.values(), at)).collect())
        }
        Map(..) => Value::List(range(array.as_map().offsets()).map(|at| read(array.as_map().entries(), at)).collect()),
        Struct(_) => Value::List(array.as_struct().columns().iter().map(|field| read(field, row)).collect()),
        _ => Value::Null,
    }
}

const DAY: i64 = crate::types::MICROS_PER_DAY;

/// An integer that is too large for its type wraps around, as in Java.
pub fn build(mut values: Vec<Value>, data_type: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let present = || values.iter().map(|value| Some(value).filter(|value| !value.is_null()));
    let ints = || present().map(|it| it.map(Value::int)).collect::<Int64Array>();
    let nulls = || Some(present().map(|value| value.is_some()).collect::<NullBuffer>());
    Ok(match data_type {
        Null => Arc::new(NullArray::new(values.len())),
        Boolean => Arc::new(present().map(|it| it.map(Value::is_true)).collect::<BooleanArray>()),
        Int8 => Arc::new(ints().unary::<_, Int8Type>(|number| number as i8)),
        Int16 => Arc::new(ints().unary::<_, Int16Type>(|number| number as i16)),
        Int32 => Arc::new(ints().unary::<_, Int32Type>(|number| number as i32)),
        Date32 => Arc::new(ints().unary::<_, Date32Type>(|number| number as i32)),
        Int64 | Time64(_) | Timestamp(..) => cast(&ints(), data_type)?,
        Float32 | Float64 => cast(&present().map(|it| it.map(Value::double)).collect::<Float64Array>(), data_type)?,
        Decimal128(..) => {
            let decimals: Decimal128Array = present().map(|it| it.map(Value::exact)).collect();
            Arc::new(decimals.with_data_type(data_type.clone()))
        }
        Utf8 | Binary if values.iter().map(|value| value.bytes().len()).sum::<usize>() > i32::MAX as usize => {
            return exec_err!("the values of a column are longer than 2 GiB");
        }
        Utf8 => Arc::new(present().map(|it| it.map(Value::text)).collect::<StringArray>()),
        Binary => Arc::new(present().map(|it| it.map(Value::bytes)).collect::<BinaryArray>()),
        Interval(_) => {
            let split =
                |(months, micros)| IntervalMonthDayNano::new(months as i32, (micros / DAY) as i32, micros % DAY * 1000);
            Arc::new(present().map(|it| it.map(Value::interval).map(split)).collect::<IntervalMonthDayNanoArray>())
        }
        Struct(fields) => {
            let nulls = nulls();
            let columns = fields.iter().enumerate().map(|(at, field)| {
                let take = |row| take_list(row).get_mut(at).map(std::mem::take).unwrap_or_default();
                build(values.iter_mut().map(take).collect(), field.data_type())
            });
            Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, nulls)?)
        }
        List(element) | Map(element, _) => {
            let (nulls, offsets) = (nulls(), OffsetBuffer::from_lengths(values.iter().map(|value| value.list().len())));
            let elements: Vec<_> = values.iter_mut().flat_map(take_list).map(std::mem::take).collect();
            if data_type.is_list() {
                Arc::new(ListArray::try_new(element.clone(), offsets, build(elements, element.data_type())?, nulls)?)
            } else if elements.iter().any(|entry| entry.list().first().is_none_or(Value::is_null)) {
                return exec_err!("a key of a MAP is null");
            } else {
                let entries = build(elements, element.data_type())?.as_struct().clone();
                Arc::new(MapArray::try_new(element.clone(), offsets, entries, nulls, false)?)
            }
        }
        other => return internal_err!("{other} is not a type of Flink"),
    })
}

fn take_list<'v, 'a>(value: &'v mut Value<'a>) -> &'v mut [Value<'a>] {
    if let Value::List(values) = value { values } else { &mut [] }
}
