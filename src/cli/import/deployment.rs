//! Turns a FlinkDeployment, of Flink's own Kubernetes operator, into a job with `spec.flink`.

use std::{collections::BTreeMap, path::Path};

use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use streamjob_api::{Flink, FlinkProcess, Invalid, Restore, RestoreFrom, Spec, StreamJob, parse};
use streamjob_engine::script::{Remark, Secrets, lift_settings};

use super::pod_template;
use crate::cli::{error::Error, input, script::refuse};

const CONFIG: &str = "spec.flinkConfiguration";

/// What to say of a field that is left out.
const LEFT_OUT: [(&str, &str); 7] = [
    ("spec.flinkVersion", "the image tells its version, which must be 1.19 or later"),
    ("spec.job.upgradeMode", "an edit always resumes from a savepoint, or else from the last checkpoint"),
    ("spec.job.savepointTriggerNonce", "create a Savepoint instead"),
    ("spec.restartNonce", "use `kubectl streamjob restart` instead"),
    ("spec.jobManager.replicas", "a lost JobManager is replaced, and resumes from the last checkpoint"),
    ("spec.mode", "the job runs in standalone application mode"),
    ("spec.logConfiguration", "mount the files into Flink's conf folder with podTemplate"),
];

/// The job, its Secrets and the notes.
pub fn read(path: &Path, name: Option<&str>) -> Result<(StreamJob, Secrets, Vec<Remark>), Error> {
    let text = input::text(path)?;
    let advice = "the name of a script must end in .sql";
    let documents = input::documents(path, &text).map_err(|error| Error::Input(format!("{error}; {advice}")))?;
    let found: Vec<_> = documents.into_iter().filter(|document| document["kind"] == "FlinkDeployment").collect();
    let Ok([rest]) = <[_; 1]>::try_from(found) else {
        return Err(input::refuse(path, format!("exactly one document must have `kind: FlinkDeployment`; {advice}")));
    };
    let mut deployment = Deployment { rest, notes: Vec::new(), secrets: Secrets::default() };
    let remark = |it: &Invalid| Remark::new(line_of(&text, &it.field), it.to_string());
    let job = deployment.job(name).map_err(|invalid| refuse(path, &remark(&invalid)))?;
    let mut notes: Vec<_> = deployment.notes.iter().map(remark).collect();
    notes.sort();
    Ok((job, deployment.secrets, notes))
}

/// Whether the option `key` holds a password, a key or a token, alone or within its `value`.
fn is_secret(key: &str, value: &str) -> bool {
    let (key, value) = (key.to_ascii_lowercase(), value.to_ascii_lowercase());
    let parts = ["password", "secret", "jaas", "account.key", ".sas.", "auth-params", "basic-auth", "http-headers"];
    let is_named = |name: &str| {
        parts.iter().any(|part| name.contains(part))
            || ["key", "token", "credential", "credentials"].iter().any(|end| name.ends_with(end))
    };
    // As in `-Dname=value`, or in the query of a URL.
    let mut names = value.split([' ', '?', '&', ';']).filter_map(|pair| Some(pair.split_once('=')?.0));
    let mut hosts = value.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ']).next());
    is_named(&key)
        || names.any(is_named)
        || hosts.any(|host| host.rsplit_once('@').is_some_and(|it| it.0.contains(':')))
}

/// The line of `field`, or of the nearest field above it that is found.
fn line_of(text: &str, mut field: &str) -> usize {
    let mut found = text.lines().position(|line| line.contains("FlinkDeployment")).unwrap_or_default();
    for (at, line) in text.lines().enumerate().skip(found) {
        let key = line.split(':').next().unwrap_or_default().trim().trim_matches(['"', '\'']);
        if let Some(rest) =
            field.strip_prefix(key).filter(|it| !key.is_empty() && (it.is_empty() || it.starts_with('.')))
        {
            (found, field) = (at, rest.trim_start_matches('.'));
        }
    }
    found + 1
}

struct Deployment {
    /// What has not been carried over yet.
    rest: Value,
    notes: Vec<Invalid>,
    secrets: Secrets,
}

