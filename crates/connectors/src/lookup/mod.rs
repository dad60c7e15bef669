//! Tables that a join asks for rows by key. A connector that can search, such as PostgreSQL's, answers through
//! `cache`, and any other is read whole by `in_memory`.

pub(crate) mod cache;
pub(crate) mod in_memory;
pub(crate) mod keys;
