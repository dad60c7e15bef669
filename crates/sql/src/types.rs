//! The Arrow types that columns have, and their names in SQL.

use std::ops::RangeInclusive;

use datafusion::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};

pub const UTC: &str = "UTC";
pub const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
/// In microseconds.
pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// 0000-01-01 to 9999-12-31, in days since 1970.
pub const DATE_RANGE: RangeInclusive<i64> = -719_528..=2_932_896;
/// The precision of the widest DECIMAL column.
pub(crate) const MAX_DIGITS: i16 = 38;
/// The precision of a 256-bit decimal. Only intermediate values have that type, never state or output.
pub(crate) const MAX_WIDE_DIGITS: i16 = 76;

pub fn timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))
}

pub(crate) fn is_timestamp(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(..))
}

pub(crate) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_) | DataType::Duration(_))
}

/// The type that a value of `data_type` has in a step's result. `None` if a result cannot hold it.
pub(crate) fn output_type(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 | Utf8View | Null => Some(Utf8),
        Binary | LargeBinary | BinaryView => Some(Binary),
        Timestamp(..) => Some(timestamp()),
        Date32 | Date64 => Some(Date32),
        Boolean | Float32 | Float64 | Decimal128(..) => Some(data_type.clone()),
        Dictionary(_, values) => output_type(values),
        _ => data_type.is_integer().then(|| data_type.clone()),
    }
}

/// The type that a value of `data_type` has in state. `None` if state cannot hold it.
pub fn state_type(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Duration(_) => Some(DataType::Duration(TimeUnit::Microsecond)),
        other => output_type(other),
    }
}

/// The type in state whose [`name`] ends `text`, and what stands before that name and its space.
pub(crate) fn split_name(text: &str) -> Option<(&str, DataType)> {
    use DataType::*;
    if let Some(open) = text.strip_suffix(')') {
        let (before, digits) = open.rsplit_once(" DECIMAL(")?;
        let (precision, scale) = digits.split_once(", ")?;
        return Some((before, Decimal128(precision.parse().ok()?, scale.parse().ok()?)));
    }
    let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    let others = [Utf8, Binary, Boolean, Float32, Float64, Date32, timestamp(), Duration(TimeUnit::Microsecond)];
    let mut types = integers.into_iter().chain(others);
    types.find_map(|data_type| Some((text.strip_suffix(&name(&data_type))?.strip_suffix(' ')?, data_type)))
}

/// A type's name in SQL. Fingerprints hold it, so it never changes.
pub fn name(data_type: &DataType) -> String {
    use DataType::*;
    match data_type {
        Utf8 => "TEXT".into(),
        Binary => "BYTEA".into(),
        Boolean => "BOOLEAN".into(),
        Int8 => "TINYINT".into(),
        Int16 => "SMALLINT".into(),
        Int32 => "INT".into(),
        Int64 => "BIGINT".into(),
        UInt8 => "TINYINT UNSIGNED".into(),
        UInt16 => "SMALLINT UNSIGNED".into(),
        UInt32 => "INT UNSIGNED".into(),
        UInt64 => "BIGINT UNSIGNED".into(),
        Float32 => "REAL".into(),
        Float64 => "DOUBLE".into(),
        Decimal128(precision, scale) => format!("DECIMAL({precision}, {scale})"),
        Date32 => "DATE".into(),
        Timestamp(..) => "TIMESTAMP".into(),
        Duration(_) | Interval(_) => "INTERVAL".into(),
        other => other.to_string(),
    }
}
