//! Flink's types. They say more than Arrow's: the digits of a second, and whether a timestamp is an instant.
//!
//! In a logical plan, what the Arrow type does not tell is in the field's metadata. A TIMESTAMP(3) needs none.

use std::{collections::HashMap, fmt};

use datafusion::arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use serde::{Deserialize, Serialize};
use streamjob_batch::{PRECISION, array_of, map_entry, map_of};

use crate::types::{self, UTC};

/// The metadata that holds a whole type, as JSON.
const KEY: &str = "flink_type";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Null,
    Boolean,
    /// With 8, 16, 32 or 64 bits.
    Integer(u8),
    Float,
    Double,
    Decimal(u8, u8),
    Text,
    Bytes,
    /// Text or bytes of at most, or of exactly, this length. Only the target of a cast has this type.
    Limited {
        of: Box<Type>,
        length: usize,
        is_fixed: bool,
    },
    Date,
    Time(u8),
    Timestamp(u8),
    /// TIMESTAMP_LTZ.
    Instant(u8),
    Interval,
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Row(Vec<(String, Type)>),
}

pub const INT: Type = Type::Integer(32);
pub const BIGINT: Type = Type::Integer(64);

impl Type {
    /// The type of a column or of an expression.
    pub fn of(field: &Field) -> Self {
        Self::stored(field).unwrap_or_else(|| Self::of_arrow(field.data_type(), &Self::of, 3))
    }

    /// The type of a field in a `schema`.
    pub fn declared(field: &Field) -> Self {
        let digits = field.metadata().get(PRECISION).and_then(|digits| digits.parse().ok());
        Self::stored(field).unwrap_or_else(|| Self::of_arrow(field.data_type(), &Self::declared, digits.unwrap_or(6)))
    }

    /// The names and types of the columns of a `schema`.
    pub fn of_declared(schema: &Schema) -> Vec<(String, Self)> {
        schema.fields().iter().map(|column| (column.name().clone(), Self::declared(column))).collect()
    }

    fn stored(field: &Field) -> Option<Self> {
        Self::from_json(field.metadata().get(KEY)?)
    }

    fn of_arrow(data_type: &DataType, inner: &dyn Fn(&Field) -> Self, digits: u8) -> Self {
        use DataType::*;
        match data_type {
            Null => Self::Null,
            Boolean => Self::Boolean,
            Int8 => Self::Integer(8),
            Int16 | UInt8 => Self::Integer(16),
            Int32 | UInt16 => INT,
            Int64 | UInt32 | UInt64 => BIGINT,
            Float32 => Self::Float,
            Float64 => Self::Double,
            Decimal128(precision, scale) => Self::Decimal(*precision, scale.unsigned_abs()),
            Binary | LargeBinary | BinaryView => Self::Bytes,
            Date32 | Date64 => Self::Date,
            Time32(_) | Time64(_) => Self::Time(0),
            Timestamp(_, Some(zone)) if &**zone != UTC => Self::Instant(digits),
            Timestamp(..) => Self::Timestamp(digits),
            Interval(_) | Duration(_) => Self::Interval,
            List(element) => Self::array(inner(element)),
            Struct(fields) => Self::Row(fields.iter().map(|field| (field.name().clone(), inner(field))).collect()),
            other => map_entry(other).map_or(Self::Text, |(key, value)| Self::map(inner(key), inner(value))),
        }
    }

    pub fn array(element: Self) -> Self {
        Self::Array(Box::new(element))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Box::new(key), Box::new(value))
    }

    pub fn arrow(&self) -> DataType {
        self.arrow_in(UTC)
    }

    /// With this zone for each TIMESTAMP_LTZ.
    pub fn arrow_in(&self, zone: &str) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Integer(8) => DataType::Int8,
            Self::Integer(16) => DataType::Int16,
            Self::Integer(32) => DataType::Int32,
            Self::Integer(_) => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, scale.cast_signed()),
            Self::Text => DataType::Utf8,
            Self::Bytes => DataType::Binary,
            Self::Limited { of, .. } => of.arrow(),
            Self::Date => DataType::Date32,
            Self::Time(_) => types::TIME,
            Self::Timestamp(_) => types::timestamp(),
            Self::Instant(_) => DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into())),
            Self::Interval => types::INTERVAL,
            Self::Array(element) => array_of(element.arrow_in(zone)),
            Self::Map(key, value) => map_of(key.arrow_in(zone), value.arrow_in(zone)),
            Self::Row(fields) => DataType::Struct(
                fields.iter().map(|(name, field)| Field::new(name, field.arrow_in(zone), true)).collect(),
            ),
        }
    }

    /// A field of which [`Type::of`] gives this type.
    pub fn field(&self, name: &str) -> Field {
        let field = Field::new(name, self.arrow(), true);
        if Self::of(&field) == *self { field } else { self.stored_in(field) }
    }

    /// The type of an ARRAY's elements or of a MAP's entries.
    pub fn element(&self) -> Option<Self> {
        match self {
            Self::Array(element) => Some(Self::clone(element)),
            Self::Map(key, value) => {
                Some(Self::Row(vec![("key".into(), *key.clone()), ("value".into(), *value.clone())]))
            }
            _ => None,
        }
    }

    pub fn stored_in(&self, field: Field) -> Field {
        field.with_metadata(HashMap::from([(KEY.to_owned(), self.to_json())]))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn from_json(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// The type of the values that a cast to this type gives.
    pub fn unlimited(&self) -> Self {
        match self {
            Self::Limited { of, .. } => Self::clone(of),
            Self::Array(element) => Self::array(element.unlimited()),
            Self::Map(key, value) => Self::map(key.unlimited(), value.unlimited()),
            Self::Row(fields) => Self::Row(fields.iter().map(|(name, it)| (name.clone(), it.unlimited())).collect()),
            other => other.clone(),
        }
    }

    /// The precision and scale of the DECIMAL that stands for an exact number.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Integer(8) => Some((3, 0)),
            Self::Integer(16) => Some((5, 0)),
            Self::Integer(32) => Some((10, 0)),
            Self::Integer(_) => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((precision, scale)),
            _ => None,
        }
    }

    pub fn scale(&self) -> i32 {
        self.digits().map_or(0, |(_, scale)| scale.into())
    }

    pub fn is_approximate(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_number(&self) -> bool {
        self.is_approximate() || self.digits().is_some()
    }

    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp(_) | Self::Instant(_))
    }

    pub fn is_temporal(&self) -> bool {
        self.is_timestamp() || matches!(self, Self::Date | Self::Time(_))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Row(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => write!(out, "NULL"),
            Self::Float => write!(out, "FLOAT"),
            Self::Text => write!(out, "STRING"),
            Self::Bytes => write!(out, "BYTES"),
            Self::Limited { of, length, is_fixed } => {
                let name = if **of == Self::Text { "CHAR" } else { "BINARY" };
                write!(out, "{}{name}({length})", if *is_fixed { "" } else { "VAR" })
            }
            Self::Time(digits) => write!(out, "TIME({digits})"),
            Self::Timestamp(digits) => write!(out, "TIMESTAMP({digits})"),
            Self::Instant(digits) => write!(out, "TIMESTAMP_LTZ({digits})"),
            Self::Array(element) => write!(out, "ARRAY<{element}>"),
            Self::Map(key, value) => write!(out, "MAP<{key}, {value}>"),
            Self::Row(fields) => {
                let fields: Vec<_> = fields.iter().map(|(name, field)| format!("{name} {field}")).collect();
                write!(out, "ROW<{}>", fields.join(", "))
            }
            other => out.write_str(&types::name(&other.arrow())),
        }
    }
}
