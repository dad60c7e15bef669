//! Matches a result's columns to a table's by name, and adds those that the table lacks.

use arrow::datatypes::{DataType, Fields};
use streamjob_batch::{find_name, map_entry};

use super::schema::{Field, Primitive, Type};

/// The index of the column among `result` that fills `field`, which is one of `table`.
pub fn source_of(field: &Field, table: &[Field], result: &Fields) -> Option<usize> {
    let found = find_name(result.iter().map(|column| column.name().as_str()), &field.name)?;
    let name = result[found].name();
    (*name == field.name || table.iter().all(|other| other.name != *name)).then_some(found)
}

/// Makes a table's fields fit a result.
pub struct Evolution {
    /// The highest field id that is taken.
    pub last_id: i32,
    /// The paths of the new fields.
    pub added: Vec<String>,
}

impl Evolution {
    pub fn after(last_id: i32) -> Self {
        Self { last_id, added: Vec::new() }
    }

    /// `prefix` is the path of the struct that has the fields, with a dot. An error names the column that cannot fit.
    pub fn fit(&mut self, table: &mut Vec<Field>, result: &Fields, prefix: &str) -> Result<(), String> {
        let sources: Vec<_> = table.iter().map(|field| source_of(field, table, result)).collect();
        for (field, source) in table.iter_mut().zip(&sources) {
            let path = format!("{prefix}{}", field.name);
            match source {
                Some(source) => self.fit_type(&mut field.kind, result[*source].data_type(), &path)?,
                None if field.required => return Err(format!("its column `{path}` is required; select it")),
                None => {}
            }
        }
        for (_, column) in result.iter().enumerate().filter(|(index, _)| !sources.contains(&Some(*index))) {
            let path = format!("{prefix}{}", column.name());
            table.push(
                self.new_field(column.name(), column.data_type()).map_err(|it| format!("column `{path}`: {it}"))?,
            );
            self.added.push(path);
        }
        Ok(())
    }

    fn fit_type(&mut self, table: &mut Type, result: &DataType, path: &str) -> Result<(), String> {
        match (table, result, map_entry(result)) {
            (Type::Struct { fields }, DataType::Struct(given), _) => self.fit(fields, given, &format!("{path}.")),
            (Type::List { element, .. }, DataType::List(given), _) => {
                self.fit_type(element, given.data_type(), &format!("{path}.element"))
            }
            (Type::Map { key, value, .. }, _, Some((given_key, given_value))) => {
                self.fit_type(key, given_key.data_type(), &format!("{path}.key"))?;
                self.fit_type(value, given_value.data_type(), &format!("{path}.value"))
            }
            (Type::Primitive(primitive), ..) if can_hold(*primitive, result) => Ok(()),
            (table, ..) => {
                let given = Self::after(0).new_type(result).map_or_else(|_| result.to_string(), |it| it.to_string());
                Err(format!("its column `{path}` is a {table}, and the result has a {given}; cast that in SQL"))
            }
        }
    }

    fn next_id(&mut self) -> i32 {
        self.last_id += 1;
        self.last_id
    }

    fn new_field(&mut self, name: &str, data_type: &DataType) -> Result<Field, String> {
        let id = self.next_id();
        Ok(Field { id, name: name.into(), required: false, kind: self.new_type(data_type)?, other: Default::default() })
    }

    fn new_type(&mut self, data_type: &DataType) -> Result<Type, String> {
        Ok(match (data_type, map_entry(data_type)) {
            (DataType::Struct(fields), _) => {
                let fields = fields.iter().map(|field| self.new_field(field.name(), field.data_type()));
                Type::Struct { fields: fields.collect::<Result<_, _>>()? }
            }
            (DataType::List(element), _) => Type::List {
                element_id: self.next_id(),
                element_required: false,
                element: self.new_type(element.data_type())?.into(),
            },
            (_, Some((key, value))) => Type::Map {
                key_id: self.next_id(),
                value_id: self.next_id(),
                value_required: false,
                key: self.new_type(key.data_type())?.into(),
                value: self.new_type(value.data_type())?.into(),
            },
            _ => Type::Primitive(primitive(data_type).ok_or(format!("Iceberg has no {data_type}; cast it in SQL"))?),
        })
    }
}

fn primitive(data_type: &DataType) -> Option<Primitive> {
    use DataType::*;
    Some(match data_type {
        Boolean => Primitive::Boolean,
        Int8 | Int16 | Int32 | UInt8 | UInt16 => Primitive::Int,
        Int64 | UInt32 => Primitive::Long,
        UInt64 => Primitive::Decimal(20, 0),
        Float32 => Primitive::Float,
        Float64 => Primitive::Double,
        Decimal128(precision, scale @ 0..) => Primitive::Decimal(*precision, *scale),
        Date32 => Primitive::Date,
        Time64(_) => Primitive::Time,
        Timestamp(..) => Primitive::Timestamptz,
        Utf8 => Primitive::String,
        Binary => Primitive::Binary,
        _ => return None,
    })
}

/// Whether a value keeps its meaning in the column. One that is too large for it is a bad record.
fn can_hold(column: Primitive, result: &DataType) -> bool {
    use Primitive::*;
    match (primitive(result), column) {
        (_, Int | Long | Decimal(..)) if result.is_integer() => true,
        (Some(Decimal(_, given)), Decimal(_, scale)) => given <= scale,
        (Some(Float), Double) | (Some(Timestamptz), Timestamp) | (Some(String), Uuid) | (Some(Binary), Fixed(_)) => {
            true
        }
        (given, _) => given == Some(column),
    }
}
