//! Sizes as Kubernetes writes them: `512Mi`, `2Gi`, `1G`.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

const HINT: &str = "write a number and a unit, such as 512Mi, 2Gi or 1G";

/// What the API server lets through: the spellings that [`Size::from_str`] reads.
const PATTERN: &str = "^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|Ti|k|M|G|T)$";

/// In the order in which they are tried for printing.
const UNITS: [(&str, u64); 8] = [
    ("Ti", 1 << 40),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("T", 1_000_000_000_000),
    ("G", 1_000_000_000),
    ("M", 1_000_000),
    ("Ki", 1 << 10),
    ("k", 1000),
];

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(u64);

impl Size {
    pub const fn from_bytes(bytes: u64) -> Self {
        Self(bytes)
    }

    pub const fn from_mib(mebibytes: u64) -> Self {
        Self(mebibytes << 20)
    }

    pub const fn bytes(self) -> u64 {
        self.0
    }

    /// Reads a quantity in a pod, which may also be a plain number of bytes.
    pub fn of_quantity(quantity: &Value) -> Option<Self> {
        let text = quantity.as_str().map_or_else(|| quantity.to_string(), String::from);
        text.parse().ok().or_else(|| text.parse::<f64>().ok().map(|bytes| Self(bytes as u64)))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a size; {HINT}")]
pub struct NotASize(String);

impl FromStr for Size {
    type Err = NotASize;

    fn from_str(text: &str) -> Result<Self, NotASize> {
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let bytes = UNITS.iter().find_map(|(unit, bytes)| {
            let number = text.strip_suffix(unit).filter(|number| number.split('.').all(is_digits))?;
            Some((number.parse::<f64>().ok()? * *bytes as f64).round() as u64)
        });
        bytes.map(Self).ok_or_else(|| NotASize(format!("{text:?}")))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, bytes)| self.0.is_multiple_of(*bytes)) {
            Some((unit, bytes)) => write!(f, "{}{unit}", self.0 / bytes),
            None => write!(f, "{}.{:03}k", self.0 / 1000, self.0 % 1000),
        }
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            other => Err(NotASize(other.to_string())),
        }
        .map_err(D::Error::custom)
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 24,
            "x-kubernetes-validations": [
                {"rule": format!("self.matches('{PATTERN}')"), "message": format!("not a size; {HINT}")},
                {
                    "rule": format!("!self.matches('{PATTERN}') || !quantity(self).isLessThan(quantity('1Mi'))"),
                    "message": "must be at least 1Mi",
                },
            ],
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn usual_spellings_read_and_print_back() {
        for (text, bytes, printed) in [
            ("512Mi", 512 << 20, "512Mi"),
            ("2048Mi", 2 << 30, "2Gi"),
            ("1.5Gi", 3 << 29, "1536Mi"),
            ("1G", 1_000_000_000, "1G"),
            ("1.1Mi", 1_153_434, "1153.434k"),
        ] {
            let size: Size = text.parse().unwrap();
            assert_eq!((size.bytes(), size.to_string().as_str()), (bytes, printed), "{text}");
            assert_eq!(printed.parse::<Size>().unwrap(), size);
        }
    }

    #[test]
    fn a_size_needs_a_unit_of_kubernetes_but_a_quantity_in_a_pod_does_not() {
        for text in ["512", "512m", "2GB", "2 Gi", "-1Gi", "Gi", "1.Gi", "1.2.3Gi", ""] {
            assert!(text.parse::<Size>().unwrap_err().to_string().contains("such as 512Mi"), "{text}");
        }
        let quantities = [json!("1M"), json!("1e6"), json!("1000000"), json!(1_000_000)];
        assert_eq!(quantities.each_ref().map(Size::of_quantity), [Some(Size(1_000_000)); 4]);
        assert_eq!(Size::of_quantity(&Value::Null), None);
    }
}
