//! Iceberg's types, as its JSON has them, and the Arrow types that they are written from.

use std::{fmt, sync::Arc};

use arrow::datatypes::{self as arrow_types, DataType, Fields, TimeUnit};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub id: i32,
    pub name: String,
    pub required: bool,
    #[serde(rename = "type")]
    pub kind: Type,
    /// Such as `doc`, which a new schema must keep.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "kebab-case")]
pub enum Type {
    Struct {
        fields: Vec<Field>,
    },
    List {
        element_id: i32,
        element_required: bool,
        element: Box<Type>,
    },
    Map {
        key_id: i32,
        key: Box<Type>,
        value_id: i32,
        value_required: bool,
        value: Box<Type>,
    },
    #[serde(untagged)]
    Primitive(Primitive),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Primitive {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal(u8, i8),
    Date,
    Time,
    Timestamp,
    Timestamptz,
    String,
    Uuid,
    Fixed(i32),
    Binary,
}

impl fmt::Display for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(f, "decimal({precision}, {scale})"),
            Self::Fixed(bytes) => write!(f, "fixed[{bytes}]"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

impl From<Primitive> for String {
    fn from(primitive: Primitive) -> Self {
        primitive.to_string()
    }
}

impl TryFrom<String> for Primitive {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        use Primitive::*;
        let plain = [Boolean, Int, Long, Float, Double, Date, Time, Timestamp, Timestamptz, String, Uuid, Binary];
        let decimal = || {
            let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            Some(Decimal(precision.trim().parse().ok()?, scale.trim().parse().ok()?))
        };
        let fixed = || name.strip_prefix("fixed[")?.strip_suffix(']')?.trim().parse().ok().filter(|bytes| *bytes > 0);
        let found = plain.into_iter().find(|it| it.to_string() == name).or_else(decimal).or_else(|| fixed().map(Fixed));
        found.ok_or_else(|| format!("the type {name} is unknown"))
    }
}

impl Primitive {
    pub fn arrow_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(precision, scale),
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
            Self::String => DataType::Utf8,
            Self::Uuid => DataType::FixedSizeBinary(16),
            Self::Fixed(bytes) => DataType::FixedSizeBinary(bytes),
            Self::Binary => DataType::Binary,
        }
    }
}

impl Type {
    /// Everything in it has its field id, and the name that Parquet gives to the parts of lists and maps.
    pub fn arrow_type(&self) -> DataType {
        match self {
            Self::Primitive(primitive) => primitive.arrow_type(),
            Self::Struct { fields } => DataType::Struct(arrow_fields(fields)),
            Self::List { element_id, element_required, element } => {
                DataType::List(arrow_field("element", *element_id, *element_required, element).into())
            }
            Self::Map { key_id, key, value_id, value_required, value } => {
                let entry = vec![
                    arrow_field("key", *key_id, true, key),
                    arrow_field("value", *value_id, *value_required, value),
                ];
                DataType::Map(Arc::new(arrow_types::Field::new_struct("key_value", entry, false)), false)
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Primitive(primitive) => primitive.fmt(f),
            Self::Struct { .. } => f.write_str("struct"),
            Self::List { .. } => f.write_str("list"),
            Self::Map { .. } => f.write_str("map"),
        }
    }
}

fn arrow_field(name: &str, id: i32, required: bool, kind: &Type) -> arrow_types::Field {
    arrow_types::Field::new(name, kind.arrow_type(), !required)
        .with_metadata([(PARQUET_FIELD_ID_META_KEY, id.to_string())])
}

pub fn arrow_fields(fields: &[Field]) -> Fields {
    fields.iter().map(|field| arrow_field(&field.name, field.id, field.required, &field.kind)).collect()
}

/// The field `id` if it is a primitive outside any list or map: the index at each level of structs, and its type.
pub fn find_primitive(fields: &[Field], id: i32) -> Option<(Vec<usize>, Primitive)> {
    fields.iter().enumerate().find_map(|(index, field)| match &field.kind {
        Type::Primitive(primitive) if field.id == id => Some((vec![index], *primitive)),
        Type::Struct { fields } => {
            find_primitive(fields, id).map(|(path, found)| ([vec![index], path].concat(), found))
        }
        _ => None,
    })
}

/// The path and the id of every field of a struct, at any depth: `device.os`, `tags.element.name`.
pub fn paths(fields: &[Field]) -> Vec<(String, i32)> {
    let mut pending: Vec<_> = fields.iter().map(|field| (field.name.clone(), Some(field.id), &field.kind)).collect();
    let mut found = Vec::new();
    while let Some((path, id, kind)) = pending.pop() {
        match kind {
            Type::Struct { fields } => {
                pending.extend(fields.iter().map(|it| (format!("{path}.{}", it.name), Some(it.id), &it.kind)));
            }
            Type::List { element, .. } => pending.push((format!("{path}.element"), None, element)),
            Type::Map { value, .. } => pending.push((format!("{path}.value"), None, value)),
            Type::Primitive(_) => {}
        }
        found.extend(id.map(|id| (path, id)));
    }
    found
}
