//! Plans a pipeline as a graph of operations that are known to be correct on a stream. It does no I/O.
//!
//! DataFusion parses, types and evaluates the SQL. Its optimizer and its operators are not used:
//! they assume input that ends, and their state has no stable format.
//!
//! Start at `planner.rs`, which calls the passes in order, and at `plan.rs`, which defines their result.

mod catalog;
mod declared;
mod diagnosis;
mod dialect;
mod error;
mod expr;
mod flink;
mod functions;
mod graph;
mod group_by;
mod keyed;
mod literal;
pub mod outline;
mod passes;
mod plan;
mod planner;
mod result_order;
mod schema;
pub mod script;
mod state;
mod statements;
mod step_inputs;
mod stream;
#[cfg(test)]
mod tests;
pub mod types;
mod usage;
mod window;

pub use declared::to_sql;
pub use error::error_message;
pub use expr::{read_time::uses_read_time, rewrite::cast::casts_through_text};
pub use keyed::{
    Call, CallFunction, Frame, Join, JoinKind, JoinTiming, Keyed, KeyedInput, KeyedKind, Over, OverCall, Ranking,
    SortKey, TopN,
};
pub use plan::{
    Aggregate, AggregateFunction, AssignWindows, Consolidate, Definitions, FunctionCall, GroupBy, Lookup, Map, Node,
    NodeId, Normalize, Op, Plan, SinkChanges, SinkMode, SinkPlan, SourcePlan, StateSpec, TimeColumn, Unnest,
};
pub use result_order::ResultOrder;
pub use schema::{dead_letter_schema, lacks_columns, with_columns};
pub use state::{
    carry_over::ValueSource,
    compatibility::StateLayout,
    fingerprint::{Fingerprint, RowsFingerprint, SavedAggregate},
};
pub use statements::split_statements;
pub use step_inputs::{step_inputs, tables_read};
pub use window::{MILLISECOND, Window, Windows};
