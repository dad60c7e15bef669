//! Rows as they travel between connectors and operators: Arrow columns, each row's weight, and
//! where each row came from.

mod batch;
mod cast;
mod position;
mod schema;
mod text;

pub use batch::Batch;
pub use cast::cast;
pub use position::{NUMBER, PLACE, Position};
pub use schema::{SPELLING, Shape, find_name, nullable};
pub use text::{quoted, shorten};
