//! Gives a result's rows the columns, the types and the field ids of a table that fits them.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayRef, AsArray, FixedSizeBinaryArray, ListArray, MapArray, RecordBatch, StructArray, new_null_array,
    },
    buffer::{NullBuffer, OffsetBuffer},
    compute::{CastOptions, cast_with_options},
    datatypes::DataType,
};
use streamjob_api::{Failure, Reason};
use streamjob_batch::quoted;
use streamjob_worker::crashed;

use super::{
    columns::source_of,
    schema::{Field, Primitive, Type, arrow_fields},
};
use crate::format::text;

/// If the table cannot hold one of the rows, the reason is `BadRecord`.
pub fn convert(rows: &RecordBatch, fields: &[Field]) -> Result<RecordBatch, Failure> {
    Ok(to_struct(&rows.clone().into(), fields, "")?.into())
}

fn to_struct(given: &StructArray, fields: &[Field], prefix: &str) -> Result<StructArray, Failure> {
    let columns = fields.iter().map(|field| {
        let Some(source) = source_of(field, fields, given.fields()) else {
            return Ok(new_null_array(&field.kind.arrow_type(), given.len()));
        };
        let (column, path) = (given.column(source), format!("{prefix}{}", field.name));
        require_values(field.required, column, given.nulls(), &path)?;
        to_type(column, &field.kind, &path)
    });
    let columns = columns.collect::<Result<_, _>>()?;
    StructArray::try_new_with_length(arrow_fields(fields), columns, given.nulls().cloned(), given.len())
        .map_err(crashed)
}

fn to_type(given: &ArrayRef, kind: &Type, path: &str) -> Result<ArrayRef, Failure> {
    // Only the elements of these rows, so that the row at fault can be found by slicing.
    let inner = |values: &ArrayRef, offsets: &OffsetBuffer<i32>, kind, required, name| {
        let (start, end, path) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize, format!("{path}.{name}"));
        let values = values.slice(start, end - start);
        require_values(required, &values, None, &path).and_then(|()| to_type(&values, kind, &path))
    };
    let rebased = |offsets: &OffsetBuffer<i32>| OffsetBuffer::from_lengths(offsets.lengths());
    Ok(match (kind, &kind.arrow_type()) {
        (Type::Primitive(primitive), _) => to_primitive(given, *primitive).map_err(|problem| refuse(path, &problem))?,
        (Type::Struct { fields }, _) => Arc::new(to_struct(given.as_struct(), fields, &format!("{path}."))?),
        (Type::List { element, element_required, .. }, DataType::List(field)) => {
            let list = given.as_list::<i32>();
            let values = inner(list.values(), list.offsets(), element, *element_required, "element")?;
            Arc::new(
                ListArray::try_new(field.clone(), rebased(list.offsets()), values, list.nulls().cloned())
                    .map_err(crashed)?,
            )
        }
        (Type::Map { key, value, value_required, .. }, DataType::Map(field, _))
            if let DataType::Struct(entry) = field.data_type() =>
        {
            let map = given.as_map();
            let keys = inner(map.keys(), map.offsets(), key, true, "key")?;
            let values = inner(map.values(), map.offsets(), value, *value_required, "value")?;
            let entries = StructArray::try_new(entry.clone(), vec![keys, values], None).map_err(crashed)?;
            let map = MapArray::try_new(field.clone(), rebased(map.offsets()), entries, map.nulls().cloned(), false);
            Arc::new(map.map_err(crashed)?)
        }
        (_, other) => return Err(crashed(format!("a {kind} cannot be written from {other}"))),
    })
}

fn to_primitive(given: &ArrayRef, primitive: Primitive) -> Result<ArrayRef, String> {
    if primitive == Primitive::Uuid {
        let uuids = given.as_string::<i32>().iter().map(|text| text.map(uuid).transpose());
        let uuids = uuids.collect::<Result<Vec<_>, _>>()?.into_iter();
        return Ok(Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(uuids, 16).map_err(|it| it.to_string())?,
        ));
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(given, &primitive.arrow_type(), &strict)
        .map_err(|_| format!("the value does not fit the table's {primitive}"))
}

fn uuid(text: &str) -> Result<[u8; 16], String> {
    text::uuid(text).ok_or_else(|| format!("{} is not a uuid", quoted(text)))
}

/// A required field may be null where the struct around it is.
fn require_values(required: bool, column: &ArrayRef, around: Option<&NullBuffer>, path: &str) -> Result<(), Failure> {
    let nulls = column.nulls().filter(|nulls| required && nulls.null_count() > 0);
    match nulls.is_none_or(|nulls| around.is_some_and(|around| around.contains(nulls))) {
        true => Ok(()),
        false => Err(refuse(path, "it is null, and the table requires a value")),
    }
}

fn refuse(path: &str, problem: &str) -> Failure {
    Failure::new(Reason::BadRecord, format!("column `{path}`: {problem}"))
}
