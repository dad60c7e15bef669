//! Waiting for the operator. It polls, which takes no permission beyond `get`.

use std::{ops::ControlFlow, time::Duration};

use streamjob_api as api;
use tokio::time::{sleep, timeout};

use crate::cli::{error::Error, output::print_stderr};

pub const PERIOD: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Wait {
    /// Return once the request is stored, without waiting for the operator
    #[arg(long)]
    pub no_wait: bool,
    /// Stop waiting after this long; the request stands
    #[arg(long, value_name = "DURATION", default_value = "5m", conflicts_with = "no_wait")]
    timeout: api::Duration,
}

impl Wait {
    /// Polls until there is a result, and prints each new message about what it waits for.
    pub async fn until<T>(
        &self,
        what: &str,
        poll: impl AsyncFn() -> Result<ControlFlow<T, String>, Error>,
    ) -> Result<T, Error> {
        let mut printed = String::new();
        let polling = async {
            loop {
                sleep(PERIOD / 2).await;
                match retry_outages(&poll).await? {
                    ControlFlow::Break(result) => return Ok(result),
                    ControlFlow::Continue(message) if message != printed => {
                        print_stderr(&message);
                        printed = message;
                    }
                    ControlFlow::Continue(_) => {}
                }
            }
        };
        timeout(self.timeout.std(), polling).await.unwrap_or_else(|_| {
            Err(Error::Other(format!("gave up after {} waiting for {what}, but the request stands", self.timeout)))
        })
    }
}

/// Repeats a request while the API server does not answer, and says so once.
pub async fn retry_outages<T>(request: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    let mut printed = false;
    loop {
        match request().await {
            Err(Error::Outage(cause)) if !printed => print_stderr(&format!("{cause}. Still trying")),
            Err(Error::Outage(_)) => {}
            result => return result,
        }
        printed = true;
        sleep(PERIOD).await;
    }
}
