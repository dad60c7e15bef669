//! The load, as a worker's `/metrics` shows it.

use std::sync::atomic::AtomicU64;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{counter::Counter, family::Family, gauge::Gauge},
};
use streamjob_api::WorkerLoad;
use streamjob_worker::clock::now;

use super::meter::Meters;
use crate::metrics::{ByLabel, encode_all};

type ByOperator<M> = Family<[(&'static str, String); 2], M>;
type Seconds = Counter<f64, AtomicU64>;
type Level = Gauge<f64, AtomicU64>;

#[derive(Clone, Debug, Default)]
pub struct LoadMetrics {
    rows_in: ByOperator<Counter>,
    rows_out: ByOperator<Counter>,
    keyed_rows: ByOperator<Counter>,
    busy: ByOperator<Seconds>,
    blocked: ByOperator<Seconds>,
    idle: ByOperator<Seconds>,
    watermark_delay: ByOperator<Level>,
    lag: ByLabel<Gauge>,
    lag_seconds: ByLabel<Level>,
    worker_busy: Seconds,
}

impl LoadMetrics {
    /// `load` covers the time since the last call.
    pub(super) fn add(&self, meters: &Meters, load: &WorkerLoad) {
        self.worker_busy.inc_by(load.busy * load.seconds);
        for (meter, it) in meters.all().zip(&load.operators) {
            let labels = [("kind", it.kind.word().to_owned()), ("name", it.name.clone())];
            for (family, rows) in [
                (&self.rows_in, &meter.rows_in),
                (&self.rows_out, &meter.rows_out),
                (&self.keyed_rows, &meter.keyed_rows),
            ] {
                let counter = family.get_or_create(&labels);
                counter.inc_by(rows.get() - counter.get());
            }
            let idle = (1.0 - it.busy - it.blocked).max(0.0);
            for (family, share) in [(&self.busy, it.busy), (&self.blocked, it.blocked), (&self.idle, idle)] {
                family.get_or_create(&labels).inc_by(share * load.seconds);
            }
            match *meter.watermark.lock() {
                Some(micros) => {
                    _ = self.watermark_delay.get_or_create(&labels).set(now() as f64 / 1e3 - micros as f64 / 1e6)
                }
                None => _ = self.watermark_delay.remove(&labels),
            }
            if let Some((records, seconds)) = it.lag.zip(it.lag_seconds) {
                let labels = [("source", it.name.clone())];
                self.lag.get_or_create(&labels).set(records.cast_signed());
                self.lag_seconds.get_or_create(&labels).set(seconds);
            }
        }
    }
}

impl Collector for LoadMetrics {
    fn encode(&self, encoder: DescriptorEncoder) -> std::fmt::Result {
        let all: [(&str, &str, &dyn EncodeMetric); 10] = [
            ("streamjob_rows_in", "Rows that a source, a step or a sink took.", &self.rows_in),
            ("streamjob_rows_out", "Rows that it passed on or wrote.", &self.rows_out),
            ("streamjob_keyed_rows", "Rows that it got because this worker owns their keys.", &self.keyed_rows),
            ("streamjob_busy_seconds", "Time in which it worked.", &self.busy),
            ("streamjob_blocked_seconds", "Time in which it waited for what comes after it.", &self.blocked),
            ("streamjob_idle_seconds", "Time in which it was neither busy nor blocked.", &self.idle),
            ("streamjob_watermark_delay_seconds", "How far its watermark is behind the clock.", &self.watermark_delay),
            ("streamjob_source_lag_records", "Records that wait in this worker's partitions.", &self.lag),
            ("streamjob_source_lag_seconds", "How long the oldest of them has waited.", &self.lag_seconds),
            ("streamjob_worker_busy_seconds", "Time in which this worker's busiest part worked.", &self.worker_busy),
        ];
        encode_all(encoder, &all)
    }
}
