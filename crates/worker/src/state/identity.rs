//! Which worker of which attempt this is, and the job's token.

#[derive(Clone)]
pub(crate) struct Identity {
    pub worker: u32,
    pub attempt: u32,
    pub token: String,
}

impl Identity {
    /// Compares in constant time, so that timing gives nothing of the token away.
    pub fn accepts(&self, token: &[u8]) -> bool {
        aws_lc_rs::constant_time::verify_slices_are_equal(self.token.as_bytes(), token).is_ok()
    }
}
