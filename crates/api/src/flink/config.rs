//! The user's own options for Flink, and those that are not the user's to set.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Flink;
use crate::{Invalid, require};

/// The options that the user may not set, under their present and former names, and what to do instead. A name that
/// ends with a dot stands for all below it.
const RESERVED: [(&[&str], &str); 13] = [
    (&["restart-strategy", "restart-strategy."], "set spec.restartStrategy instead"),
    (&["execution.checkpointing.interval"], "set spec.checkpointing.interval instead"),
    (&["execution.checkpointing.timeout"], "set spec.checkpointing.timeout instead"),
    (
        &["execution.checkpointing.num-retained", "state.checkpoints.num-retained"],
        "set spec.checkpointing.retain instead",
    ),
    (
        &[
            "execution.checkpointing.dir",
            "execution.checkpointing.storage",
            "execution.checkpointing.create-subdir",
            "state.checkpoints.dir",
            "state.checkpoints.create-subdir",
            "state.checkpoint-storage",
            "state.backend.fs.checkpointdir",
        ],
        "set spec.checkpointing.storage instead",
    ),
    (&["execution.state-recovery.path", "execution.savepoint.path"], "set spec.restore, with from: Savepoint, instead"),
    (
        &[
            "execution.checkpointing.externalized-checkpoint-retention",
            "execution.state-recovery.claim-mode",
            "execution.savepoint-restore-mode",
            "high-availability",
            "high-availability.",
        ],
        "remove it; a lost JobManager resumes from retained checkpoints, which it does not claim",
    ),
    (&["parallelism.default", "scheduler-mode"], "set spec.parallelism instead"),
    (&["taskmanager.numberOfTaskSlots"], "set spec.flink.slots instead"),
    (&["jobmanager.memory.process.size"], "set spec.flink.jobManager.memory instead"),
    (&["taskmanager.memory.process.size"], "set spec.flink.taskManager.memory instead"),
    (
        &[
            "jobmanager.rpc.address",
            "jobmanager.rpc.port",
            "jobmanager.bind-host",
            "taskmanager.host",
            "taskmanager.bind-host",
            "taskmanager.rpc.port",
            "taskmanager.data.port",
            "blob.server.port",
            "metrics.internal.query-service.port",
            "rest.port",
            "rest.bind-port",
            "rest.bind-address",
        ],
        "remove it; the Service and the NetworkPolicy depend on fixed addresses",
    ),
    (
        &[
            "web.submit.enable",
            "web.cancel.enable",
            "jobmanager.web.submit.enable",
            "security.ssl.enabled",
            "security.ssl.rest.enabled",
            "execution.shutdown-on-application-finish",
            "execution.submit-failed-job-on-application-error",
        ],
        "remove it; the pod runs this one job, which is followed over plain HTTP to its end",
    ),
];

/// With these, Flink would write checkpoints where the search for them does not look.
const S3: [&str; 9] = [
    "s3.path-style-access",
    "s3.endpoint",
    "s3.endpoint.region",
    "s3.access-key",
    "s3.access.key",
    "s3.secret-key",
    "s3.secret.key",
    "s3.path.style.access",
    "s3.entropy.key",
];

/// What Flink's S3 plugins also take for `s3.`.
const S3_ALIASES: [&str; 3] = ["s3a.", "fs.s3a.", "presto.s3."];

impl Flink {
    /// `config` with nested keys joined by dots.
    pub fn options(&self) -> BTreeMap<String, Value> {
        self.flat_config().into_iter().collect()
    }

    fn flat_config(&self) -> Vec<(String, Value)> {
        fn flatten(prefix: &str, value: &Value) -> Vec<(String, Value)> {
            let fields = value.as_object().into_iter().flatten();
            let flat = fields.flat_map(|(key, value)| match value {
                Value::Object(_) => flatten(&format!("{prefix}{}.", key.trim()), value),
                _ => vec![(format!("{prefix}{}", key.trim()), value.clone())],
            });
            flat.filter(|(_, value)| !value.is_null()).collect()
        }
        self.config.as_ref().map_or_else(Vec::new, |config| flatten("", config))
    }

    pub(super) fn validate_config(&self, checkpoints_in_bucket: bool) -> Result<(), Invalid> {
        require(self.config.as_ref().is_none_or(Value::is_object), "spec.flink.config", "must be a map of options")?;
        let s3 = checkpoints_in_bucket.then_some((&S3[..], "set spec.checkpointing.storage and its Secret instead"));
        let options = self.options();
        for (key, value) in self.flat_config() {
            let field = format!("spec.flink.config.{key}");
            let plain = S3_ALIASES.iter().find_map(|alias| Some(format!("s3.{}", key.strip_prefix(alias)?)));
            let plain = plain.as_ref().unwrap_or(&key);
            let covers = |name: &&str| name == plain || name.ends_with('.') && plain.starts_with(name);
            if let Some((_, instead)) = RESERVED.into_iter().chain(s3).find(|(names, _)| names.iter().any(covers)) {
                return Err(Invalid::new(field, instead));
            }
            require(options[&key] == value, field, "is set twice, flat and nested; keep one")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Spec, parse};

    fn refusal(config: Value, checkpointing: Value) -> Option<String> {
        let spec = json!({"checkpointing": checkpointing, "flink": {"image": "flink", "config": config}});
        parse::<Spec>("spec", &spec).unwrap().validate().err().map(|invalid| invalid.to_string())
    }

    #[test]
    fn an_option_that_the_spec_sets_is_refused_however_it_is_written() {
        for config in [
            json!({"restart-strategy.type": "none"}),
            json!({"restart-strategy": {"type": "none"}}),
            json!({"restart-strategy.type ": "none"}),
        ] {
            let expected = "spec.flink.config.restart-strategy.type: set spec.restartStrategy instead";
            assert_eq!(refusal(config, Value::Null).unwrap(), expected);
        }
        assert!(refusal(json!({"state.checkpoints.dir": "/x"}), json!({})).unwrap().contains("checkpointing.storage"));
        assert!(refusal(json!({"a.b": 1, "a": {"b": 2}}), Value::Null).unwrap().contains("set twice"));
        assert_eq!(refusal(json!({"execution.checkpointing.interval-during-backlog": "1 min"}), json!({})), None);
    }

    #[test]
    fn s3_options_are_the_users_unless_checkpoints_may_go_to_a_bucket() {
        let config = || json!({"s3.endpoint": "http://other:9000"});
        assert!(refusal(config(), json!({})).is_some());
        assert!(refusal(json!({"fs.s3a.endpoint": "http://other:9000"}), json!({})).is_some());
        assert_eq!(refusal(config(), json!({"storage": {"url": "file:///data"}})), None);
        assert_eq!(refusal(config(), Value::Null), None);
    }
}
