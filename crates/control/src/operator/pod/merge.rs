//! Merging `podTemplate` into a pod, much as `kubectl patch` would.
//!
//! `k8s_openapi::DeepMerge` cannot do this. On JSON values it replaces every list, so a template's container would
//! take the place of ours. On typed pods, as the tests below show:
//!
//! - a variable gets both our `value` and the template's `valueFrom`, which the API server refuses;
//! - a field that the types lack is dropped, whether it is a typo, which the API server should refuse, or a field
//!   of a later Kubernetes;
//! - `null` cannot remove one of our defaults.

use serde_json::{Value, json};

/// The lists whose items are matched, and by which field. Any other list is replaced.
const KEYS: [(&str, &str); 7] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("volumes", "name"),
    ("env", "name"),
    ("imagePullSecrets", "name"),
    ("volumeMounts", "mountPath"),
    ("ports", "containerPort"),
];

/// Where a pod has its containers.
pub const LISTS: [&str; 2] = ["/spec/initContainers", "/spec/containers"];

pub fn merge(base: &mut Value, over: &Value) {
    let (Some(fields), Some(over_fields)) = (base.as_object_mut(), over.as_object()) else {
        return *base = over.clone();
    };
    for (name, over) in over_fields {
        let key = KEYS.iter().find(|(list, _)| list == name).map(|(_, key)| *key);
        match (fields.entry(name).or_insert(Value::Null), over, key) {
            (Value::Array(items), Value::Array(over_items), Some(key)) => {
                for over in over_items {
                    match items.iter_mut().find(|item| item[key] == over[key]) {
                        // A variable has a value or a source, never both.
                        Some(item) if name == "env" => *item = over.clone(),
                        Some(item) => merge(item, over),
                        None => items.push(over.clone()),
                    }
                }
            }
            (field, ..) => merge(field, over),
        }
    }
}

/// Merges the user's template. Which of a pod's two lists holds one of our containers depends on
/// the kind of pod, so the template may name it in either.
pub fn template(pod: &mut Value, template: Option<&Value>) {
    let mut template = template.cloned().unwrap_or_else(|| json!({}));
    for list in LISTS {
        let Some(Value::Array(theirs)) = template.pointer_mut(list) else { continue };
        theirs.retain(|over| {
            let is_it = |container: &Value| container["name"] == over["name"];
            let list = LISTS
                .into_iter()
                .find(|list| pod.pointer(list).and_then(Value::as_array).is_some_and(|it| it.iter().any(is_it)));
            let ours = list.and_then(|list| pod.pointer_mut(list)?.as_array_mut()?.iter_mut().find(|it| is_it(it)));
            // A container without an image can only be a patch for one of ours, which a savepoint's pod may lack.
            let unused = over["image"].is_null()
                && over["name"]
                    .as_str()
                    .is_some_and(|name| name.starts_with("function-") || name.starts_with(super::SIDECAR));
            ours.map(|ours| merge(ours, over)).is_none() && !unused
        });
    }
    let own: Vec<_> =
        LISTS.iter().filter_map(|list| pod.pointer(list)?.as_array()).flatten().map(|it| it["name"].clone()).collect();
    merge(pod, &template);
    for list in LISTS {
        let containers = pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        // Default requests apply only if the template sets no resources at all, since a user's limit may be below
        // them.
        for container in
            containers.filter(|container| own.contains(&container["name"]) && container["resources"].is_null())
        {
            container["resources"] = json!({"requests": {"cpu": "50m", "memory": "64Mi"}});
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::{DeepMerge, api::core::v1::Pod};
    use streamjob_api::compact;

    use super::*;

    #[test]
    fn a_template_can_do_what_deep_merge_of_typed_pods_cannot() {
        let with_variable = |variable: Value| json!({"containers": [{"name": "worker", "env": [variable]}]});
        let from_secret = with_variable(json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}));
        let misspelled = json!({"containers": [], "nodeSelektor": {"disk": "ssd"}});
        for (base, over, expected) in [
            (with_variable(json!({"name": "A", "value": "1"})), from_secret.clone(), from_secret),
            (json!({"containers": []}), misspelled.clone(), misspelled),
            (
                json!({"containers": [], "securityContext": {"runAsUser": 1, "runAsNonRoot": true}}),
                json!({"securityContext": {"runAsUser": null}}),
                json!({"containers": [], "securityContext": {"runAsNonRoot": true}}),
            ),
        ] {
            let typed = |spec: &Value| serde_json::from_value::<Pod>(json!({"spec": spec})).unwrap();
            let mut pod = typed(&base);
            pod.merge_from(typed(&over));
            assert_ne!(json!(pod.spec), expected);

            let mut spec = base;
            merge(&mut spec, &over);
            assert_eq!(compact(&spec), expected);
        }
    }

    #[test]
    fn containers_merge_by_name_in_either_list_and_others_are_added() {
        let mut pod = json!({"spec": {
            "initContainers": [{"name": "streamjob", "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}]}],
            "containers": [{"name": "worker", "args": ["a", "b"]}],
        }});
        let over = json!({"spec": {"containers": [
            {"name": "streamjob", "env": [{"name": "A", "valueFrom": {}}]},
            {"name": "worker", "args": ["c"], "resources": {"limits": {"memory": "16Mi"}}},
            {"name": "proxy", "image": "proxy"},
        ]}});
        template(&mut pod, Some(&over));
        let expected = json!({"spec": {
            "initContainers": [{
                "name": "streamjob",
                "env": [{"name": "A", "valueFrom": {}}, {"name": "B", "value": "1"}],
                "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
            }],
            "containers": [
                {"name": "worker", "args": ["c"], "resources": {"limits": {"memory": "16Mi"}}},
                {"name": "proxy", "image": "proxy"},
            ],
        }});
        assert_eq!(pod, expected);
    }
}
