//! A bearer token, whoever issued it.

use std::time::Duration;

use streamjob_api::Timestamp;

#[derive(Clone)]
pub struct Token {
    pub value: String,
    pub issued: Timestamp,
    pub lifetime: Duration,
}

impl Token {
    pub fn age(&self) -> Duration {
        Timestamp::now().duration_since(self.issued).unsigned_abs()
    }
}
