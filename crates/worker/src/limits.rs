//! How much memory and disk this worker may use for state.

use std::path::PathBuf;

use streamjob_api::{
    Size, Spec, StateSettings,
    protocol::{StartOrder, env},
};

/// What a worker needs apart from state, however little it does.
const RESERVED: u64 = 128 << 20;
const LEAST_MEMORY: u64 = 16 << 20;
const MEMORY_WITHOUT_LIMIT: u64 = 2 << 30;
const MOST_SINK_MEMORY: u64 = 512 << 20;
/// More than any machine has, and small enough to calculate with.
const UNLIMITED: u64 = 1 << 50;

/// `spec.pipeline.state` with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateLimits {
    /// Bytes of memory for tables.
    pub memory: u64,
    /// Bytes of memory for each sink that buffers rows.
    pub sink_memory: u64,
    /// Bytes in `folder`. It is below the volume's size, at which the pod would be evicted.
    pub disk: u64,
    /// It has other uses too, so make a folder of your own in it.
    pub folder: PathBuf,
    /// No other worker uses `folder`, and this one's earlier attempts have ended.
    pub is_own_folder: bool,
}

impl StateLimits {
    /// The limits of this process, from `order` and its environment.
    pub fn of(order: &StartOrder) -> Self {
        let limit = std::env::var(env::MEMORY_LIMIT).ok().and_then(|bytes| bytes.parse().ok());
        let folder = std::env::var_os(env::CACHE_DIR).filter(|folder| !folder.is_empty());
        let memory = memory(&order.spec, order.site.local, limit);
        let sinks = order.spec.pipeline.iter().flat_map(|pipeline| pipeline.all_sinks());
        let buffering = sinks.filter(|(_, sink)| sink.buffers_rows()).count() as u64;
        let sink_memory = (memory / 4 / buffering.max(1)).min(MOST_SINK_MEMORY);
        Self {
            memory: memory - buffering * sink_memory,
            sink_memory,
            disk: disk(&order.spec, order.site.local),
            is_own_folder: folder.is_some(),
            folder: folder.map_or_else(std::env::temp_dir, PathBuf::from),
        }
    }
}

fn memory(spec: &Spec, local: bool, limit: Option<u64>) -> u64 {
    let share = limit.filter(|limit| *limit > 0).map(|limit| (limit.saturating_sub(RESERVED) / 2).max(LEAST_MEMORY));
    // Such a job could spill only to a disk that nobody has sized for it, and fails once that is full.
    let stays_in_memory = spec.checkpointing.is_none() && spec.pipeline.iter().all(|it| it.state.is_none());
    let most = if stays_in_memory { UNLIMITED } else { MEMORY_WITHOUT_LIMIT };
    match (spec.state_settings().memory, share, spec.memory_limit()) {
        (Some(set), ..) => set.bytes(),
        (None, None, _) => most,
        (None, Some(share), _) if local => share,
        (None, Some(share), Some(limit)) => share.min((limit.bytes().saturating_sub(RESERVED) / 2).max(LEAST_MEMORY)),
        // The variable holds either a LimitRange's default or all of the node's memory.
        (None, Some(share), None) => share.min(most),
    }
}

fn disk(spec: &Spec, local: bool) -> u64 {
    let size: Size = match local {
        true => spec.state_settings().disk.unwrap_or(StateSettings::DEFAULT_DISK),
        false => spec.cache_volume_size(),
    };
    size.bytes() / 10 * 9
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(state: Value, limits: Value) -> Spec {
        serde_json::from_value(json!({
            "pipeline": {"sources": [], "sinks": [], "state": state},
            "podTemplate": {"spec": {"containers": [{"name": "worker", "resources": {"limits": limits}}]}},
        }))
        .unwrap()
    }

    #[test]
    fn memory_is_the_field_or_a_share_of_the_containers_limit_but_not_of_the_nodes_memory() {
        // The field, the template's limit, whether it is local, the variable in MiB, and the outcome in MiB.
        for (field, limit, local, variable, expected) in [
            (Some("100Mi"), Some("512Mi"), false, Some(512), 100),
            (None, Some("512Mi"), false, Some(512), 192),
            (None, Some("64Mi"), false, Some(64), 16),
            (None, Some("16Gi"), false, Some(16_384), 8128),
            (None, None, false, Some(65_536), 2048),
            (None, None, false, Some(512), 192),
            (None, None, true, Some(16_384), 8128),
            (None, Some("512Mi"), true, None, 2048),
        ] {
            let spec = spec(json!({"memory": field}), json!({"memory": limit}));
            let bytes = memory(&spec, local, variable.map(|mebibytes: u64| mebibytes << 20));
            assert_eq!(bytes, expected << 20, "{field:?} {limit:?} {local} {variable:?}");
        }
    }

    #[test]
    fn without_checkpointing_and_state_settings_only_the_machine_limits_memory() {
        // Whether it has checkpointing, the template's limit, whether it is local, the variable, and the outcome.
        for (checkpointing, limit, local, variable, expected) in [
            (false, None, false, Some(65_536 << 20), 32_704 << 20),
            (false, None, true, None, UNLIMITED),
            (false, Some("512Mi"), false, Some(512 << 20), 192 << 20),
            (true, None, false, Some(65_536 << 20), MEMORY_WITHOUT_LIMIT),
            (true, None, true, None, MEMORY_WITHOUT_LIMIT),
        ] {
            let checkpointing = checkpointing.then(Default::default);
            let spec = Spec { checkpointing, ..spec(Value::Null, json!({"memory": limit})) };
            assert_eq!(memory(&spec, local, variable), expected, "{spec:?} {local} {variable:?}");
        }
    }

    #[test]
    fn the_cache_stays_below_its_volume_and_the_pods_limit() {
        for (field, limit, local, expected) in [
            (None, None, false, 9 << 30),
            (Some("1G"), None, false, 900_000_000),
            (None, Some("2G"), false, 900_000_000),
            (None, Some("100Gi"), false, 9 << 30),
            (None, Some("2G"), true, 9 << 30),
        ] {
            let spec = spec(json!({"disk": field}), json!({"ephemeral-storage": limit}));
            assert_eq!(disk(&spec, local), expected, "{field:?} {limit:?} {local}");
        }
    }
}
