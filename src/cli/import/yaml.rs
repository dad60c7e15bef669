//! A resource as a person would write it: with its fields in their usual order, and none that is empty.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
};
use serde_json::Value;

use crate::cli::error::Error;

pub fn without_nulls(resource: &impl Serialize) -> Result<String, Error> {
    let json = serde_json::to_string(resource).map_err(Error::other)?;
    let ordered: Ordered = serde_json::from_str(&json).map_err(Error::other)?;
    serde_saphyr::to_string(&ordered).map_err(Error::other)
}

/// JSON's own `Value` sorts the fields of an object.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Ordered {
    Object(Fields),
    List(Vec<Ordered>),
    Plain(Value),
}

struct Fields(Vec<(String, Ordered)>);

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let given = self.0.iter().filter(|(_, value)| !matches!(value, Ordered::Plain(Value::Null)));
        serializer.collect_map(given.map(|(name, value)| (name, value)).collect::<Vec<_>>())
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
