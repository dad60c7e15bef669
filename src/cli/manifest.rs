//! Reading a manifest file.

use std::path::Path;

use kube::{Resource, ResourceExt};
use serde_json::Value;
use streamjob_api::{Invalid, StreamJob, nearest, parse, require};
#[cfg(feature = "pipeline")]
use streamjob_engine::script::JobName;

#[cfg(feature = "pipeline")]
use super::script;
use super::{error::Error, input, locate};

/// The valid jobs in a YAML or JSON file, or that of a script: at least one. Documents of other kinds are passed over.
pub fn read(path: &Path) -> Result<Vec<StreamJob>, Error> {
    #[cfg(feature = "pipeline")]
    if input::is_script(path) {
        return Ok(vec![script::open(path)?.job]);
    }
    let text = input::text(path)?;
    let documents = input::documents(path, &text);
    let found = documents.as_deref().map(job_documents).unwrap_or_default();
    if found.is_empty() && input::is_stdin(path) && looks_like_sql(&text) {
        return Err(input::refuse(path, "this looks like a script; give it as a file whose name ends in .sql"));
    } else if found.is_empty() {
        let advice = if documents?.iter().any(Value::is_string) { "; a script's name must end in .sql" } else { "" };
        return Err(input::refuse(path, format!("no document has `kind: StreamJob`{advice}")));
    }
    found.iter().map(|(number, it)| job(it).map_err(|invalid| located(path, &text, *number, &invalid))).collect()
}

/// Says where in the file `invalid` is. It is about the only job of the file, which has been read before.
#[cfg(feature = "pipeline")]
pub fn refuse(path: &Path, invalid: &Invalid) -> Error {
    let find = || {
        if input::is_script(path) {
            return Some(script::refuse(path, &script::read(path, None).ok()?.locate(invalid)));
        }
        let text = input::text(path).ok()?;
        let [(number, _)] = job_documents(&input::documents(path, &text).ok()?)[..] else { return None };
        Some(located(path, &text, number, invalid))
    };
    // To open a named pipe again would be to wait for another writer.
    let can_be_read_again = path.is_file() || input::is_stdin(path);
    can_be_read_again.then(find).flatten().unwrap_or_else(|| input::refuse(path, invalid))
}

fn located(path: &Path, text: &str, number: usize, invalid: &Invalid) -> Error {
    Error::Input(input::name(path) + &locate::describe(text, number, invalid))
}

/// Each with its number among the documents that are mappings.
fn job_documents(documents: &[Value]) -> Vec<(usize, &Value)> {
    let mappings = documents.iter().filter(|document| document.is_object()).enumerate();
    mappings.filter(|(_, document)| document["kind"] == *StreamJob::kind(&())).collect()
}

fn looks_like_sql(text: &str) -> bool {
    let is_verb = |word: &str| ["CREATE", "INSERT", "SELECT", "SET"].iter().any(|it| it.eq_ignore_ascii_case(word));
    text.lines().any(|line| line.split_whitespace().next().is_some_and(is_verb))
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
    let [job] =
        read(path)?.try_into().map_err(|_| input::refuse(path, "holds several jobs; put each in a file of its own"))?;
    Ok(job)
}

fn job(document: &Value) -> Result<StreamJob, Invalid> {
    let version = StreamJob::api_version(&());
    require(document["apiVersion"] == *version, "apiVersion", format!("must be {version}"))?;
    let mut job = StreamJob::new("", parse("spec", &document["spec"])?);
    job.metadata = parse("metadata", document.get("metadata").unwrap_or(&serde_json::json!({})))?;
    let known = serde_json::json!(job);
    let usual_fields = [["apiVersion", "kind", "metadata", "spec"], ["name", "namespace", "labels", "annotations"]];
    for (pointer, usual) in ["", "/metadata"].into_iter().zip(usual_fields) {
        for (name, value) in document.pointer(pointer).and_then(Value::as_object).into_iter().flatten() {
            let field = format!("{pointer}/{name}");
            let is_known = value.is_null() || field == "/status" || known.pointer(&field).is_some();
            let advice = nearest(name, usual)
                .map_or("check its spelling and its indentation".into(), |near| format!("did you mean `{near}`?"));
            require(is_known, field[1..].replace('/', "."), format!("unknown field; {advice}"))?;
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
