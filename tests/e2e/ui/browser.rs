//! `browser`.
