//! Rows as they travel between connectors and operators: Arrow columns, each row's weight, and
//! where each row came from.

mod batch;
mod cast;
mod change;
mod nested;
mod position;
mod schema;
mod text;

pub use batch::{Batch, READ_TIME};
pub use cast::cast;
pub use change::{BEFORE, CHANGE, Change, UNCHANGED, own_columns, source_change_fields};
pub use nested::{array_of, map_entry, map_of, plain_type};
pub use position::{NUMBER, PLACE, Position};
pub use schema::{EVENT_TIME, PRECISION, PRIMARY_KEY, SPELLING, Shape, UNUSED, find_name, nullable, plain, spelling};
pub use text::{quoted, shorten};
