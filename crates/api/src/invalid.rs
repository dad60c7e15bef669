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
        Invalid::new(field.trim_matches('.'), error.into_inner().to_string())
    })
}
