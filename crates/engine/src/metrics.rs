//! What a pipeline adds to a worker's `/metrics`. Counters start at 0 in each attempt.

use std::sync::atomic::AtomicU64;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{counter::Counter, family::Family, gauge::Gauge},
};

pub type ByLabel<M> = Family<[(&'static str, String); 1], M>;

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    steps: ByLabel<Counter>,
    sinks: ByLabel<Counter>,
    skips: ByLabel<Counter>,
    watermarks: ByLabel<Gauge<f64, AtomicU64>>,
    state: ByLabel<Gauge>,
    pub state_disk: Gauge,
    pub retries: Counter,
    pub late: Counter,
}

fn labelled<M: Clone + Default>(family: &ByLabel<M>, label: &'static str, value: &str) -> M {
    family.get_or_create(&[(label, value.to_owned())]).clone()
}

impl Metrics {
    pub fn step_records(&self, step: &str) -> Counter {
        labelled(&self.steps, "step", step)
    }

    pub fn sink_records(&self, sink: &str) -> Counter {
        labelled(&self.sinks, "sink", sink)
    }

    pub fn skips(&self, stage: &str) -> Counter {
        labelled(&self.skips, "stage", stage)
    }

    pub fn set_watermark(&self, source: &str, micros: i64) {
        labelled(&self.watermarks, "source", source).set(micros as f64 / 1e6);
    }

    pub fn set_state_bytes(&self, step: &str, bytes: u64) {
        labelled(&self.state, "step", step).set(bytes.cast_signed());
    }
}

impl Collector for Metrics {
    fn encode(&self, encoder: DescriptorEncoder) -> std::fmt::Result {
        let all: [(&str, &str, &dyn EncodeMetric); 8] = [
            ("streamjob_step_records", "Rows that a source or a step put out.", &self.steps),
            ("streamjob_sink_records", "Rows that a sink was given.", &self.sinks),
            ("streamjob_skipped_records", "Records skipped under onError.", &self.skips),
            ("streamjob_retries", "Tries that were repeated under onError.", &self.retries),
            ("streamjob_late_records", "Rows left out of a window that had closed.", &self.late),
            ("streamjob_watermark_seconds", "A source's watermark, in seconds since 1970.", &self.watermarks),
            ("streamjob_state_bytes", "The size of a step's keys and values on this worker.", &self.state),
            ("streamjob_state_disk_bytes", "The size of the state files on this worker's disk.", &self.state_disk),
        ];
        encode_all(encoder, &all)
    }
}

/// Each of `metrics` comes with its name and its help text.
pub fn encode_all(mut encoder: DescriptorEncoder, metrics: &[(&str, &str, &dyn EncodeMetric)]) -> std::fmt::Result {
    metrics.iter().try_for_each(|(name, help, metric)| {
        metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
    })
}
