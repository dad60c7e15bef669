//! Translates a script of Flink SQL into a job in Flink's dialect. It does no I/O.
//!
//! `syntax` reads the statements, and `session` runs through them to find what is written from what. `usage` keeps the
//! tables and views that this needs, and names them. `translate` then makes a source of each table that is read, a step
//! of each view, and a step and a sink of each table that is written. Queries pass through as text.

mod connector;
mod insert;
mod like;
mod options;
mod origin;
mod probe;
mod query;
mod relation;
mod remark;
mod secrets;
mod session;
mod settings;
mod shared_settings;
mod source;
mod syntax;
mod translate;
mod usage;
mod watermark;

pub use origin::with_script_terms;
pub use remark::Remark;
pub use secrets::Secrets;
pub use shared_settings::lift_settings;
pub use translate::{Imported, JobName, import};
