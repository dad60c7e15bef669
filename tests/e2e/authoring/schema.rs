//! The JSON Schema for editors, as Python's `jsonschema` reads it.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{
    output, program, repository,
    run::{Project, streamjob},
};

const VALIDATE: &str = "
import json, sys
from jsonschema import Draft7Validator

schema, documents = (json.load(open(name)) for name in sys.argv[1:])
Draft7Validator.check_schema(schema)
validator = Draft7Validator(schema)
print(json.dumps(['; '.join(f'{it.json_path}: {it.message}' for it in validator.iter_errors(one)) for one in documents]))
";

/// For each document, its errors as one text.
fn errors(documents: &[Value]) -> Option<Vec<String>> {
    let (python, project) = (program("formats-python", "run tests/run")?, Project::new(""));
    project.write("schema.json", output(streamjob().arg("schema")));
    project.write("documents.json", json!(documents).to_string());
    let mut command = Command::new(python);
    command.current_dir(project.dir()).args(["-c", VALIDATE, "schema.json", "documents.json"]);
    Some(serde_json::from_str(&output(&mut command)).unwrap())
}

#[test]
fn the_committed_schema_is_the_generated_one() {
    let (generated, path) = (output(streamjob().arg("schema")), repository("schema/streamjob.json"));
    if std::env::var("STREAMJOB_BLESS").is_ok_and(|value| value == "1") {
        fs::write(&path, &generated).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == generated, "run: cargo run -- schema > schema/streamjob.json");
    assert!(!generated.contains("\"x-kubernetes-") && !generated.contains("\"nullable\""));
    assert!(generated.contains("How far a record may lag behind the newest of its partition."));
}

#[test]
fn every_example_and_a_manifest_from_init_fit_the_schema() {
    let names = output(Command::new("find").arg(repository("examples")).args(["-name", "*.yaml"]));
    let texts = names.lines().map(|name| fs::read_to_string(name).unwrap());
    let printed = output(streamjob().arg("init").arg(repository("examples/flights.csv")));
    let jobs = texts.chain([printed]).filter(|text| text.contains("\nkind: StreamJob"));
    let documents: Vec<Value> = jobs.flat_map(|text| serde_saphyr::from_multiple(&text).unwrap()).collect();
    assert!(documents.len() > 15);
    let Some(errors) = errors(&documents) else { return };
    assert_eq!(errors.concat(), "");
}

#[test]
fn the_schema_and_check_agree_on_edits_of_a_manifest() {
    let valid = json!({
        "apiVersion": "streamjob.dev/v1alpha1", "kind": "StreamJob", "metadata": {"name": "a"},
        "spec": {"pipeline": {
            "sources": [{"name": "a", "schema": "n INT", "datagen": {}}],
            "sinks": [{"name": "out", "file": {"path": "out"}}],
        }},
    });
    let (source, sink) = ("/spec/pipeline/sources/0", "/spec/pipeline/sinks/0");
    // Where a field is set, its name and its value, and what the error has in it.
    let edits = [
        ("/spec/pipeline", "onError", json!({"skipLimit": 3}), ""),
        ("/spec/pipeline", "onError", json!({"skipLimit": "Unlimited"}), ""),
        ("/spec/pipeline", "dialect", Value::Null, ""),
        ("/spec", "checkpointing", Value::Null, ""),
        ("/spec", "restartStrategy", json!({"type": false}), ""),
        ("/spec", "podTemplate", json!({"spec": {"hostname": "a"}}), ""),
        (source, "datagen", json!({"fields": {"n": {"min": 1, "max": "9"}}}), ""),
        (sink, "notNull", json!("n"), ""),
        (sink, "notNull", json!(["n"]), ""),
        ("", "status", json!({"anything": 1}), ""),
        ("/metadata", "labels", json!({"team": "a"}), ""),
        ("", "sepc", json!({}), "'sepc' was unexpected"),
        ("", "kind", json!("Streamjob"), "$.kind"),
        ("", "apiVersion", json!("v1"), "$.apiVersion"),
        ("/metadata", "label", json!({}), "'label' was unexpected"),
        ("/metadata", "name", json!("A b"), "$.metadata.name"),
        ("/spec", "parallelism", json!(0), "$.spec.parallelism"),
        ("/spec", "checkpointing", json!({"interval": 10}), "$.spec.checkpointing.interval"),
        ("/spec/pipeline", "onError", json!({"skipLimit": true}), "skipLimit"),
        (source, "eventTime", json!({"lateness": "1s"}), "'column' is a required property"),
        (source, "datagen", json!({"fields": {"n": {"least": 1}}}), "'least' was unexpected"),
        (sink, "file", json!({"path": "out", "format": "Orc"}), "'Orc' is not one of"),
        (sink, "stdout", json!({"pretty": true}), "'pretty' was unexpected"),
    ];
    let edited = edits.iter().map(|(place, name, value, _)| {
        let mut document = valid.clone();
        document.pointer_mut(place).unwrap()[name] = value.clone();
        document
    });
    let documents: Vec<_> = edited.collect();
    let (Some(errors), project) = (errors(&documents), Project::new("")) else { return };
    for ((document, error), (.., wanted)) in documents.iter().zip(errors).zip(edits) {
        assert!(error.contains(wanted) && error.is_empty() == wanted.is_empty(), "{document}: {error}");
        project.write("job.yaml", document.to_string());
        assert_eq!(project.command(&["check", "job.yaml"]).status.success(), wanted.is_empty(), "{document}");
    }
}

#[test]
fn a_savepoint_is_described_and_a_resource_of_another_group_is_left_alone() {
    let savepoint = |spec| json!({"apiVersion": "streamjob.dev/v1alpha1", "kind": "Savepoint", "metadata": {"name": "a"}, "spec": spec});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {}});
    let Some(errors) = errors(&[savepoint(json!({"job": "a"})), secret, savepoint(json!({"jbo": "a"}))]) else {
        return;
    };
    assert_eq!(errors[..2], ["", ""]);
    assert!(errors[2].contains("'jbo' was unexpected"), "{}", errors[2]);
}
