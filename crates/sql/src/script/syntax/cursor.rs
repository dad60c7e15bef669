//! The steps that parsing is made of.

use super::{
    statement::{Entry, Name},
    token::{Kind, Token},
};
use crate::script::remark::{Result, refuse};

/// The tokens of one statement, or of a part of it, that are still to be read.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [Token<'a>],
    /// Of the last token that was read.
    last_line: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a [Token<'a>], line: usize) -> Self {
        Self { rest: tokens, last_line: line }
    }

    pub fn line(&self) -> usize {
        self.rest.first().map_or(self.last_line, |token| token.line)
    }

    pub fn take(&mut self, count: usize) -> &'a [Token<'a>] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        (self.rest, self.last_line) = (rest, taken.last().map_or(self.last_line, |token| token.line));
        taken
    }

    pub fn take_rest(&mut self) -> &'a [Token<'a>] {
        self.take(usize::MAX)
    }

    pub fn take_kind(&mut self, kind: Kind) -> Option<Token<'a>> {
        self.rest.first().filter(|token| token.kind == kind)?;
        self.take(1).first().copied()
    }

    /// Whether these keywords or symbols, with spaces between them, come next.
    pub fn sees(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(at, word)| self.rest.get(at).is_some_and(|token| token.is(word)))
    }

    pub fn sees_any(&self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.sees(words))
    }

    pub fn eat(&mut self, words: &str) -> bool {
        self.sees(words) && !self.take(words.split(' ').count()).is_empty()
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { self.expected(&format!("`{words}`")) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { self.expected("`;`") }
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match self.rest.first() {
            None => "nothing more".into(),
            // It may be a password.
            Some(Token { kind: Kind::Text, .. }) => "text in quotes".into(),
            Some(Token { kind: Kind::Hint, .. }) => "a hint".into(),
            Some(token) => format!("`{}`", token.value()),
        };
        refuse(self.line(), format!("expected {what}, but found {found}"))
    }

    pub fn identifier(&mut self) -> Result<String> {
        let name = self.take_kind(Kind::Word).or_else(|| self.take_kind(Kind::Quoted));
        name.map_or_else(|| self.expected("a name"), |name| Ok(name.value()))
    }

    /// `table`, `database.table` or `catalog.database.table`.
    pub fn name(&mut self) -> Result<Name> {
        let (line, mut parts) = (self.line(), vec![self.identifier()?]);
        while self.eat(".") {
            parts.push(self.identifier()?);
        }
        Ok(Name { parts, line })
    }

    pub fn text(&mut self) -> Result<String> {
        self.take_kind(Kind::Text).map_or_else(|| self.expected("text in single quotes"), |text| Ok(text.value()))
    }

    pub fn skip_comment(&mut self) -> Result<()> {
        if self.eat("COMMENT") { self.text().map(drop) } else { Ok(()) }
    }

    /// `(item, ...)`. The list may be empty.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() && !self.eat(",") {
                return self.expected("`,` or `)`");
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `('key' = 'value', ...)`
    pub fn options(&mut self) -> Result<Vec<Entry>> {
        self.list(|cursor| {
            let (line, key) = (cursor.line(), cursor.text()?);
            cursor.expect("=")?;
            // The errors must not show what was found: a password without its quotes, or the rest of one.
            match cursor.take_kind(Kind::Text) {
                Some(_) if cursor.rest.first().is_some_and(|next| next.gap.is_empty() && !next.is_any(&[",", ")"])) => {
                    refuse(line, format!("expected `,` or `)` after the value of '{key}'; write a quote in it twice"))
                }
                Some(value) => Ok(Entry { key, value: value.value(), line }),
                None => refuse(line, format!("the value of '{key}' must be in single quotes")),
            }
        })
    }

    /// The tokens before the first `,`, `)` or one of `ends` that is in no brackets. In a type, `<` is a bracket too.
    pub fn until(&mut self, ends: &[&str], is_type: bool) -> &'a [Token<'a>] {
        let mut depth = 0;
        let end = self.rest.iter().position(|token| {
            let is_end = depth == 0 && (token.is_any(&[",", ")"]) || token.is_any(ends));
            depth += i32::from(token.is_any(&["(", "["]) || is_type && token.is("<"));
            depth -= i32::from(token.is_any(&[")", "]"]) || is_type && token.is(">"));
            is_end
        });
        self.take(end.unwrap_or(usize::MAX))
    }
}
