//! The Avro schema that Flink derives from a table's columns. Without a registry, messages can be read by no other.

use serde_json::{Value, json};

use crate::script::{
    remark::{Result, refuse},
    syntax::{Column, Cursor, DataType, Kind, tokenize},
};

const MAX_DEPTH: usize = 24;

/// Each column comes with its name in the record, its type, and whether it may be null.
pub fn of_columns(columns: &[(&Column, &str, &DataType, bool)], has_legacy_timestamps: bool) -> Result<String> {
    let mut fields = Vec::new();
    for (column, name, data_type, is_nullable) in columns {
        let tokens = tokenize(&data_type.text, column.line)?;
        let reader = &mut Reader { cursor: Cursor::new(&tokens, column.line), has_legacy_timestamps };
        fields.push(field(name, reader.bare(&format!("record_{name}"), 0)?, *is_nullable));
    }
    let namespace = "org.apache.flink.avro.generated";
    Ok(json!({"type": "record", "name": "record", "namespace": namespace, "fields": fields}).to_string())
}

fn field(name: &str, schema: Value, is_nullable: bool) -> Value {
    match is_nullable {
        true => json!({"name": name, "type": ["null", schema], "default": null}),
        false => json!({"name": name, "type": schema}),
    }
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    has_legacy_timestamps: bool,
}

impl Reader<'_> {
    /// A type, and whether it may be null. A record in it is called `name`.
    fn nested(&mut self, name: &str, depth: usize) -> Result<(Value, bool)> {
        let schema = self.bare(name, depth + 1)?;
        Ok((schema, self.cursor.eat("NULL") || !self.cursor.eat("NOT NULL")))
    }

    fn element(&mut self, name: &str, depth: usize) -> Result<Value> {
        let (schema, is_nullable) = self.nested(name, depth)?;
        self.cursor.expect(">")?;
        Ok(if is_nullable { json!(["null", schema]) } else { schema })
    }

    fn bare(&mut self, name: &str, depth: usize) -> Result<Value> {
        let (line, root) = (self.cursor.line(), self.cursor.identifier()?.to_ascii_uppercase());
        let mut schema = match root.as_str() {
            _ if depth > MAX_DEPTH => return refuse(line, format!("the type is nested more than {MAX_DEPTH} deep")),
            "ARRAY" if self.cursor.eat("<") => json!({"type": "array", "items": self.element(name, depth)?}),
            "MAP" if self.cursor.eat("<") => {
                if self.nested(name, depth)?.0 != "string" || !self.cursor.eat(",") {
                    return refuse(line, "the keys of a MAP in Avro must be STRING");
                }
                json!({"type": "map", "values": self.element(name, depth)?})
            }
            "ROW" => self.row(name, depth)?,
            _ => self.scalar(&root, line)?,
        };
        while self.cursor.eat("ARRAY") {
            schema = json!({"type": "array", "items": ["null", schema]});
        }
        Ok(schema)
    }

    fn row(&mut self, name: &str, depth: usize) -> Result<Value> {
        let (end, mut fields) = (if self.cursor.take(1).iter().any(|it| it.is("<")) { ">" } else { ")" }, Vec::new());
        while fields.is_empty() || self.cursor.eat(",") {
            let own = self.cursor.identifier()?;
            let (schema, is_nullable) = self.nested(&format!("{name}_{own}"), depth)?;
            fields.push(field(&own, schema, is_nullable));
        }
        self.cursor.expect(end).map(|()| json!({"type": "record", "name": name, "fields": fields}))
    }

    fn scalar(&mut self, root: &str, line: usize) -> Result<Value> {
        let cursor = &mut self.cursor;
        let number = |cursor: &mut Cursor| match cursor.take_kind(Kind::Word).map(|word| word.text.parse::<u32>()) {
            Some(Ok(number)) => Ok(number),
            _ => cursor.expected("a number"),
        };
        let sizes = if cursor.sees("(") { cursor.list(number)? } else { Vec::new() };
        let is_instant = cursor.eat("WITH LOCAL TIME ZONE") || root == "TIMESTAMP_LTZ";
        let _ = cursor.eat("WITHOUT TIME ZONE") || cursor.eat("PRECISION");
        let logical = |plain: &str, meaning: &str| json!({"type": plain, "logicalType": meaning});
        Ok(match root {
            "STRING" | "VARCHAR" | "CHAR" => json!("string"),
            "BYTES" | "VARBINARY" | "BINARY" => json!("bytes"),
            "TINYINT" | "SMALLINT" | "INT" | "INTEGER" => json!("int"),
            "BIGINT" => json!("long"),
            "BOOLEAN" | "FLOAT" | "DOUBLE" => json!(root.to_ascii_lowercase()),
            "DECIMAL" | "DEC" | "NUMERIC" => {
                let (precision, scale) = (sizes.first().unwrap_or(&10), sizes.get(1).unwrap_or(&0));
                json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
            }
            "DATE" => logical("int", "date"),
            "TIME" => logical("int", "time-millis"),
            "TIMESTAMP" | "TIMESTAMP_LTZ" => {
                let local = if is_instant || self.has_legacy_timestamps { "" } else { "local-" };
                let unit = if sizes.first().is_some_and(|digits| *digits <= 3) { "millis" } else { "micros" };
                logical("long", &format!("{local}timestamp-{unit}"))
            }
            _ => return refuse(line, format!("the type {root} cannot be written in Avro")),
        })
    }
}
