//! The planner's passes. `planner.rs` calls them in order.

pub mod analyze;
pub mod bind;
pub mod check_plan;
pub mod check_syntax;
pub mod clauses;
pub mod hints;
pub mod keyed_state;
pub mod lower;
pub mod names;
pub mod needed_columns;
pub mod parse;
pub mod simplify;
pub mod subqueries;
pub mod syntax_tree;
pub mod typing;
pub mod unnest;
mod unnest_functions;
pub mod waiting_sources;
pub mod window_periods;
