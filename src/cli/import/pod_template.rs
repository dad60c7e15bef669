//! Makes one pod template of the three that a FlinkDeployment can have.

use serde_json::{Value, json};
use streamjob_api::containers::MAIN;

const FLINK_CONTAINER: &str = "flink-main-container";

/// Lays `templates` over each other. `None` if they say nothing.
pub fn merged(templates: Vec<Value>, service_account: Option<Value>, pull_policy: Option<Value>) -> Option<Value> {
    let account = service_account.map(|name| json!({"spec": {"serviceAccountName": name}}));
    let policy =
        pull_policy.map(|it| json!({"spec": {"containers": [{"name": FLINK_CONTAINER, "imagePullPolicy": it}]}}));
    let mut template = templates.into_iter().chain(account).chain(policy).reduce(|mut all, next| {
        merge(&mut all, next);
        all
    })?;
    let fields = template.as_object_mut()?;
    fields.retain(|name, _| ["metadata", "spec"].contains(&name.as_str()));
    // The operator names its pods.
    fields.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("name"));
    fields.retain(|_, value| *value != json!({}));
    let containers = template.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
    for container in containers.into_iter().flatten().filter(|container| container["name"] == FLINK_CONTAINER) {
        container["name"] = json!(MAIN);
    }
    Some(template)
}

/// The items of lists go by their names, as containers and volumes do.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(name, value)| merge(base.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(over)) if over.iter().all(Value::is_object) => {
            for item in over {
                match base.iter_mut().find(|it| **it == item || it["name"].is_string() && it["name"] == item["name"]) {
                    Some(same) => merge(same, item),
                    None => base.push(item),
                }
            }
        }
        (base, over) => *base = over,
    }
}
