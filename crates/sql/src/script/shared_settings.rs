//! Flink's settings for checkpoints, restarts and parallelism, which a script and a FlinkDeployment both have.

use std::collections::BTreeMap;

use streamjob_api::{Checkpointing, Duration, RestartStrategy, Spec, Storage};

use super::{
    options::Options,
    remark::{Notes, Result},
    syntax::Entry,
};

/// Moves those of `settings` into `spec` that it has fields for. An error names the setting.
pub fn lift_settings(
    settings: &mut BTreeMap<String, String>,
    spec: &mut Spec,
) -> std::result::Result<Vec<String>, String> {
    let notes = Notes::default();
    let entries = std::mem::take(settings).into_iter().map(|(key, value)| Entry { key, value, line: 0 });
    let mut options = Options::new(entries, 0, &notes);
    lift(&mut options, spec, true).map_err(|remark| remark.text)?;
    settings.extend(options.take_matching(&["*"]).into_iter().map(|entry| (entry.key, entry.value)));
    Ok(notes.into_vec().into_iter().map(|note| note.text).collect())
}

/// A job that `has_code` may turn checkpoints on there.
pub(super) fn lift(options: &mut Options, spec: &mut Spec, has_code: bool) -> Result<()> {
    spec.parallelism = options.read("parallelism.default", Entry::number)?.unwrap_or(1);
    spec.checkpointing = checkpointing(options, has_code)?;
    spec.restart_strategy = restart_strategy(options)?;
    Ok(())
}

fn checkpointing(options: &mut Options, has_code: bool) -> Result<Option<Checkpointing>> {
    let interval = options.read("execution.checkpointing.interval", Entry::duration)?;
    let timeout = options.take("execution.checkpointing.timeout");
    let retain = options.take_any(&["execution.checkpointing.num-retained", "state.checkpoints.num-retained"]);
    let folder = options.take_any(&["execution.checkpointing.dir", "state.checkpoints.dir"]);
    if let Some(folder) = folder.as_ref().filter(|_| has_code && interval.is_none()) {
        options.note(folder, "turns checkpointing on; set its interval, unless the job's code does");
    } else if interval.is_none_or(|interval| interval == Duration::ZERO) {
        for entry in [timeout, retain, folder].iter().flatten() {
            options.note(entry, "has no effect without 'execution.checkpointing.interval'");
        }
        return Ok(None);
    }
    let storage = folder.and_then(|folder| {
        let storage = Storage { url: storage_url(&folder.value), ..Storage::default() };
        if storage.validate("").is_err() {
            options.note(
                &folder,
                &format!("is left out, so the operator's storage is used; it is none of {}", Storage::URLS),
            );
            return None;
        }
        Some(storage)
    });
    let (timeout, retain) = (timeout.as_ref().map(Entry::duration).transpose()?, retain.as_ref().map(Entry::number));
    Ok(Some(Checkpointing { interval, timeout, retain: retain.transpose()?, storage, ..Checkpointing::default() }))
}

/// A place as Flink names it, with our name for its scheme.
pub(super) fn storage_url(url: &str) -> String {
    match url.split_once(':') {
        Some(("s3a" | "s3p" | "s3n", rest)) => format!("s3:{rest}"),
        Some(("file", rest)) => format!("file://{}", rest.strip_prefix("//").unwrap_or(rest)),
        None if url.starts_with('/') => format!("file://{url}"),
        _ => url.into(),
    }
}

fn restart_strategy(options: &mut Options) -> Result<Option<RestartStrategy>> {
    let choices = [
        (["none", "off", "disable"], "None"),
        (["fixed-delay", "fixeddelay", "fixed-delay"], "FixedDelay"),
        (["failure-rate", "failurerate", "failure-rate"], "FailureRate"),
        (["exponential-delay", "exponentialdelay", "exponential-delay"], "ExponentialDelay"),
    ];
    let strategy = options.take_any(&["restart-strategy.type", "restart-strategy"]).map(|entry| {
        let Some((names, kind)) = choices.iter().find(|(names, _)| names.iter().any(|name| entry.is(name))) else {
            return entry.refuse("must be none, fixed-delay, failure-rate or exponential-delay");
        };
        let mut take = |name: &str| options.take(&format!("restart-strategy.{}.{name}", names[0]));
        let mut duration = |name: &str| take(name).as_ref().map(Entry::duration).transpose();
        let (delay, interval) = (duration("delay")?, duration("failure-rate-interval")?);
        let (initial_delay, max_delay) = (duration("initial-backoff")?, duration("max-backoff")?);
        let reset_after = duration("reset-backoff-threshold")?;
        let attempts = take("attempts").or(take("attempts-before-reset-backoff"));
        Ok(RestartStrategy {
            kind: (*kind).into(),
            attempts: attempts.filter(|it| !it.is("infinite")).as_ref().map(Entry::number).transpose()?,
            max_failures: take("max-failures-per-interval").as_ref().map(Entry::number).transpose()?,
            multiplier: take("backoff-multiplier").as_ref().map(Entry::number).transpose()?,
            jitter: take("jitter-factor").as_ref().map(Entry::number).transpose()?,
            delay,
            interval,
            initial_delay,
            max_delay,
            reset_after,
        })
    });
    for entry in options.take_matching(&["restart-strategy.*"]) {
        options.note(&entry, "is no setting of the strategy that 'restart-strategy.type' chooses, and is left out");
    }
    strategy.transpose()
}
