//! An Apache Flink job as the workload.

mod config;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Invalid, require};

/// Runs an Apache Flink job in standalone application mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Flink {
    /// The official Flink image, or one built on it.
    pub image: String,
    /// The job's jar: an absolute path in the pod, or a URL that Flink can fetch. Default: the jars
    /// in `/opt/flink/usrlib`.
    pub jar: Option<String>,
    /// The class with the job's `main`. Default: the one that the jar's manifest names.
    pub entry_class: Option<String>,
    /// Arguments to `main`.
    pub args: Option<Vec<String>>,
    /// Flink's options, flat or nested. Those that other fields of the spec set are refused.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub config: Option<Value>,
    /// The slots of each TaskManager. There are as many TaskManagers as `parallelism` needs. Default: 1.
    #[schemars(range(min = 1, max = 256))]
    pub slots: Option<u32>,
    /// The size of the JobManager.
    pub job_manager: Option<FlinkProcess>,
    /// The size of each TaskManager.
    pub task_manager: Option<FlinkProcess>,
}

/// The size of one of Flink's processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FlinkProcess {
    /// Flink's total process memory and the container's request and limit, such as `2Gi` or, as
    /// Flink writes it, `2048m`. Default: 1600Mi for the JobManager, 1728Mi for a TaskManager.
    pub memory: Option<String>,
    /// The container's CPU request, such as `2`, `0.5` or `500m`. Default: none.
    #[serde(default)]
    #[schemars(schema_with = "number_or_text")]
    pub cpu: Option<Value>,
}

fn number_or_text(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

impl FlinkProcess {
    /// `memory` in MiB. Every unit is binary, as in Flink.
    pub fn mebibytes(&self) -> Option<u32> {
        let text = self.memory.as_ref()?.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
        let scale = match unit {
            "m" | "mb" | "mi" | "mib" => 1.0,
            "g" | "gb" | "gi" | "gib" => 1024.0,
            _ => return None,
        };
        Some((number.trim().parse::<f64>().ok()? * scale) as u32).filter(|size| *size > 0)
    }

    /// `cpu` in thousandths of a core.
    pub fn millicores(&self) -> Option<u32> {
        let text = self.cpu.as_ref().map(|cpu| cpu.as_str().map_or(cpu.to_string(), |text| text.trim().into()))?;
        let (number, scale) = text.strip_suffix('m').map_or((&*text, 1000.0), |number| (number, 1.0));
        let cores = number.parse::<f64>().ok().filter(|cores| cores.is_finite())?;
        Some((cores * scale).round() as u32).filter(|size| *size > 0)
    }

    fn validate(&self, field: &str) -> Result<(), Invalid> {
        let (memory, cpu) = (format!("spec.flink.{field}.memory"), format!("spec.flink.{field}.cpu"));
        require(self.memory.is_none() || self.mebibytes().is_some(), memory, "must be a size such as 2Gi or 2048m")?;
        require(self.cpu.is_none() || self.millicores().is_some(), cpu, "must be cores, such as 2, 0.5 or 500m")
    }
}

impl Flink {
    pub fn slots(&self) -> u32 {
        self.slots.unwrap_or(1)
    }

    /// How many TaskManagers it takes to give the job `parallelism` slots.
    pub fn task_managers(&self, parallelism: u32) -> u32 {
        parallelism.div_ceil(self.slots().max(1))
    }

    /// `checkpoints_in_bucket` says that checkpoints may go to S3, whose options the operator then sets.
    pub(super) fn validate(&self, checkpoints_in_bucket: bool) -> Result<(), Invalid> {
        require(!self.image.trim().is_empty(), "spec.flink.image", "name a Flink image")?;
        require((1..=256).contains(&self.slots()), "spec.flink.slots", "must be from 1 to 256")?;
        require(
            self.jar.as_ref().is_none_or(|jar| jar.starts_with('/') || jar.contains("://")),
            "spec.flink.jar",
            "must be an absolute path, such as /opt/flink/usrlib/job.jar, or a URL",
        )?;
        self.job_manager.iter().try_for_each(|process| process.validate("jobManager"))?;
        self.task_manager.iter().try_for_each(|process| process.validate("taskManager"))?;
        self.validate_config(checkpoints_in_bucket)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sizes_read_as_flink_and_kubernetes_write_them() {
        let memory = |text: &str| FlinkProcess { memory: Some(text.into()), cpu: None }.mebibytes();
        assert_eq!(["2048m", "2Gi", "2 GB", "2048Mi", " 2g"].map(memory), [Some(2048); 5]);
        assert_eq!(memory("1.5Gi"), Some(1536));
        assert_eq!(["2048", "0m", "-1g", "lots", "2k"].map(memory), [None; 5]);
        let cpu = |cpu: Value| FlinkProcess { memory: None, cpu: Some(cpu) }.millicores();
        assert_eq!([json!(0.5), json!("0.5"), json!("500m")].map(cpu), [Some(500); 3]);
        assert_eq!([json!(0), json!("two"), json!("inf"), json!([1])].map(cpu), [None; 4]);
    }

    #[test]
    fn task_managers_cover_the_parallelism() {
        let flink = Flink { slots: Some(2), ..Flink::default() };
        assert_eq!([1, 2, 3].map(|parallelism| flink.task_managers(parallelism)), [1, 1, 2]);
    }
}
