//! The names of the containers in a job's pods, by which `podTemplate` refers to them.

use super::{Companion, Pipeline, Spec};

/// The container by which a pod is judged: ours for a pipeline, the user's for a program.
pub const MAIN: &str = "worker";
/// Our container beside a program.
pub const SIDECAR: &str = "streamjob";
/// Keeps the pod running after the program has exited, until the sidecar is done.
pub const KEEPER: &str = "streamjob-keeper";
/// Copies our executable to where a program that restarts in place can run it.
pub const INSTALLER: &str = "streamjob-install";

/// The container of the function of `step`.
pub fn function_container(step: &str) -> String {
    let name = format!("function-{}", step.to_lowercase().replace('_', "-"));
    name[..name.floor_char_boundary(63)].trim_end_matches('-').into()
}

impl Companion {
    pub fn container_name(&self) -> String {
        function_container(&self.step)
    }
}

impl Spec {
    fn container_names(&self) -> Vec<String> {
        let fixed: &[_] = match self {
            Self { pipeline: Some(_), .. } => &[MAIN],
            Self { program: Some(_), .. } if self.restarts_in_place() => &[MAIN, SIDECAR, INSTALLER],
            Self { program: Some(_), checkpointing: Some(_), .. } => &[MAIN, SIDECAR, KEEPER],
            _ => &[MAIN, SIDECAR],
        };
        let functions = self.pipeline.iter().flat_map(Pipeline::companions).map(|it| it.container_name());
        fixed.iter().map(ToString::to_string).chain(functions).collect()
    }

    /// A message for each container of `podTemplate` that neither patches one of ours nor has an image of its own.
    pub fn unmatched_containers(&self) -> Vec<String> {
        let Some(template) = &self.pod_template else { return Vec::new() };
        let ours = self.container_names();
        let lists = ["initContainers", "containers"].into_iter().filter_map(|list| template["spec"][list].as_array());
        let patches = lists.flatten().filter(|container| container["image"].is_null());
        let unmatched = patches.filter_map(|it| it["name"].as_str()).filter(|name| !ours.iter().any(|it| it == name));
        let ours = ours.join(", ");
        unmatched
            .map(|name| {
                format!("spec.podTemplate: the container `{name}` has no image, and matches none of the job's: {ours}")
            })
            .collect()
    }
}
