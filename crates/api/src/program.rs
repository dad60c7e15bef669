//! The user's own container as a worker.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Invalid, require};

/// Runs your own container as each worker. The job completes when all of them exit 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Program {
    /// The container image. `streamjob run` does not use it.
    pub image: Option<String>,
    /// Replaces the image's entry point. `streamjob run` needs it.
    pub command: Option<Vec<String>>,
    /// Arguments to the command.
    pub args: Option<Vec<String>>,
    /// Environment variables, beside `STREAMJOB_WORKER`, `STREAMJOB_PARALLELISM` and
    /// `STREAMJOB_ATTEMPT`.
    pub env: Option<Vec<EnvVar>>,
    /// Restarts the program in the pods that it has, so that the files which it has written outside its state folder
    /// stay. It needs `checkpointing`, `command`, and `/bin/sh` in the image. Default: false.
    pub restart_in_place: Option<bool>,
}

/// An environment variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EnvVar {
    /// Its name.
    pub name: String,
    /// Its value, taken literally.
    pub value: Option<String>,
    /// Where its value comes from, as in a pod. `streamjob run` knows only `secretKeyRef`.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub value_from: Option<serde_json::Value>,
}

impl EnvVar {
    /// The Secret and the key that the value comes from, if it does.
    pub fn secret_key(&self) -> Option<(&str, &str)> {
        let reference = self.value_from.as_ref()?.get("secretKeyRef")?;
        Some((reference["name"].as_str()?, reference["key"].as_str()?))
    }

    /// Checks the variables of the list at `field`.
    pub fn validate_all(env: &[Self], field: &str) -> Result<(), Invalid> {
        env.iter().enumerate().try_for_each(|(index, var)| {
            let field = format!("{field}[{index}]");
            require(
                !var.name.is_empty() && !var.name.contains(['=', '\0']) && !var.name.starts_with("STREAMJOB_"),
                format!("{field}.name"),
                "must not be empty, hold `=` or start with STREAMJOB_",
            )?;
            require(var.value.is_none() || var.value_from.is_none(), field, "set value or valueFrom, not both")
        })
    }
}

impl Program {
    pub fn env(&self) -> &[EnvVar] {
        self.env.as_deref().unwrap_or_default()
    }

    /// The command followed by its arguments.
    pub fn command_line(&self) -> Vec<String> {
        self.command.iter().chain(&self.args).flatten().cloned().collect()
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        require(
            self.image.is_some() || self.command.as_ref().is_some_and(|command| !command.is_empty()),
            "spec.program",
            "set image (for a cluster), command (for `streamjob run`) or both",
        )?;
        EnvVar::validate_all(self.env(), "spec.program.env")
    }
}
