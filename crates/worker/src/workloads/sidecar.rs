//! The names that a worker, as the native sidecar of a program, shares with the program's container.
//!
//! The kubelet, not the worker, starts and stops the program, steered by two probes of the admin port.

/// The sidecar's variable: a file that outlives its container, which it locks while it runs.
pub const LOCK: &str = "STREAMJOB_SIDECAR_LOCK";
/// With this variable, `streamjob worker` only runs for as long as that file is locked.
pub const KEEP: &str = "STREAMJOB_KEEP_WHILE_LOCKED";

/// The sidecar's startup probe and the program's liveness probe. It passes from when the state is
/// in place until the program should stop.
pub const WANTED_PATH: &str = "/wanted";

/// The folders below the scratch folder that the program's container mounts.
pub const STATE_FOLDER: &str = "state";
pub const COMMITTED_FOLDER: &str = "committed";
/// Only the kubelet creates this one, in order to mount it, just before it starts the program.
pub const STARTED_FOLDER: &str = "started";
/// Where it mounts them. No other container may, as the mount tells the program's processes apart.
pub const STATE_MOUNT: &str = "/streamjob-program/state";
pub const COMMITTED_MOUNT: &str = "/streamjob-program/committed";
pub const STARTED_MOUNT: &str = "/streamjob-program/started";
/// The program's variables that name them.
pub const STATE_DIR: &str = "STREAMJOB_STATE_DIR";
pub const COMMITTED_DIR: &str = "STREAMJOB_COMMITTED_DIR";
