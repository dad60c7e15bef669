//! What is wrong with a manifest.

/// A field that cannot be accepted. `problem` says why, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Invalid {
    /// The path from the manifest's root, such as `spec.pipeline.steps[0].sql`.
    pub field: String,
    pub problem: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }
}

/// Refuses `field` unless the rule `holds`.
pub fn require(holds: bool, field: impl Into<String>, problem: impl Into<String>) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(field, problem)) }
}

/// Reads JSON as `T`, naming the field below `root` that does not fit.
pub fn parse<T: serde::de::DeserializeOwned>(root: &str, value: &serde_json::Value) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = format!("{root}.{}", error.path());
        Invalid::new(field.trim_matches('.'), reworded(&error.into_inner().to_string()))
    })
}

/// A message of serde's, with YAML's words for Rust's and with the nearest name.
fn reworded(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    if let Some((kind, name)) = found.strip_prefix("unknown ").and_then(|rest| rest.split_once(' ')) {
        let kind = if kind == "variant" { "value" } else { kind };
        return match crate::nearest(name.trim_matches('`'), expected.split('`').skip(1).step_by(2)) {
            Some(near) => format!("unknown {kind} {name}; did you mean `{near}`?"),
            None => format!("unknown {kind} {name}, expected {expected}"),
        };
    }
    let expected = match expected {
        _ if expected.starts_with("struct ") || matches!(expected, "a map" | "ObjectMeta") => "a mapping",
        "a sequence" => "a list",
        "string or map" => "a string",
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number from 0 up",
        "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number",
        other => other,
    };
    let found = match found {
        "invalid type: map" => "invalid type: mapping",
        "invalid type: sequence" => "invalid type: list",
        _ if found.starts_with("invalid length") && expected == "a mapping" => "invalid type: list",
        other => other,
    };
    format!("{found}, expected {expected}")
}
