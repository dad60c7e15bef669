//! The two ends of a stream that retracts.
//!
//! [`Normalize`] makes retractions and inserts of a source's upserts and deletes. An update is then two rows side by
//! side in one batch, which WHERE and SELECT leave as they are. The operator before a sink makes one change of them.
//! After a join or an aggregate they may be apart, and [`Consolidate`] brings them together first.

mod consolidate;
mod materialize;
mod normalize;
mod pair;

use std::sync::Arc;

pub use consolidate::Consolidate;
pub use materialize::read_list;
pub use normalize::Normalize;
use streamjob_sql::{SinkChanges, SinkMode};

use super::contract::Operator;

pub fn before_sink(plan: &Arc<SinkChanges>) -> Box<dyn Operator> {
    match &plan.mode {
        SinkMode::Envelope { key } => Box::new(pair::Pair { key: key.clone(), has_before: true }),
        SinkMode::UniqueKey { key } => Box::new(pair::Pair { key: Some(key.clone()), has_before: false }),
        SinkMode::SharedKey { key } => {
            Box::new(materialize::Materialize { key: key.clone(), plan: plan.clone(), received: Vec::new() })
        }
    }
}
