//! Reports that memory is running out while there is still time to act.

use std::{sync::Arc, time::Duration};

use streamjob_api::protocol::MemoryUse;

use crate::state::WorkerState;

/// Use is reported from this share of the limit on. A checkpoint or a restore may take most of the rest.
const NEAR_PERCENT: u64 = 70;
const PERIOD: Duration = Duration::from_secs(1);

pub(crate) async fn watch(state: Arc<WorkerState>, limit: u64) {
    loop {
        let peak = std::fs::read_to_string("/proc/self/status").ok().and_then(|status| peak(&status));
        if let Some(peak) = peak.filter(|peak| peak * 100 >= limit * NEAR_PERCENT) {
            state.update(|report| report.memory = Some(MemoryUse { peak_mib: peak >> 20, limit_mib: limit >> 20 }));
        }
        tokio::time::sleep(PERIOD).await;
    }
}

/// The peak, since a checkpoint's copy of the state comes and goes between two samples. It leaves out
/// the pages of the executable, which the kernel drops before it kills.
fn peak(status: &str) -> Option<u64> {
    let kib = |field| {
        let value = status.lines().find_map(|line| line.strip_prefix(field))?;
        value.split_whitespace().next()?.parse::<u64>().ok()
    };
    Some(kib("VmHWM:")?.saturating_sub(kib("RssFile:")?) << 10)
}
