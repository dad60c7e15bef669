//! `streamjob schema`: the JSON Schema of a manifest, for editors.
//!
//! It is made from the custom resource definitions. Their schemas are in a dialect of Kubernetes's own, in which an
//! unknown field is an error without saying so, and `nullable` and `x-kubernetes-*` stand for lists of types.

use serde_json::{Map, Value, json};

use super::{error::Error, output::print};

pub fn schema() -> Result<(), Error> {
    let mut schema = manifest();
    schema.sort_all_objects();
    print(&format!("{schema:#}\n"))
}

/// A file may hold resources of other groups too, such as a Secret, and nothing is said about those.
fn manifest() -> Value {
    let (mut kinds, mut versions, mut rules) = (Vec::new(), Vec::new(), Vec::new());
    for crd in streamjob_api::crds() {
        let (spec, version) = (&crd["spec"], &crd["spec"]["versions"][0]);
        let kind = &spec["names"]["kind"];
        let api_version = [&spec["group"], &version["name"]].map(|part| part.as_str().unwrap_or_default()).join("/");
        let resource = resource(&version["schema"]["openAPIV3Schema"], kind, &api_version);
        rules.push(json!({"if": {"required": ["kind"], "properties": {"kind": {"const": kind}}}, "then": resource}));
        kinds.push(kind.clone());
        versions.push(api_version);
    }
    versions.dedup();
    rules.push(json!({
        "if": {"required": ["apiVersion"], "properties": {"apiVersion": {"enum": versions}}},
        "then": {"properties": {"kind": {"enum": kinds}}},
    }));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A streamjob manifest",
        "type": ["object", "null"],
        "required": ["apiVersion", "kind"],
        "properties": {
            "apiVersion": {"type": "string", "examples": versions},
            "kind": {"type": "string", "examples": kinds},
        },
        "allOf": rules,
    })
}

fn resource(root: &Value, kind: &Value, api_version: &str) -> Value {
    let mut spec = root["properties"]["spec"].clone();
    convert(&mut spec);
    // YAML 1.1 reads `type: off` as false, which is accepted as that word.
    if let Some(Value::Object(strategy)) = spec.pointer_mut("/properties/restartStrategy/properties/type") {
        strategy.remove("type");
        strategy.insert("anyOf".into(), json!([{"type": "string"}, {"const": false}]));
    }
    json!({
        "description": root["description"],
        "required": ["metadata", "spec"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"const": api_version},
            "kind": {"const": kind},
            "metadata": metadata(),
            "spec": spec,
            "status": {"description": "What the operator reports. It is ignored in a manifest."},
        },
    })
}

fn metadata() -> Value {
    let texts =
        |about| json!({"description": about, "type": ["object", "null"], "additionalProperties": {"type": "string"}});
    let mut properties = json!({
        "name": {
            "description": "Lower-case letters, digits, hyphens and dots.",
            "type": "string",
            "pattern": r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
        },
        "namespace": {"description": "Default: that of kubectl's context.", "type": ["string", "null"]},
        "labels": texts("Labels by which to select the resource."),
        "annotations": texts("Notes for people and tools."),
    });
    let rest = "creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation \
                managedFields ownerReferences resourceVersion selfLink uid";
    rest.split(' ').for_each(|name| properties[name] = json!({}));
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

/// Turns a schema of Kubernetes's dialect into JSON Schema.
fn convert(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    let is_set = |name: &str| schema.get(name) == Some(&Value::Bool(true));
    let mut types = match schema.get("type") {
        Some(one) => vec![one.clone()],
        None if is_set("x-kubernetes-int-or-string") => vec![json!("integer"), json!("string")],
        // Kubernetes has no way to say "text or a list", or "text or a number", so those fields have no type.
        None => vec![json!("string"), json!("number"), json!("array")],
    };
    // An object of the user's own has no `nullable`, though it too may be left empty.
    let is_open = is_set("x-kubernetes-preserve-unknown-fields");
    if is_set("nullable") || is_open {
        types.push(json!("null"));
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
            values.push(Value::Null);
        }
    }
    if types[0] == "object" && !is_open {
        schema.entry("additionalProperties").or_insert(json!(false));
    }
    schema.retain(|name, _| !name.starts_with("x-kubernetes-") && name != "nullable" && name != "format");
    schema.insert("type".into(), if types.len() == 1 { types.remove(0) } else { types.into() });
    schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut).for_each(convert);
    for inner in ["items", "additionalProperties"] {
        schema.get_mut(inner).map(convert);
    }
}
