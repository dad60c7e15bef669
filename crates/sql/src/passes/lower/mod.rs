//! Adds sources, steps and sinks to the graph, and derives the properties of each node's output.
//!
//! An operation is refused here if the properties of its input do not allow it. `query.rs` walks a step's plan.

mod aggregate;
mod bound;
mod builder;
mod calls;
mod changes;
mod condition;
mod constant;
mod function;
mod group_by;
mod inspect;
mod instants;
mod join;
mod keyed;
mod lookup;
mod not_null;
mod over;
mod pushdown;
mod query;
mod rank;
mod rows;
mod set_operation;
mod sink;
mod source;
mod temporal;
mod time;
mod window_call;
mod windows;

pub use bound::is_open_rank;
pub use builder::Builder;
pub use function::function;
pub use instants::mark_instants;
pub use not_null::refuse_nulls;
pub use query::query;
pub use sink::{dead_letter, sink};
pub use source::{finish_source, source};
