//! A sorted map under each key of a table, for state that one value cannot hold: a join's rows, or a ranking.
//!
//! The map is a B+ tree whose pages are the table's values. So a change costs a few pages however large the map is,
//! and a small map is one value. A page is removed once it is empty, and is never merged.

mod map;
mod page;
mod pages;
mod scan;

pub use map::SortedMap;
pub use pages::{Expiry, SharedTable};
pub use scan::MapScan;
