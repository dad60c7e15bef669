//! Waiting for the operator. It polls, which takes no permission beyond `get`.

use std::{ops::ControlFlow, time::Duration};

use streamjob_api as api;
use tokio::time::{sleep, timeout};

use crate::cli::{Error, output::remark};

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
    /// Looks until there is a result, and tells each new word on what is holding it up.
    pub async fn until<T>(
        &self,
        what: &str,
        look: impl AsyncFn() -> Result<ControlFlow<T, String>, Error>,
    ) -> Result<T, Error> {
        let mut told = String::new();
        let polling = async {
            loop {
                sleep(PERIOD / 2).await;
                match through_outages(&look).await? {
                    ControlFlow::Break(result) => return Ok(result),
                    ControlFlow::Continue(news) if news != told => {
                        remark(&news);
                        told = news;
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
pub async fn through_outages<T>(request: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    let mut told = false;
    loop {
        match request().await {
            Err(Error::Outage(cause)) if !told => remark(&format!("{cause}. Still trying")),
            Err(Error::Outage(_)) => {}
            result => return result,
        }
        told = true;
        sleep(PERIOD).await;
    }
}
