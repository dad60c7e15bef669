//! Reads a script's statements. Queries, expressions and types stay tokens, since the planner reads those.

mod create_table;
mod cursor;
mod parse;
mod statement;
mod token;

pub use cursor::Cursor;
pub use parse::statements;
pub use statement::*;
pub use token::{Kind, Token, quote, text_of, tokenize};
