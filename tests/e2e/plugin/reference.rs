//! Generates docs/reference.md from the custom resource definitions.

use std::{collections::VecDeque, fs};

use serde_json::Value;

use crate::support::repository;

const PREFACE: &str = "# Field reference

Every field of the two resources, as `kubectl explain` also shows them. A duration is written as
`500ms`, `10s`, `1 min`, `1h30m` or `PT1M`.

This page is generated from the definitions. To change it, edit the comments in `crates/api`, and run
`STREAMJOB_BLESS=1 cargo test --test e2e plugin::reference`.
";

#[test]
fn the_field_reference_matches_the_definitions() {
    let page = PREFACE.to_owned() + &streamjob::api::crds().map(|crd| resource(&crd)).concat();
    let path = repository("docs/reference.md");
    if std::env::var("STREAMJOB_BLESS").is_ok_and(|value| value == "1") {
        fs::write(&path, &page).unwrap();
    }
    let way_out = "STREAMJOB_BLESS=1 cargo test --test e2e plugin::reference";
    assert!(fs::read_to_string(path).unwrap() == page, "docs/reference.md is out of date; run: {way_out}");
}

/// A section for each object. Objects with the same fields share that of the one nearest the root.
fn resource(crd: &Value) -> String {
    let (spec, version) = (&crd["spec"], &crd["spec"]["versions"][0]);
    let kind = text(&spec["names"]["kind"]);
    let root = &version["schema"]["openAPIV3Schema"];
    let mut objects: Vec<(String, &Value)> = Vec::new();
    let mut queue = VecDeque::from([(kind.to_owned(), root)]);
    while let Some((path, schema)) = queue.pop_front() {
        if schema["properties"].is_object() && section_of(&objects, schema).is_none() {
            queue.extend(fields(schema).map(|(name, field)| (format!("{path}.{name}"), element(field))));
            objects.push((path, schema));
        }
    }
    objects.sort_by(|(a, _), (b, _)| a.cmp(b));
    let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
    let sections = objects.iter().map(|(path, schema)| {
        let heading = match path == kind {
            true => format!("## {kind}\n\n`apiVersion: {api_version}`. {}", prose(&root["description"])),
            false => format!("### {path}"),
        };
        let rows: String = fields(schema).map(|(name, field)| row(&objects, schema, path, name, field)).collect();
        let rules: String = rules(schema).map(|rule| format!("- {rule}\n")).collect();
        let rules = if rules.is_empty() { rules } else { format!("\nRules:\n\n{rules}") };
        format!("\n{heading}\n\n| Field | Type | Meaning |\n|---|---|---|\n{rows}{rules}")
    });
    sections.collect()
}

fn row(objects: &[(String, &Value)], parent: &Value, path: &str, name: &str, field: &Value) -> String {
    let meaning = prose(&field["description"]);
    assert!(!meaning.is_empty(), "{path}.{name} has no doc comment");
    let mut notes = vec![kind(objects, field)];
    if parent["required"].as_array().is_some_and(|required| required.contains(&name.into())) {
        notes.push("required".into());
    }
    if path.contains(".spec") && !field["default"].is_null() {
        notes.push(format!("default `{}`", field["default"]));
    }
    // What follows from a number being unsigned goes without saying.
    let most = field["maximum"].as_f64().filter(|most| *most < f64::from(u32::MAX));
    match (field["minimum"].as_f64(), most) {
        (Some(least), Some(most)) => notes.push(format!("{least} to {most}")),
        (Some(least), None) if least != 0.0 => notes.push(format!("{least} or more")),
        _ => {}
    }
    for (limit, unit) in [("maxLength", "characters"), ("maxItems", "items")] {
        notes.extend(field[limit].as_u64().filter(|_| !is_duration(field)).map(|most| format!("up to {most} {unit}")));
    }
    format!("| `{name}` | {} | {meaning} |\n", notes.join(", "))
}

fn kind(objects: &[(String, &Value)], field: &Value) -> String {
    if let Some(values) = field["enum"].as_array() {
        return values.iter().filter_map(Value::as_str).map(|it| format!("`{it}`")).collect::<Vec<_>>().join(" or ");
    }
    if let Some(path) = section_of(objects, field) {
        return format!("[object](#{})", path.to_lowercase().replace('.', ""));
    }
    match text(&field["type"]) {
        "array" => format!("list of {}", kind(objects, &field["items"])),
        "object" if field["additionalProperties"].is_object() => {
            format!("map of {}", kind(objects, &field["additionalProperties"]))
        }
        "string" if field["format"] == "date-time" => "time".into(),
        _ if is_duration(field) => "duration".into(),
        "" if field["x-kubernetes-int-or-string"] == true => "integer or string".into(),
        "" => "string or list".into(),
        other => other.into(),
    }
}

fn is_duration(field: &Value) -> bool {
    rules(field).any(|rule| rule.starts_with("not a duration"))
}

fn section_of<'a>(objects: &'a [(String, &Value)], schema: &Value) -> Option<&'a str> {
    objects.iter().find(|(_, known)| known["properties"] == schema["properties"]).map(|(path, _)| path.as_str())
}

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// What a list holds, or else the field itself.
fn element(field: &Value) -> &Value {
    field.get("items").unwrap_or(field)
}

fn rules(schema: &Value) -> impl Iterator<Item = String> {
    schema["x-kubernetes-validations"].as_array().into_iter().flatten().map(|rule| {
        let field = rule["fieldPath"].as_str().map(|path| format!("{} ", path.trim_start_matches('.')));
        field.unwrap_or_default() + &prose(&rule["message"])
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// One line that can stand in a table's cell.
fn prose(value: &Value) -> String {
    text(value).split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
