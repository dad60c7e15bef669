//! What the operator tells Prometheus.

use std::{collections::BTreeMap, sync::atomic::AtomicU64};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use streamjob_api::{Bottleneck, Duration, Load, Phase, Reason, Status, Timestamp};

use super::resource::Name;

type Labels = Vec<(&'static str, String)>;

/// What is kept of a job between scrapes.
#[derive(Default)]
struct JobMetrics {
    phase: Phase,
    stalled: bool,
    last_checkpoint: Option<Timestamp>,
    interval: Option<Duration>,
    lag: Option<u64>,
    load: Option<Load>,
    wal: Option<u64>,
    restarts: BTreeMap<String, u64>,
}

pub struct Metrics {
    leader: Gauge,
    recovery: Histogram,
    jobs: Mutex<BTreeMap<Name, JobMetrics>>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            leader: Gauge::default(),
            recovery: Histogram::new(exponential_buckets(0.25, 2.0, 12)),
            jobs: Mutex::default(),
        }
    }
}

impl Metrics {
    pub fn lead(&self) {
        self.leader.set(1);
    }

    /// Records a job's step from status `old` to `new`, which may be the same.
    pub fn observe(&self, name: &Name, old: &Status, new: &Status, interval: Option<Duration>) {
        let mut jobs = self.jobs.lock();
        // Series start at zero, or `increase` would miss the first restart.
        let mut restarts = jobs.remove(name).map(|metrics| metrics.restarts).unwrap_or_else(|| {
            let reasons =
                [Reason::Crashed, Reason::OOMKilled, Reason::Unresponsive, Reason::PodDeleted, Reason::Disrupted];
            reasons.map(|reason| (reason.to_string(), 0)).into()
        });
        if let Some(failure) = new.failures.last() {
            if failure.attempt == old.attempt && new.attempt > old.attempt && new.failures != old.failures {
                *restarts.entry(failure.reason.to_string()).or_default() += 1;
            }
            if old.phase == Phase::Restarting && new.phase == Phase::Running && failure.attempt + 1 == new.attempt {
                self.recovery.observe(Duration::between(failure.time, Timestamp::now()).std().as_secs_f64());
            }
        }
        let stalled = new.condition("Stalled").is_some_and(|condition| condition.status == "True");
        let last_checkpoint = new.last_checkpoint.map(|checkpoint| checkpoint.time);
        jobs.insert(
            name.clone(),
            JobMetrics {
                phase: new.phase,
                stalled,
                last_checkpoint,
                interval,
                lag: new.lag,
                load: new.load.clone(),
                wal: new.retained_wal_bytes,
                restarts,
            },
        );
    }

    pub fn forget(&self, name: &Name) {
        self.jobs.lock().remove(name);
    }

    pub fn encode(&self) -> String {
        let mut registry = Registry::default();
        registry.register("streamjob_operator_leader", "Whether this replica leads", self.leader.clone());
        registry.register(
            "streamjob_recovery_seconds",
            "From a failure until the job runs again",
            self.recovery.clone(),
        );
        let restarts = Family::<Labels, Counter>::default();
        registry.register("streamjob_restarts", "Restarts, by the reason of the failure", restarts.clone());
        let [phase, stalled, checkpoint, interval, lag, lag_seconds, busy, bottleneck, wal] = [
            ("streamjob_job_phase", "1 for the job's phase"),
            ("streamjob_job_stalled", "Whether the job needs a person"),
            ("streamjob_job_last_checkpoint_timestamp_seconds", "When the newest checkpoint was committed"),
            ("streamjob_job_checkpoint_interval_seconds", "The time between checkpoints that the spec asks for"),
            ("streamjob_job_lag_records", "The records that wait in the sources"),
            ("streamjob_job_lag_seconds", "How long the oldest of them has waited"),
            ("streamjob_job_busy_ratio", "The share of its time that the busiest worker works"),
            ("streamjob_job_bottleneck", "1 for the source, step or sink that limits the job"),
            ("streamjob_job_retained_wal_bytes", "The WAL that PostgreSQL keeps for the job's replication slot"),
        ]
        .map(|(name, help)| {
            let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
            registry.register(name, help, family.clone());
            family
        });
        for (name, job) in self.jobs.lock().iter() {
            let labels: Labels = vec![("namespace", name.namespace.clone()), ("job_name", name.name.clone())];
            let with = |label, value: String| [labels.clone(), vec![(label, value)]].concat();
            phase.get_or_create(&with("phase", job.phase.to_string())).set(1.0);
            let load = job.load.as_ref();
            if let Some(Bottleneck { kind, name, cause }) = load.and_then(|load| load.bottleneck.as_ref()) {
                let what = vec![("kind", kind.word().into()), ("name", name.clone())];
                bottleneck.get_or_create(&[with("cause", format!("{cause:?}")), what].concat()).set(1.0);
            }
            for (family, value) in [
                (&stalled, Some(f64::from(job.stalled))),
                (&checkpoint, job.last_checkpoint.map(|time| time.as_second() as f64)),
                (&interval, job.interval.map(|interval| interval.std().as_secs_f64())),
                (&lag, job.lag.map(|lag| lag as f64)),
                (&lag_seconds, load.and_then(|load| load.lag_seconds).map(|seconds| seconds as f64)),
                (&busy, load.map(|load| f64::from(load.busy_percent) / 100.0)),
                (&wal, job.wal.map(|bytes| bytes as f64)),
            ] {
                value.map(|value| family.get_or_create(&labels).set(value));
            }
            for (reason, count) in &job.restarts {
                restarts.get_or_create(&with("reason", reason.clone())).inc_by(*count);
            }
        }
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bottleneck_is_exported_for_as_long_as_the_status_names_it() {
        let (metrics, name) = (Metrics::default(), Name { namespace: "a".into(), name: "j".into() });
        let bottleneck = json!({"kind": "Sink", "name": "orders", "cause": "Blocked"});
        let load = serde_json::from_value(json!({"lagSeconds": 90, "busyPercent": 25, "bottleneck": bottleneck}));
        let behind = Status { load: Some(load.unwrap()), ..Status::default() };
        metrics.observe(&name, &behind, &behind, None);
        let lines = [
            r#"streamjob_job_lag_seconds{namespace="a",job_name="j"} 90"#,
            r#"streamjob_job_busy_ratio{namespace="a",job_name="j"} 0.25"#,
            r#"streamjob_job_bottleneck{namespace="a",job_name="j",cause="Blocked",kind="sink",name="orders"} 1"#,
        ];
        assert_eq!(lines.map(|line| metrics.encode().contains(line)), [true; 3], "{}", metrics.encode());
        metrics.observe(&name, &behind, &Status::default(), None);
        assert_eq!(lines.map(|line| metrics.encode().contains(line)), [false; 3]);
    }
}
