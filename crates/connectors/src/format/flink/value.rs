//! One value of a column, and the text that Flink's JSON and CSV both have for it.

use std::{fmt::LowerExp, ops::Range};

use arrow::{
    array::{Array, ArrayRef, AsArray, MapArray, StructArray},
    datatypes::{
        DataType, Decimal128Type, Float32Type, Float64Type, Time64MicrosecondType, TimeUnit, TimestampMicrosecondType,
    },
    util::display::array_value_to_string,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::jiff::civil::{self, DateTime};
use streamjob_api::{Failure, FlinkFormat};
use streamjob_worker::crashed;

pub enum Cell<'a> {
    Null,
    Text(&'a str),
    Bytes(&'a [u8]),
    /// A whole number, a BOOLEAN or a finite float.
    Plain(String),
    /// A date, or a float that JSON has no number for.
    Word(String),
    /// Its digits, and how many of them follow the point.
    Decimal(i128, i8),
    /// Microseconds since midnight.
    Time(i64),
    /// With whether it is a TIMESTAMP_LTZ, whose time is then in UTC.
    Timestamp(DateTime, bool),
    Array(&'a ArrayRef, Range<usize>),
    Map(&'a MapArray, Range<usize>),
    Row(&'a StructArray),
}

impl<'a> Cell<'a> {
    pub fn of(column: &'a dyn Array, row: usize) -> Result<Self, Failure> {
        let span = |ends: &[i32]| ends[row] as usize..ends[row + 1] as usize;
        Ok(match column.data_type() {
            _ if column.is_null(row) => Self::Null,
            DataType::Utf8 => Self::Text(column.as_string::<i32>().value(row)),
            DataType::Utf8View => Self::Text(column.as_string_view().value(row)),
            DataType::Binary => Self::Bytes(column.as_binary::<i32>().value(row)),
            DataType::Float32 => float(column.as_primitive::<Float32Type>().value(row)),
            DataType::Float64 => float(column.as_primitive::<Float64Type>().value(row)),
            DataType::Decimal128(_, scale) => Self::Decimal(column.as_primitive::<Decimal128Type>().value(row), *scale),
            DataType::Time64(TimeUnit::Microsecond) => {
                Self::Time(column.as_primitive::<Time64MicrosecondType>().value(row))
            }
            DataType::Timestamp(TimeUnit::Microsecond, zone) => {
                let micros = column.as_primitive::<TimestampMicrosecondType>().value(row);
                let since = k8s_openapi::jiff::SignedDuration::from_micros(micros);
                let time = civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since).map_err(crashed)?;
                Self::Timestamp(time, zone.as_deref() != Some("UTC"))
            }
            DataType::List(_) => Self::Array(column.as_list::<i32>().values(), span(column.as_list().value_offsets())),
            DataType::Map(..) => Self::Map(column.as_map(), span(column.as_map().value_offsets())),
            DataType::Struct(_) => Self::Row(column.as_struct()),
            other => {
                let text = array_value_to_string(column, row).map_err(crashed)?;
                if other.is_integer() || *other == DataType::Boolean { Self::Plain(text) } else { Self::Word(text) }
            }
        })
    }

    /// Of a value that is neither null nor nested.
    pub fn text(self, options: &FlinkFormat) -> String {
        let clock = |seconds: i64, micros: i64| {
            let fraction = format!(".{micros:06}");
            let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
            format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        };
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
            Self::Plain(text) | Self::Word(text) => text,
            Self::Decimal(digits, scale) if options.plain_decimals == Some(true) => plain_decimal(digits, scale.into()),
            Self::Decimal(0, _) => "0".into(),
            Self::Decimal(mut digits, mut scale) => {
                while digits % 10 == 0 {
                    (digits, scale) = (digits / 10, scale - 1);
                }
                java_decimal(digits, scale.into())
            }
            Self::Time(micros) => clock(micros / 1_000_000, micros % 1_000_000),
            Self::Timestamp(time, is_instant) => {
                let since_midnight = time.time().duration_since(civil::Time::MIN);
                let clock = clock(since_midnight.as_secs(), since_midnight.subsec_micros().into());
                let between = if options.iso_timestamps == Some(true) { 'T' } else { ' ' };
                format!("{}{between}{clock}{}", time.date(), if is_instant { "Z" } else { "" })
            }
            Self::Null | Self::Array(..) | Self::Map(..) | Self::Row(_) => String::new(),
        }
    }
}

/// As Java's `Double.toString` and `Float.toString`.
fn float<'a>(value: impl Into<f64> + LowerExp + std::fmt::Debug + Copy) -> Cell<'a> {
    match value.into() {
        f64::INFINITY => Cell::Word("Infinity".into()),
        f64::NEG_INFINITY => Cell::Word("-Infinity".into()),
        wide if wide.is_nan() => Cell::Word("NaN".into()),
        wide if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) => Cell::Plain(format!("{value:?}")),
        _ => {
            let text = format!("{value:e}");
            Cell::Plain(text.replace('e', if text.contains('.') { "E" } else { ".0E" }))
        }
    }
}

fn plain_decimal(digits: i128, scale: i32) -> String {
    let (sign, scale) = (if digits < 0 { "-" } else { "" }, scale.max(0) as usize);
    let text = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = text.split_at(text.len() - scale);
    format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
}

/// As Java's `BigDecimal.toString`.
pub fn java_decimal(digits: i128, scale: i32) -> String {
    let places = digits.unsigned_abs().to_string().len() as i32 - 1;
    match places - scale {
        exponent if scale < 0 || exponent < -6 => format!("{}E{exponent:+}", plain_decimal(digits, places)),
        _ => plain_decimal(digits, scale),
    }
}
