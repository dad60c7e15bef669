//! A short list as people write it: `[a, b]`, `a, b` or just `a`.

use std::{borrow::Cow, ops::Deref};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

/// One or more names, none of them empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Names(pub Vec<String>);

impl Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names: Vec<String> = match Value::deserialize(deserializer)? {
            Value::String(text) => text.split(',').map(|name| name.trim().to_owned()).collect(),
            list => serde_json::from_value(list).unwrap_or_default(),
        };
        if names.is_empty() || names.iter().any(String::is_empty) {
            return Err(D::Error::custom("must be a name, or a list of names such as [a, b]"));
        }
        Ok(Self(names))
    }
}

impl JsonSchema for Names {
    fn schema_name() -> Cow<'static, str> {
        "Names".into()
    }

    fn inline_schema() -> bool {
        true
    }

    // A structural schema has no way to say "a string or a list".
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}
