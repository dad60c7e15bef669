//! Using a connector directly, without a plan.

use std::sync::Arc;

use streamjob_api::{Duration, Failure, Pipeline, protocol::Site};
use streamjob_worker::workload::Context;

use super::{context_with, host::EmbeddedHost};

/// A context for connectors, and a future that ends once one of them has had an outage for `wait`.
pub fn context_and_outage(site: Site, wait: Duration) -> (Context, impl Future<Output = Failure>) {
    let host = Arc::new(EmbeddedHost::default());
    (context_with(&Pipeline::default(), site, host.clone()), async move { host.outage(wait).await })
}
