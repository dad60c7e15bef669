//! Reads YAML so that a value keeps the text that was typed. The column's type then decides what it means: `01234`,
//! `1.10` and `NO` stay as they are in a TEXT column, and a DECIMAL loses no digit.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// YAML tells text only to a reader that asks for it. So the first pass finds where the scalars are.
pub fn read(text: &str) -> Result<Value, serde_saphyr::Error> {
    let options = || serde_saphyr::options! { with_snippet: false };
    let shape: Value = serde_saphyr::from_str_with_options(text, options())?;
    serde_saphyr::with_deserializer_from_str_with_options(text, options(), |yaml| AsTyped(&shape).deserialize(yaml))
}

struct AsTyped<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for AsTyped<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Object(_) => yaml.deserialize_map(self),
            Value::Array(_) => yaml.deserialize_seq(self),
            Value::Null | Value::String(_) => IgnoredAny::deserialize(yaml).map(|_| self.0.clone()),
            Value::Bool(_) | Value::Number(_) => {
                let (typed, as_json) = (String::deserialize(yaml)?, self.0.to_string());
                Ok(if typed == as_json { self.0.clone() } else { typed.into() })
            }
        }
    }
}

impl<'de> Visitor<'de> for AsTyped<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a mapping")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(AsTyped(&self.0[items.len()]))? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = mapping.next_key::<String>()? {
            let shape = self.0.get(&key).ok_or_else(|| A::Error::custom(format!("put the key {key} in quotes")))?;
            members.insert(key, mapping.next_value_seed(AsTyped(shape))?);
        }
        Ok(members.into())
    }
}
