//! The custom resource definitions, with what the derived schemas cannot say.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{STRATEGY_TYPES, Savepoint, StreamJob, UNKNOWN_STRATEGY, compact, only_fields};

/// The definitions of `StreamJob` and `Savepoint`.
pub fn crds() -> [Value; 2] {
    let ready = r#".status.conditions[?(@.type=="Ready")]"#;
    let column = |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let age = column("Age", "date", ".metadata.creationTimestamp");
    let message = json!({"name": "Message", "type": "string", "jsonPath": format!("{ready}.message"), "priority": 1});
    let ready = column("Ready", "string", &format!("{ready}.status"));

    let mut job = finish(compact(&StreamJob::crd()));
    let version = &mut job["spec"]["versions"][0];
    version["additionalPrinterColumns"] = json!([
        column("Phase", "string", ".status.phase"),
        ready,
        column("Workers", "integer", ".status.workers"),
        column("Restarts", "integer", ".status.restarts"),
        column("Last checkpoint", "date", ".status.lastCheckpoint.time"),
        age,
        message,
    ]);
    version["subresources"]["scale"] = json!({
        "specReplicasPath": ".spec.parallelism",
        "statusReplicasPath": ".status.workers",
        "labelSelectorPath": ".status.selector",
    });
    let root = &mut version["schema"]["openAPIV3Schema"];
    root["x-kubernetes-validations"] =
        json!([{"rule": "size(self.metadata.name) <= 63", "message": "metadata.name must have at most 63 characters"}]);
    root["properties"]["spec"]["properties"]["restartStrategy"]["x-kubernetes-validations"] = strategy_rules();
    // Until the operator has answered, tools such as Flux must not take a resource for ready.
    let unanswered = json!({"observedGeneration": -1});
    root["properties"]["status"]["default"] = unanswered.clone();

    let mut savepoint = finish(compact(&Savepoint::crd()));
    let version = &mut savepoint["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] = unanswered;
    version["additionalPrinterColumns"] = json!([
        column("Job", "string", ".spec.job"),
        ready,
        column("Checkpoint", "integer", ".status.checkpoint.id"),
        column("URL", "string", ".status.url"),
        age,
        message,
    ]);
    [job, savepoint].map(|mut crd| {
        crd.sort_all_objects();
        crd
    })
}

fn strategy_rules() -> Value {
    let is = |spellings: &[&str]| format!("self.type.lowerAscii().replace('-', '') in {}", json!(spellings));
    let spellings: Vec<_> = STRATEGY_TYPES.iter().flat_map(|(_, spellings, _)| spellings.iter().copied()).collect();
    let mut all_fields: Vec<_> = STRATEGY_TYPES.iter().flat_map(|(.., fields)| fields.iter()).collect();
    all_fields.sort();
    all_fields.dedup();
    let mut rules = vec![json!({"rule": is(&spellings), "fieldPath": ".type", "message": UNKNOWN_STRATEGY})];
    for (name, spellings, fields) in STRATEGY_TYPES {
        let others = all_fields.iter().filter(|field| !fields.contains(field));
        let any_other = others.map(|field| format!("has(self.{field})")).collect::<Vec<_>>().join(" || ");
        rules.push(
            json!({"rule": format!("!({} && ({any_other}))", is(spellings)), "message": only_fields(name, fields)}),
        );
    }
    rules.into()
}

fn finish(mut crd: Value) -> Value {
    // Deleting a definition deletes every job.
    crd["metadata"]["annotations"] =
        json!({"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"});
    tidy(&mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    crd
}

/// Turns a derived schema into one that the API server takes without a warning.
fn tidy(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    // The API server rejects unknown fields by itself, and has no unsigned formats.
    if schema.get("additionalProperties") == Some(&json!(false)) {
        schema.remove("additionalProperties");
    }
    if let Some(format) = schema.get("format").and_then(Value::as_str).filter(|format| format.starts_with("uint")) {
        if format == "uint32" {
            schema.entry("maximum").or_insert(json!(u32::MAX));
        }
        schema.insert("format".into(), json!("int64"));
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(tidy);
    }
    schema.get_mut("items").map(tidy);
}
