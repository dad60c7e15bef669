//! A pipeline's transformations: SQL, or the user's own function.

use std::collections::BTreeMap;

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
    /// Forgets a key that had no record for this long, by the clock, and a row of a join that is this old. For state
    /// that no watermark frees. Default: the pipeline's for SQL, and never for a function.
    pub state_ttl: Option<Duration>,
    /// Changed aggregates that go on from the saved values of those that they replace. The function and the
    /// type must be the same. An entry does nothing once the edit is made, so it can stay.
    pub keep_state: Option<Vec<Replacement>>,
    /// Changed aggregates that start empty, while the saved values of those that they replace are dropped.
    /// An entry does nothing once the edit is made, so it can stay.
    pub reset_state: Option<Vec<Replacement>>,
}

/// An aggregate of a GROUP BY that takes the place of another. `streamjob check --against` prints what to write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replacement {
    /// The saved aggregate, such as `sum(a / b)`. If both have the same name, its definition and type.
    pub from: String,
    /// The aggregate of this step, such as `sum(a / nullif(b, 0))`.
    pub to: String,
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
        Program {
            image: self.image.clone(),
            command: self.command.clone(),
            env: self.env.clone(),
            ..Program::default()
        }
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
    /// The entries of `keepState` and `resetState`, each with its path within the step.
    pub fn replacements(&self) -> impl Iterator<Item = (String, &Replacement)> {
        [("keepState", &self.keep_state), ("resetState", &self.reset_state)].into_iter().flat_map(|(name, list)| {
            list.iter().flatten().enumerate().map(move |(index, entry)| (format!("{name}[{index}]"), entry))
        })
    }

    fn validate_replacements(&self, field: &str) -> Result<(), Invalid> {
        let mut seen = BTreeMap::new();
        for (path, Replacement { from, to }) in self.replacements() {
            let field = format!("{field}.{path}");
            require(self.sql.is_some(), &field, "applies only to the aggregates of a GROUP BY; remove it")?;
            require(!from.is_empty(), format!("{field}.from"), "must name a saved aggregate, such as sum(a / b)")?;
            if let Some(other) = seen.insert(to, path) {
                return Err(Invalid::new(format!("{field}.to"), format!("`{to}` is in {other} too; remove one")));
            }
        }
        Ok(())
    }

    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        require(self.sql.is_some() != self.function.is_some(), field, "set exactly one of sql and function")?;
        require(
            self.sql.as_ref().is_none_or(|sql| sql.chars().count() <= MAX_SQL_CHARS),
            format!("{field}.sql"),
            format!("is longer than {MAX_SQL_CHARS} characters; split it into steps"),
        )?;
        require(self.state_ttl != Some(Duration::ZERO), format!("{field}.stateTtl"), "must be more than 0s")?;
        self.validate_replacements(field)?;
        self.function.iter().try_for_each(|function| function.validate(&format!("{field}.function")))
    }
}
