//! The task that samples the meters. It does not run on the dataflow's thread, which may be the one that is stuck.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use streamjob_api::WorkerLoad;
use streamjob_worker::workload::Host;

use super::{
    meter::Meters,
    metrics::LoadMetrics,
    sample::{Sample, recent_load},
};

const INTERVAL: Duration = Duration::from_secs(1);
/// How many intervals pass between two reports.
const REPORT_EVERY: u64 = 2;
const KEPT_SAMPLES: usize = 120;

pub async fn sample_regularly(meters: Arc<Meters>, metrics: LoadMetrics, host: Arc<dyn Host>) {
    let first = Sample::take(&meters);
    // Every series is there from the start.
    metrics.add(&meters, &first.since(&first));
    let mut samples = VecDeque::from([first]);
    for turn in 1_u64.. {
        tokio::time::sleep(INTERVAL).await;
        let sample = Sample::take(&meters);
        samples.back().inspect(|last| metrics.add(&meters, &sample.since(last)));
        if samples.len() == KEPT_SAMPLES {
            samples.pop_front();
        }
        samples.push_back(sample);
        if let Some(load) = turn.is_multiple_of(REPORT_EVERY).then(|| recent_load(samples.make_contiguous())).flatten()
        {
            host.report_load(rounded(load));
        }
    }
}

/// An idle worker's report then stays as it is, and wakes nobody.
fn rounded(mut load: WorkerLoad) -> WorkerLoad {
    let round = |value: &mut f64, steps: f64| *value = (*value * steps).round() / steps;
    round(&mut load.seconds, 10.0);
    round(&mut load.busy, 100.0);
    for it in &mut load.operators {
        let known = [&mut it.lag_seconds, &mut it.arrivals, &mut it.lag_growth].into_iter().flatten();
        let others = [&mut it.rows_in, &mut it.rows_out, &mut it.keyed_rows, &mut it.busy, &mut it.blocked];
        known.chain(others).for_each(|value| round(value, 100.0));
    }
    load
}
