//! The containers of a program that restarts in place.
//!
//! Only a process in the program's own container can start it again without the kubelet's back-off. So an init
//! container copies our executable to a volume, and the supervisor runs from there, in the program's image.

use serde_json::{Value, json};
use streamjob_api::containers::{INSTALLER, SIDECAR};
use streamjob_worker::install;

use super::{
    builder::PodBuilder,
    container::variable,
    merge::{LISTS, merge},
};

const VOLUME: &str = "streamjob-bin";

/// The part of a pod's spec that runs the supervisor, as `ours` would, in the container of `program`.
pub fn containers(builder: &PodBuilder, mut ours: Value, mut program: Value) -> Value {
    let mount = |read_only: bool| json!([{"name": VOLUME, "mountPath": install::FOLDER, "readOnly": read_only}]);
    let mut installer = builder.our_container(&[variable(install::INSTALL, 1)]);
    (installer["name"], installer["volumeMounts"]) = (json!(INSTALLER), mount(false));

    // The program keeps its image's temporary folder.
    let variables = ours["env"].as_array().into_iter().flatten().filter(|variable| variable["name"] != "TMPDIR");
    let variables: Vec<_> = variables.cloned().collect();
    let mut container = json!({"env": variables, "ports": ours["ports"].take(), "volumeMounts": mount(true)});
    merge(&mut container, &json!({"volumeMounts": ours["volumeMounts"].take()}));
    (program["command"], program["args"]) = (json!(install::COMMAND), Value::Null);
    merge(&mut container, &program);
    // What the template gives our sidecar, as in the pod that checks an edit, is how our worker reaches the storage.
    let template = builder.revision.spec.pod_template.as_ref().unwrap_or(&Value::Null);
    let patches = LISTS.iter().filter_map(|list| template.pointer(list)?.as_array()).flatten();
    for patch in patches.filter(|patch| patch["name"] == SIDECAR) {
        let fields = ["env", "envFrom", "volumeMounts"].into_iter();
        merge(&mut container, &fields.filter_map(|field| Some((field, patch.get(field)?.clone()))).collect());
    }

    json!({"initContainers": [installer], "containers": [container], "volumes": [{"name": VOLUME, "emptyDir": {}}]})
}
