//! A pipeline's transformations: SQL, or the user's own function.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, EnvVar, Invalid, Names, Program, require};

const MAX_SQL_CHARS: usize = 65_536;

/// One transformation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    // `function` is a reserved word of CEL, which Kubernetes before 1.32 takes only in this form.
    {"rule": "has(self.sql) != has(self.__function__)", "message": "set exactly one of sql and function"},
]))]
pub struct Step {
    /// The name by which later steps and sinks read it, and under which its state is kept.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^[A-Za-z][A-Za-z0-9_-]*$')",
        "message": "must start with a letter, and hold only letters, digits, _ and -",
    }]))]
    pub name: String,
    /// One SELECT statement.
    #[schemars(length(max = 65536))]
    pub sql: Option<String>,
    /// Your own code, which answers HTTP beside each worker.
    pub function: Option<Function>,
    /// Forgets a key that had no record for this long, by the clock. For a GROUP BY without a
    /// window, or a function with `keyBy`. Default: never.
    pub state_ttl: Option<Duration>,
}

/// A container that is given batches of records with the state of their keys, and answers with
/// rows and the new state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.image)", "message": "function.image is needed in a cluster"},
]))]
pub struct Function {
    /// The container image. `streamjob run` does not use it.
    pub image: Option<String>,
    /// Replaces the image's entry point. `streamjob run` needs it.
    pub command: Option<Vec<String>>,
    /// Environment variables, beside `STREAMJOB_FUNCTION_PORT`, which says where to listen.
    pub env: Option<Vec<EnvVar>>,
    /// The step or source that it reads. Default: the step before, or the only source.
    pub from: Option<String>,
    /// The column, or the list of columns, whose values make a record's key. Absent: the function has no state.
    pub key_by: Option<Names>,
    /// The columns of the rows that it returns, as in CREATE TABLE.
    pub schema: String,
    /// A call that takes longer has hung. Default: 30s.
    pub timeout: Option<Duration>,
}

impl Function {
    pub fn key_by(&self) -> &[String] {
        self.key_by.as_deref().unwrap_or_default()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(30))
    }

    pub fn program(&self) -> Program {
        Program { image: self.image.clone(), command: self.command.clone(), args: None, env: self.env.clone() }
    }

    fn validate(&self, field: &str) -> Result<(), Invalid> {
        require(
            self.image.is_some() || self.command.as_ref().is_some_and(|command| !command.is_empty()),
            field,
            "set image (for a cluster), command (for `streamjob run`) or both",
        )?;
        require(self.timeout() > Duration::ZERO, format!("{field}.timeout"), "must be more than 0s")?;
        EnvVar::validate_all(self.env.as_deref().unwrap_or_default(), &format!("{field}.env"))
    }
}

impl Step {
    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        require(self.sql.is_some() != self.function.is_some(), field, "set exactly one of sql and function")?;
        require(
            self.sql.as_ref().is_none_or(|sql| sql.chars().count() <= MAX_SQL_CHARS),
            format!("{field}.sql"),
            format!("is longer than {MAX_SQL_CHARS} characters; split it into steps"),
        )?;
        require(self.state_ttl != Some(Duration::ZERO), format!("{field}.stateTtl"), "must be more than 0s")?;
        self.function.iter().try_for_each(|function| function.validate(&format!("{field}.function")))
    }
}
