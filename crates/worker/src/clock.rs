/// Milliseconds since 1970.
pub fn now() -> u64 {
    streamjob_api::Timestamp::now().as_millisecond().unsigned_abs()
}
