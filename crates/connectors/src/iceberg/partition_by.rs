//! Reads `partitionBy`, for a table that the sink creates.

use streamjob_api::IcebergSink;
use streamjob_batch::find_name;

use super::{
    metadata::{PartitionField, PartitionSpec},
    schema::{Field, Primitive, Type},
    transform::Transform,
};

const FIRST_FIELD_ID: i32 = 1000;

pub fn partition_spec(spec: &IcebergSink, columns: &[Field]) -> Result<PartitionSpec, String> {
    let mut fields: Vec<PartitionField> = Vec::new();
    for (term, field_id) in terms(spec.partition_by.as_deref().unwrap_or_default()).iter().zip(FIRST_FIELD_ID..) {
        let (transform, path) = parse(term).ok_or_else(|| {
            format!("`{term}` is none of c, year(c), month(c), day(c), hour(c), bucket(n, c) and truncate(n, c)")
        })?;
        let (source_id, path, kind) = find(columns, path).ok_or_else(|| {
            let names = columns.iter().filter(|column| matches!(column.kind, Type::Primitive(_)));
            let names = names.map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
            format!("the rows have no plain column `{path}`; choose from {names}")
        })?;
        transform.result_type(kind).ok_or_else(|| format!("`{term}` does not apply to a {kind}"))?;
        let of_time = |it| matches!(it, Transform::Year | Transform::Month | Transform::Day | Transform::Hour);
        let mut earlier =
            fields.iter().filter(|it| it.source_id == source_id).filter_map(|it| Transform::parse(&it.transform));
        if earlier.any(|earlier| earlier == transform || of_time(earlier) && of_time(transform)) {
            return Err(format!("`{term}` partitions by `{path}` a second time; keep the finer one"));
        }
        let mut name = match transform {
            Transform::Identity => path,
            Transform::Bucket(_) => format!("{path}_bucket"),
            Transform::Truncate(_) => format!("{path}_trunc"),
            _ => format!("{path}_{transform}"),
        };
        while transform != Transform::Identity && columns.iter().any(|column| column.name == name)
            || fields.iter().any(|field| field.name == name)
        {
            name.push('_');
        }
        fields.push(PartitionField { source_id, field_id, name, transform: transform.to_string() });
    }
    Ok(PartitionSpec { spec_id: 0, fields })
}

/// YAML splits `[bucket(16, id)]` at its comma, so the pieces are joined again.
fn terms(pieces: &[String]) -> Vec<String> {
    let mut terms: Vec<String> = Vec::new();
    for piece in pieces {
        match terms.last_mut().filter(|last| last.contains('(') && !last.contains(')')) {
            Some(open) => *open = format!("{open}, {piece}"),
            None => terms.push(piece.clone()),
        }
    }
    terms
}

/// Spark's plurals and Trino's order of arguments are read too.
fn parse(term: &str) -> Option<(Transform, &str)> {
    let Some((name, arguments)) = term.split_once('(') else { return Some((Transform::Identity, term)) };
    let name = name.trim().to_lowercase();
    match arguments.trim_end().strip_suffix(')')?.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [column] => Transform::parse(name.trim_end_matches('s')).filter(|it| *it != Transform::Void).zip(Some(column)),
        [one, other] => {
            let with = |number: &str, column| Transform::parse(&format!("{name}[{number}]")).zip(Some(column));
            with(one, other).or_else(|| with(other, one))
        }
        _ => None,
    }
}

/// The id, the exact name and the type of a column, or of a field such as `device.os`.
fn find(fields: &[Field], path: &str) -> Option<(i32, String, Primitive)> {
    let named = |name| find_name(fields.iter().map(|field| field.name.as_str()), name).map(|index| &fields[index]);
    if let Some(Field { id, name, kind: Type::Primitive(kind), .. }) = named(path) {
        return Some((*id, name.clone(), *kind));
    }
    let (first, rest) = path.split_once('.')?;
    let Field { name, kind: Type::Struct { fields }, .. } = named(first)? else { return None };
    find(fields, rest).map(|(id, rest, kind)| (id, format!("{name}.{rest}"), kind))
}
