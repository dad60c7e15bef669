//! The functions over JSON in TEXT. They never parse a number, so it keeps its digits.

pub mod node;
mod path;
pub mod query;
pub mod write;
