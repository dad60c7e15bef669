//! The Parquet schema of a table's files.

use arrow::datatypes::Schema;
use parquet::{
    arrow::ArrowSchemaConverter,
    basic::{LogicalType, Type as Physical},
    errors::Result,
    schema::types::{self, SchemaDescriptor, TypePtr},
};

use super::schema::{Field, Primitive, Type};

/// `schema` is that of `fields` in Arrow, where a uuid is 16 bytes like any others. Unless the file marks it as a uuid,
/// Iceberg's Java library reads it as bytes.
pub fn parquet_schema(schema: &Schema, fields: &[Field]) -> Result<SchemaDescriptor> {
    let mut uuids = Vec::new();
    fields.iter().for_each(|field| find_uuids(field.id, &field.kind, &mut uuids));
    let root = ArrowSchemaConverter::new().convert(schema)?.root_schema_ptr();
    mark_uuids(&root, &uuids).map(SchemaDescriptor::new)
}

fn find_uuids(id: i32, kind: &Type, ids: &mut Vec<i32>) {
    match kind {
        Type::Primitive(primitive) => ids.extend((*primitive == Primitive::Uuid).then_some(id)),
        Type::Struct { fields } => fields.iter().for_each(|field| find_uuids(field.id, &field.kind, ids)),
        Type::List { element_id, element, .. } => find_uuids(*element_id, element, ids),
        Type::Map { key_id, key, value_id, value, .. } => {
            find_uuids(*key_id, key, ids);
            find_uuids(*value_id, value, ids);
        }
    }
}

fn mark_uuids(kind: &TypePtr, ids: &[i32]) -> Result<TypePtr> {
    let info = kind.get_basic_info();
    let marked = match &**kind {
        types::Type::GroupType { fields, .. } => types::Type::GroupType {
            basic_info: info.clone(),
            fields: fields.iter().map(|field| mark_uuids(field, ids)).collect::<Result<_>>()?,
        },
        _ if ids.contains(&info.id()) => {
            types::Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_length(16)
                .with_logical_type(Some(LogicalType::Uuid))
                .with_repetition(info.repetition())
                .with_id(Some(info.id()))
                .build()?
        }
        _ => return Ok(kind.clone()),
    };
    Ok(marked.into())
}
