//! Queries whose results must equal a batch engine's answer for the whole input: those in `tests/sql`, and random ones.

mod case;
mod check;
mod files;
mod oracle;
mod random;
mod result;
mod runner;
mod shrink;
mod table;
