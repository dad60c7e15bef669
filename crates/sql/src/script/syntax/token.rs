//! Splits a script into tokens, which keep their text so that a query can be passed on as it was written.

use crate::script::remark::{Result, refuse};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A keyword, a plain name or a number.
    Word,
    /// A name in backticks.
    Quoted,
    Text,
    /// `/*+ ... */`
    Hint,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The spaces and comments before it.
    pub gap: &'a str,
    pub line: usize,
}

impl Token<'_> {
    /// Whether it is this keyword, in any letter case, or this symbol.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }

    /// The name or the text without its quotes.
    pub fn value(&self) -> String {
        let inner = || &self.text[1..self.text.len() - 1];
        match self.kind {
            Kind::Quoted => inner().replace("``", "`"),
            Kind::Text => inner().replace("''", "'"),
            _ => self.text.into(),
        }
    }
}

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The tokens on one line, without comments.
pub fn text_of(tokens: &[Token]) -> String {
    let spaced = tokens.iter().flat_map(|token| [if token.gap.is_empty() { "" } else { " " }, token.text]);
    spaced.skip(1).collect()
}

/// `line` is the number of the text's first line.
pub fn tokenize(text: &str, mut line: usize) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut gap_start, mut at) = (Vec::new(), 0, 0);
    let is_word = |letter: char| letter.is_alphanumeric() || "_$".contains(letter);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let (kind, length) = match first {
            '\'' => (Some(Kind::Text), quoted_length(rest, "'")),
            '`' => (Some(Kind::Quoted), quoted_length(rest, "`")),
            // In an older SET, a URL has no quotes.
            _ if rest.starts_with("--") || rest.starts_with("//") && !text[..at].ends_with([':', '/']) => {
                (None, rest.find('\n').or(Some(rest.len())))
            }
            _ if rest.starts_with("/*") => {
                (rest.starts_with("/*+").then_some(Kind::Hint), rest[2..].find("*/").map(|end| end + 4))
            }
            _ if first.is_whitespace() => (None, Some(first.len_utf8())),
            _ if is_word(first) => (Some(Kind::Word), rest.find(|letter| !is_word(letter)).or(Some(rest.len()))),
            _ => (Some(Kind::Symbol), Some(first.len_utf8())),
        };
        let Some(length) = length else {
            let opening = if first == '/' { "/*".into() } else { first.to_string() };
            return refuse(line, format!("the {opening} on this line is never closed"));
        };
        if let Some(kind) = kind {
            tokens.push(Token { kind, text: &rest[..length], gap: &text[gap_start..at], line });
            gap_start = at + length;
        }
        line += rest[..length].matches('\n').count();
        at += length;
    }
    Ok(tokens)
}

/// Of the quoted text that `rest` starts with. A quote inside it is written twice.
fn quoted_length(rest: &str, quote: &str) -> Option<usize> {
    let mut end = 0;
    while rest[end..].starts_with(quote) {
        end += rest[end + 1..].find(quote)? + 2;
    }
    Some(end)
}
