//! A timeout that does not blame a peer for a pause of this process.

use std::{pin::pin, time::Duration};

/// Waits for `task` in ten short timeouts instead of one long one. However long this process is
/// paused or starved, that uses up only one of them.
pub(crate) async fn within<T>(limit: Duration, task: impl Future<Output = T>) -> Option<T> {
    const SLICES: u32 = 10;
    let mut task = pin!(task);
    for _ in 0..SLICES {
        if let Ok(value) = tokio::time::timeout(limit / SLICES, &mut task).await {
            return Some(value);
        }
    }
    None
}