impl Deployment {
    fn take<T: DeserializeOwned>(&mut self, field: &str) -> Result<Option<T>, Invalid> {
        let value = self.rest.pointer_mut(&format!("/{}", field.replace('.', "/"))).map(Value::take);
        value.filter(|value| !value.is_null()).map(|value| parse(field, &value)).transpose()
    }

    fn note(&mut self, field: &str, text: &str) {
        self.notes.push(Invalid::new(field, text));
    }

    fn job(&mut self, name: Option<&str>) -> Result<StreamJob, Invalid> {
        if !self.rest["spec"]["job"].is_object() {
            return Err(Invalid::new("spec.job", "is missing, and a session cluster cannot be imported; add the job"));
        }
        let own_name = self.take::<String>("metadata.name")?;
        let name =
            name.or(own_name.as_deref()).ok_or_else(|| Invalid::new("metadata.name", "is missing; pass --name"))?;
        let mut job = StreamJob::new(name, Spec::default());
        job.metadata.namespace = self.take("metadata.namespace")?;
        job.metadata.labels = self.take("metadata.labels")?;
        let flink = self.flink(&mut job)?;
        let spec = &mut job.spec;
        let replicas = self.take::<u32>("spec.taskManager.replicas")?.map(|count| count.saturating_mul(flink.slots()));
        spec.parallelism = replicas.or(self.take("spec.job.parallelism")?).unwrap_or(spec.parallelism);
        spec.suspend = self.take::<String>("spec.job.state")?.filter(|state| state == "suspended").map(|_| true);
        if let Some(savepoint) = self.take("spec.job.initialSavepointPath")? {
            let token =
                self.take::<i64>("spec.job.savepointRedeployNonce")?.map_or("moved-in".into(), |it| it.to_string());
            let (from, allow_data_loss) = (RestoreFrom::Savepoint, self.take("spec.job.allowNonRestoredState")?);
            spec.restore = Some(Restore { token, from, checkpoint: None, savepoint: Some(savepoint), allow_data_loss });
        }
        spec.pod_template = self.pod_template()?;
        spec.flink = Some(flink);
        let rest = self.rest["spec"].take();
        self.note_rest("spec", &rest);
        // What other fields set, or what our operator has no use for, is refused one option at a time.
        while let Err(invalid) = spec.validate() {
            let key = invalid.field.strip_prefix("spec.flink.config.").unwrap_or_default();
            let config = spec.flink.as_mut().and_then(|flink| flink.config.as_mut()?.as_object_mut());
            if config.and_then(|config| config.remove(key)).is_none() {
                return Err(invalid);
            }
            self.note(
                &format!("{CONFIG}.{key}"),
                &format!("is left out; {}", invalid.problem.replace("remove it; ", "")),
            );
        }
        Ok(job)
    }

