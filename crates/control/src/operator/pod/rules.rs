//! What a spec must meet to run in a cluster, beyond `Spec::validate`.

use std::path::{Component, Path};

use serde_json::Value;
use streamjob_api::{Invalid, Pipeline, Size, Spec, require};

use super::{MAIN, SIDECAR, names::CACHE_VOLUME};

/// The kinds of volume that go away with their pod.
const EPHEMERAL: [&str; 7] = ["emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI", "image"];
/// The least that a worker needs apart from `state.memory`.
const MEMORY_BESIDE_STATE: Size = Size::from_mib(64);

pub fn check_for_cluster(spec: &Spec) -> Result<(), Invalid> {
    let template = spec.pod_template.as_ref().unwrap_or(&Value::Null);
    for (pointer, allowed) in [("", &["metadata", "spec"][..]), ("/metadata", &["labels", "annotations"])] {
        for name in template.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(|object| object.keys()) {
            let field = format!("spec.podTemplate{}.{name}", pointer.replace('/', "."));
            require(
                allowed.contains(&name.as_str()),
                field,
                format!("only {} can be set here", allowed.join(" and ")),
            )?;
        }
    }
    let policy = &template["spec"]["restartPolicy"];
    let problem = "the kubelet never restarts a worker; use spec.restartStrategy";
    require(policy.is_null() || policy == "Never", "spec.podTemplate.spec.restartPolicy", problem)?;
    for companion in spec.pipeline.iter().flat_map(Pipeline::companions) {
        let problem = format!("the function of step {} needs an image in a cluster", companion.step);
        require(companion.program.image.is_some(), "spec.pipeline.steps", problem)?;
    }
    check_state_limits(spec, template)?;
    let users: &[_] = match spec {
        Spec { pipeline: Some(_), .. } => &[MAIN],
        Spec { flink: Some(_), .. } => &[MAIN, SIDECAR],
        _ => &[SIDECAR],
    };
    let sinks = spec.pipeline.iter().flat_map(Pipeline::all_sinks);
    let sinks = sinks.filter_map(|(field, sink)| Some((format!("{field}.file.path"), sink.folder()?)));
    let storage = spec.storage().and_then(|storage| storage.url.strip_prefix("file://"));
    for (field, folder) in sinks.chain(storage.map(|folder| ("spec.checkpointing.storage.url".into(), folder))) {
        let problem = format!(
            "{folder:?} would be lost with the pod; use s3://, gs://, az://, or an absolute path on a lasting volume \
             that podTemplate mounts in the container {}",
            users.join(" and in ")
        );
        require(users.iter().all(|user| outlives_the_pod(&template["spec"], user, Path::new(folder))), field, problem)?;
    }
    Ok(())
}

/// State that may grow to a limit of the pod would get the worker killed or evicted.
fn check_state_limits(spec: &Spec, template: &Value) -> Result<(), Invalid> {
    let state = spec.state_settings();
    let way_out = "lower it, leave it out, or raise the limit in spec.podTemplate";
    if let Some((size, limit)) = state.memory.zip(spec.memory_limit()) {
        let problem = format!(
            "{size} leaves less than {MEMORY_BESIDE_STATE} of the worker's memory limit of {limit} for everything \
             but state, so the worker would be OOMKilled; {way_out}"
        );
        let most = limit.bytes().saturating_sub(MEMORY_BESIDE_STATE.bytes());
        require(size.bytes() <= most, "spec.pipeline.state.memory", problem)?;
    }
    if let Some((size, limit)) = state.disk.zip(spec.ephemeral_storage_limit()) {
        let problem = format!("{size} is not below the pod's ephemeral-storage limit of {limit}; {way_out}");
        require(size < limit, "spec.pipeline.state.disk", problem)?;
    }
    let mut volumes = template["spec"]["volumes"].as_array().into_iter().flatten();
    let Some(cache) = volumes.find(|volume| volume["name"] == CACHE_VOLUME) else { return Ok(()) };
    require(
        cache.get("emptyDir") != Some(&Value::Null) || cache.get("ephemeral").is_some(),
        "spec.podTemplate.spec.volumes",
        format!("a worker deletes what others keep on {CACHE_VOLUME}; make it an emptyDir or an ephemeral volume"),
    )?;
    require(
        cache["emptyDir"]["sizeLimit"].is_null(),
        "spec.podTemplate.spec.volumes",
        format!("the worker would not know of a sizeLimit on {CACHE_VOLUME}; set spec.pipeline.state.disk instead"),
    )
}

