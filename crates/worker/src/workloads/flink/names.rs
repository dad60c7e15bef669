//! The port, variables and files that the worker shares with the JobManager's container.

pub const REST_PORT: u16 = 8081;
/// The sidecar's variable: the name by which other pods reach this one.
pub const HOST: &str = "STREAMJOB_FLINK_HOST";
/// In the scratch folder. The JobManager waits for it, and reads options that each end with NUL.
pub const OPTIONS_FILE: &str = "flink-options";
/// In the scratch folder. The JobManager's container creates it when the pod is being deleted.
pub const LEAVING_FILE: &str = "flink-leaving";
/// In the scratch folder. The JobManager's container writes there why its image cannot run the job.
pub const REFUSAL_FILE: &str = "flink-refusal";

/// The keys of the bucket's Secret that Flink gets as variables.
pub const BUCKET_KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