    /// Also sets those fields of `job` that Flink's configuration gives.
    fn flink(&mut self, job: &mut StreamJob) -> Result<Flink, Invalid> {
        let nested = Flink { config: self.take(CONFIG)?, ..Flink::default() };
        let text = |value: Value| value.as_str().map_or(value.to_string(), String::from);
        let mut config: BTreeMap<_, _> = nested.options().into_iter().map(|(key, value)| (key, text(value))).collect();
        // Each of these starts with its key in quotes.
        let about_key = |text: String| {
            let (key, problem) = text.trim_start_matches('\'').split_once("' ").unwrap_or_default();
            Invalid::new(format!("{CONFIG}.{key}"), problem)
        };
        self.notes.extend(lift_settings(&mut config, &mut job.spec).map_err(about_key)?.into_iter().map(about_key));
        self.bucket(&mut config, job);
        for (key, _) in config.extract_if(.., |key, value| is_secret(key, value) && !key.starts_with("kubernetes.")) {
            self.note(
                &format!("{CONFIG}.{key}"),
                "is left out, since it is secret; mount it from a Secret with podTemplate",
            );
        }
        for (key, _) in
            config.extract_if(.., |key, _| ["kubernetes.", "job.autoscaler."].iter().any(|it| key.starts_with(it)))
        {
            self.note(&format!("{CONFIG}.{key}"), "is left out, since it is for Flink's own operator");
        }
        let slots = config.remove("taskmanager.numberOfTaskSlots").map(|slots| slots.trim().parse()).transpose();
        let slots =
            slots.map_err(|_| Invalid::new(format!("{CONFIG}.taskmanager.numberOfTaskSlots"), "must be a number"))?;
        let mut process = |name: &str| {
            let memory = config.remove(&format!("{}.memory.process.size", name.to_lowercase()));
            let memory = self.take(&format!("spec.{name}.resource.memory"))?.or(memory);
            let process = FlinkProcess { memory, cpu: self.take(&format!("spec.{name}.resource.cpu"))? };
            Ok::<_, Invalid>(Some(process).filter(|process| *process != FlinkProcess::default()))
        };
        let (job_manager, task_manager) = (process("jobManager")?, process("taskManager")?);
        Ok(Flink {
            image: self
                .take("spec.image")?
                .ok_or_else(|| Invalid::new("spec.image", "is missing; name a Flink image"))?,
            jar: self.take::<String>("spec.job.jarURI")?.map(|uri| uri.trim_start_matches("local://").into()),
            entry_class: self.take("spec.job.entryClass")?,
            args: self.take::<Vec<Value>>("spec.job.args")?.map(|args| args.into_iter().map(text).collect()),
            config: Some(json!(config)).filter(|_| !config.is_empty()),
            slots,
            job_manager,
            task_manager,
        })
    }

    /// Gives the checkpoints' bucket its address and its keys.
    fn bucket(&mut self, config: &mut BTreeMap<String, String>, job: &mut StreamJob) {
        let secret_name = format!("{}-s3", job.name_any());
        let storage = job.spec.checkpointing.as_mut().and_then(|checkpointing| checkpointing.storage.as_mut());
        let Some(storage) = storage.filter(|storage| storage.url.starts_with("s3://")) else { return };
        let mut take = |keys: &[&str]| keys.iter().filter_map(|key| config.remove(*key)).next_back();
        storage.endpoint =
            take(&["s3.endpoint"]).map(|it| if it.contains("://") { it } else { format!("https://{it}") });
        storage.region = take(&["s3.endpoint.region"]);
        take(&["s3.path.style.access", "s3.path-style-access"]);
        let keys = [
            ("AWS_ACCESS_KEY_ID", take(&["s3.access-key", "s3.access.key"])),
            ("AWS_SECRET_ACCESS_KEY", take(&["s3.secret-key", "s3.secret.key"])),
        ];
        storage.secret_name = self.secrets.add(&secret_name, &keys);
    }

    fn pod_template(&mut self) -> Result<Option<Value>, Invalid> {
        let mut templates = Vec::from_iter(self.take("spec.podTemplate")?);
        for field in ["spec.jobManager.podTemplate", "spec.taskManager.podTemplate"] {
            if let Some(template) = self.take(field)? {
                templates.push(template);
                self.note(field, "is merged into podTemplate, which applies to both kinds of pod");
            }
        }
        Ok(pod_template::merged(templates, self.take("spec.serviceAccount")?, self.take("spec.imagePullPolicy")?))
    }

    fn note_rest(&mut self, field: &str, value: &Value) {
        let is_carried_over_in_part =
            ["spec", "job", "jobManager", "taskManager", "resource"].iter().any(|it| field.ends_with(it));
        match (value, LEFT_OUT.iter().find(|(known, _)| *known == field)) {
            (Value::Null, _) => {}
            (Value::Object(fields), _) if is_carried_over_in_part => {
                fields.iter().for_each(|(name, value)| self.note_rest(&format!("{field}.{name}"), value));
            }
            (_, Some((_, why))) => self.note(field, &format!("is left out; {why}")),
            (_, None) => self.note(field, "is left out, since a StreamJob has nothing like it"),
        }
    }
}
