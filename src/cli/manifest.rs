//! Reading a manifest file.

use std::{fs::File, io::Read, path::Path};

use kube::{Resource, ResourceExt};
use serde_json::Value;
use streamjob_api::{Invalid, StreamJob, parse, require};

use super::error::Error;

/// The API server stores nothing much larger.
const MAX_BYTES: u64 = 1 << 20;

/// The valid jobs in a YAML or JSON file: at least one. Documents of other kinds are passed over.
pub fn read(path: &Path) -> Result<Vec<StreamJob>, Error> {
    let refuse = |problem: String| Error::Input(format!("{}: {problem}", path.display()));
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(error.to_string()))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse("a manifest may have at most 1 MiB".into()));
    }
    let text = String::from_utf8(bytes).map_err(|_| refuse("not UTF-8; save it as UTF-8".into()))?;
    // No snippet in the error: the lines around it may be a Secret's.
    let options = serde_saphyr::options! { with_snippet: false };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| refuse(error.to_string()))?;
    let jobs = documents.iter().filter(|document| document["kind"] == *StreamJob::kind(&()));
    let jobs: Vec<_> = jobs.map(job).collect::<Result<_, _>>().map_err(|invalid| refuse(invalid.to_string()))?;
    if jobs.is_empty() { Err(refuse("no document has `kind: StreamJob`".into())) } else { Ok(jobs) }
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
