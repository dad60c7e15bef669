//! Reading a manifest file.

use std::path::Path;

use kube::{Resource, ResourceExt};
use serde_json::Value;
use streamjob_api::{Invalid, StreamJob, parse, require};
#[cfg(feature = "pipeline")]
use streamjob_engine::script::JobName;

#[cfg(feature = "pipeline")]
use super::script;
use super::{error::Error, input};

/// The valid jobs in a YAML or JSON file, or that of a script: at least one. Documents of other kinds are passed over.
pub fn read(path: &Path) -> Result<Vec<StreamJob>, Error> {
    #[cfg(feature = "pipeline")]
    if input::is_script(path) {
        let imported = script::read(path, None)?;
        script::print_notes(path, &imported.notes);
        return Ok(vec![imported.job]);
    }
    let refuse = |problem: String| input::refuse(path, problem);
    let documents = input::documents(path, &input::text(path)?)?;
    let jobs = documents.iter().filter(|document| document["kind"] == *StreamJob::kind(&()));
    let jobs: Vec<_> = jobs.map(job).collect::<Result<_, _>>().map_err(|invalid| refuse(invalid.to_string()))?;
    let advice = if documents.iter().any(Value::is_string) { "; a script's name must end in .sql" } else { "" };
    if jobs.is_empty() { Err(refuse(format!("no document has `kind: StreamJob`{advice}"))) } else { Ok(jobs) }
}

/// The jobs of which `jobs` are an edit. A script that names no job is taken for an earlier form of the first.
#[cfg_attr(not(feature = "pipeline"), expect(unused_variables))]
pub fn read_earlier(path: &Path, jobs: &[StreamJob]) -> Result<Vec<StreamJob>, Error> {
    #[cfg(feature = "pipeline")]
    if let Some(job) = jobs.first().filter(|_| input::is_script(path)) {
        return Ok(vec![script::read(path, Some(JobName::ByDefault(&job.name_any())))?.job]);
    }
    read(path)
}

/// The only job in a file.
pub fn read_one(path: &Path) -> Result<StreamJob, Error> {
    let [job] = read(path)?
        .try_into()
        .map_err(|_| Error::Input(format!("{}: holds several jobs; put each in a file of its own", path.display())))?;
    Ok(job)
}

fn job(document: &Value) -> Result<StreamJob, Invalid> {
    let version = StreamJob::api_version(&());
    require(document["apiVersion"] == *version, "apiVersion", format!("must be {version}"))?;
    let mut job = StreamJob::new("", parse("spec", &document["spec"])?);
    job.metadata = parse("metadata", document.get("metadata").unwrap_or(&serde_json::json!({})))?;
    let known = serde_json::json!(job);
    for pointer in ["", "/metadata"] {
        for (name, value) in document.pointer(pointer).and_then(Value::as_object).into_iter().flatten() {
            let field = format!("{pointer}/{name}");
            let is_known = value.is_null() || field == "/status" || known.pointer(&field).is_some();
            require(is_known, field[1..].replace('/', "."), "unknown field; check its spelling and its indentation")?;
        }
    }
    for (field, name) in [("metadata.name", Some(job.name_any())), ("metadata.namespace", job.namespace())] {
        let problem =
            "must have 1 to 63 lower-case letters, digits, hyphens and dots, and start and end with a letter or digit";
        require(name.is_none_or(|name| is_name(&name)), field, problem)?;
    }
    job.spec.validate()?;
    #[cfg(feature = "pipeline")]
    job.spec.pipeline.iter().try_for_each(streamjob_engine::check)?;
    Ok(job)
}

fn is_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let allowed = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 63 && name.split('.').all(is_label)
}
