//! `pipeline.onError`: retries, the job's one budget of skips, and dead letters.

mod counters;
pub mod dead_letters;
mod handler;
mod policy;
mod record_log;
mod skip_budget;
mod stage;

pub use counters::{Arrivals, Counters, Counts};
pub use handler::{ErrorHandler, bad_record};
pub use policy::{Policy, describe};
pub use skip_budget::{RecentSkips, SkipBudget};
pub use stage::Stage;