fn outlives_the_pod(pod: &Value, container: &str, folder: &Path) -> bool {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let containers =
        items(&pod["containers"]).chain(items(&pod["initContainers"])).filter(|it| it["name"] == container);
    let mounts = containers.flat_map(|container| items(&container["volumeMounts"]));
    let holding =
        mounts.filter_map(|mount| Some((mount["mountPath"].as_str().filter(|path| folder.starts_with(path))?, mount)));
    let Some((_, mount)) = holding.max_by_key(|(path, _)| path.len()) else { return false };
    let lasting =
        |volume: &Value| volume["name"] == mount["name"] && EPHEMERAL.iter().all(|kind| volume.get(kind).is_none());
    items(&pod["volumes"]).any(lasting) && !folder.components().any(|part| part == Component::ParentDir)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn state_must_fit_below_the_limits_of_the_pod() {
        let limits = |name: &str, limits: Value| json!({"name": name, "resources": {"limits": limits}});
        let worker = json!({"containers": [limits("worker", json!({"memory": "1Gi", "ephemeral-storage": "2Gi"}))]});
        let mut with_function = worker.clone();
        with_function["initContainers"] = json!([limits("function-a", json!({"ephemeral-storage": "1Gi"}))]);
        let own_size = json!({"volumes": [{"name": CACHE_VOLUME, "emptyDir": {"sizeLimit": "1Gi"}}]});
        let shared = json!({"volumes": [{"name": CACHE_VOLUME, "emptyDir": null, "hostPath": {"path": "/mnt"}}]});
        for (state, pod, refusal) in [
            (json!({"memory": "960Mi", "disk": "1Gi"}), &worker, ""),
            (json!({"memory": "1Ti", "disk": "1Ti"}), &json!({}), ""),
            (json!({"disk": "2Gi"}), &with_function, ""),
            (json!({"memory": "961Mi"}), &worker, "state.memory: 961Mi leaves less than 64Mi of the worker's memory"),
            (json!({"disk": "3Gi"}), &with_function, "state.disk: 3Gi is not below the pod's ephemeral-storage"),
            (json!({}), &shared, "make it an emptyDir or an ephemeral volume"),
            (json!({}), &own_size, "set spec.pipeline.state.disk instead"),
        ] {
            let spec = json!({"pipeline": {"sources": [], "sinks": [], "state": state}, "podTemplate": {"spec": pod}});
            let found = check_for_cluster(&serde_json::from_value(spec).unwrap()).err().map(|it| it.to_string());
            assert_eq!(found.is_some(), !refusal.is_empty(), "{state}: {found:?}");
            assert!(found.unwrap_or_default().contains(refusal), "{state}");
        }
    }

    #[test]
    fn only_a_folder_on_a_lasting_volume_outlives_the_pod() {
        let pod = json!({
            "containers": [{"name": "worker", "volumeMounts": [
                {"name": "disk", "mountPath": "/data"},
                {"name": "temp", "mountPath": "/data/temp"},
            ]}],
            "volumes": [{"name": "disk", "persistentVolumeClaim": {}}, {"name": "temp", "emptyDir": {}}],
        });
        let lasts = |folder| outlives_the_pod(&pod, "worker", Path::new(folder));
        assert!(lasts("/data/out"));
        assert_eq!(["out", "/database", "/data/temp/out", "/data/../out"].map(lasts), [false; 4]);
    }
}
