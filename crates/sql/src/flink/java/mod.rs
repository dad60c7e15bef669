//! What Flink takes from Java: its numbers, its date patterns and its regular expressions.

pub mod date_parser;
pub mod date_pattern;
pub mod decimal;
pub mod float;
pub mod regex;
