//! The tokens of a text, and where they are.

use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use streamjob_api::Position;

use crate::dialect;

/// `None` for a token that a rewrite has made up.
pub fn position(Location { line, column }: Location) -> Option<Position> {
    (line > 0).then_some(Position { line: line as usize, column: column as usize })
}

pub fn tokens(sql: &str) -> Vec<TokenWithSpan> {
    let mut tokens = Tokenizer::new(dialect::SYNTAX, sql).tokenize_with_location().unwrap_or_default();
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    tokens
}
