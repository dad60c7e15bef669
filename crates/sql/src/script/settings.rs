//! What SET means for the job.

use streamjob_api::{Duration, Spec};

use super::{
    options::Options,
    origin::{Origins, Sql},
    remark::{Notes, Result},
    session::Settings,
    shared_settings,
    syntax::Entry,
};

const TIME_ZONE: &str = "table.local-time-zone";
const STATE_TTL: &str = "table.exec.state.ttl";
const IDLE_TIMEOUT: &str = "table.exec.source.idle-timeout";
const NOT_NULL: &str = "table.exec.sink.not-null-enforcer";

/// The settings that would change the answers, each with the only value that is supported.
const FIXED: [(&str, &str); 12] = [
    ("table.sql-dialect", "default"),
    ("table.exec.legacy-cast-behaviour", "disabled"),
    ("table.exec.sink.type-length-enforcer", "ignore"),
    ("table.exec.sink.nested-constraint-enforcer", "ignore"),
    ("table.exec.emit.early-fire.enabled", "false"),
    ("table.exec.emit.late-fire.enabled", "false"),
    ("table.exec.emit.allow-lateness", "0"),
    ("table.exec.sort.non-temporal.enabled", "false"),
    ("table.exec.sort.default-limit", "-1"),
    ("table.legacy-nested-row-nullability", "false"),
    ("table.column-expansion-strategy", ""),
    ("table.dynamic-table-options.enabled", "true"),
];

/// The fields of a manifest that settings become, each with what the keys of those settings start with.
const FIELDS: [(&str, &str); 8] = [
    ("spec.parallelism", "parallelism.default"),
    ("spec.checkpointing", "execution.checkpointing.interval"),
    ("spec.checkpointing.timeout", "execution.checkpointing.timeout"),
    ("spec.checkpointing.retain", "execution.checkpointing.num-retained"),
    ("spec.checkpointing.retain", "state.checkpoints.num-retained"),
    ("spec.restartStrategy", "restart-strategy"),
    ("spec.pipeline.timeZone", TIME_ZONE),
    ("spec.pipeline.stateTtl", STATE_TTL),
];

/// The settings that sources, steps and sinks go by.
#[derive(Default)]
pub struct JobSettings {
    /// That of `pipeline.name`.
    pub name: Option<String>,
    /// `None` for UTC.
    pub time_zone: Option<String>,
    pub state_ttl: Option<Duration>,
    pub idle_after: Option<Duration>,
    /// Whether a row with a null in a NOT NULL column of its sink is dropped, and not an error.
    pub drops_nulls: bool,
    pub is_batch: bool,
    pub bucket: Bucket,
}

/// How S3 is reached.
#[derive(Default)]
pub struct Bucket {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub keys: Vec<(&'static str, Option<String>)>,
}

/// `history` has the settings of each statement that writes, and then those at the end of the script.
pub fn apply(history: &[Settings], spec: &mut Spec, origins: &mut Origins, notes: &Notes) -> Result<JobSettings> {
    let [earlier @ .., settings, at_end] = history else { return Ok(JobSettings::default()) };
    let differs = |entry: &&Entry, other: &Settings| other.get(&entry.key).is_none_or(|it| it.value != entry.value);
    for entry in at_end.values().filter(|entry| differs(entry, settings)) {
        notes.add(entry.line, format!("'{}' is set after the last INSERT, so it has no effect", entry.key));
    }
    for other in earlier {
        let replaced = other.values().filter(|entry| differs(entry, settings));
        for entry in replaced.chain(settings.values().filter(|entry| differs(entry, other))) {
            let problem = "does not hold for every INSERT, but the script becomes one job";
            if [TIME_ZONE, STATE_TTL, NOT_NULL].iter().chain(FIXED.iter().map(|it| &it.0)).any(|key| entry.key == *key)
            {
                return entry.refuse(&format!("{problem}; set it once before them, or split the script"));
            }
            notes.add(entry.line, format!("'{}' {problem}, with the settings of the last", entry.key));
        }
    }
    for (field, start) in FIELDS {
        if let Some(entry) = settings.values().find(|entry| entry.key.starts_with(start)) {
            origins.add(field, format!("'{start}'"), entry.line, Sql::default());
        }
    }
    let mut options = Options::new(settings.values().cloned(), 1, notes);
    shared_settings::lift(&mut options, spec, false)?;
    let job = job_settings(&mut options)?;
    refuse_others(&mut options)?;
    options.misspelt();
    options.tuning(&["*"]);
    Ok(job)
}

fn job_settings(options: &mut Options) -> Result<JobSettings> {
    let is_utc = |zone: &Entry| ["UTC", "Etc/UTC", "GMT", "Z", "default"].iter().any(|name| zone.is(name));
    let modes = [("streaming", false), ("batch", true), ("automatic", false)];
    let mut s3 = |names: &[&str]| {
        let keys =
            ["s3.", "fs.s3a.", "s3a.", "presto.s3."].map(|start| names.iter().map(move |it| format!("{start}{it}")));
        keys.into_iter().flatten().filter_map(|key| options.text(&key)).last()
    };
    let bucket = Bucket {
        endpoint: s3(&["endpoint"]).map(|it| if it.contains("://") { it } else { format!("https://{it}") }),
        region: s3(&["endpoint.region", "region"]),
        keys: vec![
            ("AWS_ACCESS_KEY_ID", s3(&["access-key", "access.key"])),
            ("AWS_SECRET_ACCESS_KEY", s3(&["secret-key", "secret.key"])),
        ],
    };
    Ok(JobSettings {
        name: options.text("pipeline.name"),
        time_zone: options.take(TIME_ZONE).filter(|zone| !is_utc(zone)).map(|zone| zone.value),
        state_ttl: options.read(STATE_TTL, Entry::duration)?.filter(|ttl| *ttl > Duration::ZERO),
        idle_after: options.read(IDLE_TIMEOUT, Entry::duration)?,
        drops_nulls: options.read(NOT_NULL, |it| it.one_of(&[("error", false), ("drop", true)]))? == Some(true),
        is_batch: options
            .take_any(&["execution.runtime-mode", "execution.type"])
            .map(|it| it.one_of(&modes))
            .transpose()?
            == Some(true),
        bucket,
    })
}

fn refuse_others(options: &mut Options) -> Result<()> {
    let lateness = "table.exec.emit.allow-lateness";
    if options.get(lateness).is_some_and(|entry| entry.duration().is_ok_and(|time| time == Duration::ZERO)) {
        options.take(lateness);
    }
    for (key, value) in FIXED {
        options.only(key, value, "remove it, or run the job on Flink with `spec.flink`")?;
    }
    match options.take_any(&["execution.state-recovery.path", "execution.savepoint.path"]) {
        Some(entry) => entry.refuse(
            "names a savepoint of Flink's, which only Flink can read; remove it to start with empty state, or run the \
             job with `spec.flink`",
        ),
        None => Ok(()),
    }
}
