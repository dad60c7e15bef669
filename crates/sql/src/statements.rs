//! Cuts SQL text at its tokens.

use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};

use crate::dialect::SYNTAX;

/// The tokens of `sql` without white space and comments, each with the index of its first byte.
pub(crate) fn tokens(sql: &str) -> Option<Vec<(usize, Token)>> {
    let (mut letters, mut at) = (sql.char_indices().peekable(), Location::new(1, 1));
    let mut tokens = Vec::new();
    for token in Tokenizer::new(SYNTAX, sql).tokenize_with_location().ok()? {
        while let Some((_, letter)) = letters.next_if(|_| at < token.span.start) {
            at = if letter == '\n' { Location::new(at.line + 1, 1) } else { Location::new(at.line, at.column + 1) };
        }
        if !matches!(token.token, Token::Whitespace(_)) {
            tokens.push((letters.peek()?.0, token.token));
        }
    }
    Some(tokens)
}

/// The statements of `text` that a semicolon ends, and what there is of the next.
pub fn split_statements(text: &str) -> (Vec<&str>, &str) {
    // A quote or a comment is still open.
    let Some(tokens) = tokens(text) else { return (Vec::new(), text) };
    let (mut statements, mut start) = (Vec::new(), None);
    for (at, token) in tokens {
        match token {
            Token::SemiColon => statements.extend(start.take().map(|start| &text[start..at])),
            _ => start = start.or(Some(at)),
        }
    }
    (statements, start.map_or("", |start| &text[start..]))
}
