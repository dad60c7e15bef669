//! Rewrites a statement, so that DataFusion's binder leaves to `planner` all that Flink does differently.

pub mod calls;
mod expression;
mod interval;
pub mod names;
pub mod rewrite;
