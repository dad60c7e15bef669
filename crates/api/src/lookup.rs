//! A source that a join asks for rows by key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, Invalid, require};

/// How each worker caches the rows of a lookup table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lookup {
    /// A key is asked for again, or a file read again, once its answer is this old. With 0s every batch asks.
    /// Default: 1m for postgres, and never for a file.
    pub cache_ttl: Option<Duration>,
    /// For postgres: the most keys whose rows are cached. Default: 100000.
    pub cache_keys: Option<u32>,
    /// For postgres: whether it is cached that a key has no row. Default: true.
    pub cache_missing: Option<bool>,
}

impl Lookup {
    pub(super) fn validate(&self, is_file: bool, field: &str) -> Result<(), Invalid> {
        let is_uncached = self.cache_ttl == Some(Duration::ZERO);
        for (name, is_set) in [("cacheKeys", self.cache_keys.is_some()), ("cacheMissing", self.cache_missing.is_some())]
        {
            let field = format!("{field}.{name}");
            require(!(is_set && is_file), &field, "goes with postgres, since a file is held whole; remove it")?;
            require(
                !(is_set && is_uncached),
                &field,
                "has no use with `cacheTtl: 0s`, which caches nothing; remove it",
            )?;
        }
        require(
            self.cache_keys != Some(0),
            format!("{field}.cacheKeys"),
            "must be at least 1; for no cache, set `cacheTtl: 0s`",
        )
    }
}
