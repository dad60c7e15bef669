//! Date patterns in three languages: strftime's `%Y-%m-%d`, Java's `yyyy-MM-dd` and PostgreSQL's `YYYY-MM-DD`.

mod compile;
mod java;
mod postgres;
mod read;
mod token;
mod write;

pub use token::{Language, Pattern};
