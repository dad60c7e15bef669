//! GROUP BY, in two halves. Each worker first folds its own rows into partial aggregates ([`local`]).
//! Those go to the worker that owns their key, which merges them into its table: [`global`] without
//! a window, and [`window`] with one.

pub mod accumulator;
mod global;
mod local;
mod partials;
mod results;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;

use streamjob_sql::GroupBy;

use super::contract::Operator;

pub fn operators(plan: &Arc<GroupBy>) -> Vec<Box<dyn Operator>> {
    let merging: Box<dyn Operator> = match &plan.window {
        Some(group_window) => Box::new(window::WindowAggregate::new(plan.clone(), group_window.window)),
        None => Box::new(global::GlobalAggregate::new(plan.clone())),
    };
    vec![Box::new(local::LocalAggregate::new(plan.clone())), merging]
}
