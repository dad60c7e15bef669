//! Reads a step's hints, such as `/*+ STATE_TTL('orders' = '1d') */`. Those that only tune Flink change no answer.

use std::collections::BTreeMap;

use datafusion::{
    common::{Result, plan_datafusion_err, plan_err},
    sql::sqlparser::{
        dialect::GenericDialect,
        parser::ParserError,
        tokenizer::{Token, Tokenizer, Whitespace},
    },
};
use streamjob_api::Duration;

use crate::error::refuse;

#[derive(Default)]
pub struct Hints {
    /// By the name of a table or an alias in lower case: its time to live, and how often that was given less how
    /// often it was asked for.
    ttls: BTreeMap<String, (Option<Duration>, isize)>,
}

fn tokens(sql: &str) -> Result<Vec<Token>> {
    Ok(Tokenizer::new(&GenericDialect, sql).tokenize().map_err(ParserError::from)?)
}

impl Hints {
    pub fn parse(sql: &str) -> Result<Self> {
        let mut hints = Self::default();
        for token in tokens(sql)? {
            if let Token::Whitespace(Whitespace::MultiLineComment(comment)) = token
                && let Some(hint) = comment.strip_prefix('+')
            {
                hints.add(&tokens(hint).unwrap_or_default())?;
            }
        }
        Ok(hints)
    }

    fn add(&mut self, tokens: &[Token]) -> Result<()> {
        for hint in tokens.split(|token| *token == Token::RParen) {
            let words = hint.iter().filter_map(|token| match token {
                Token::Word(word) => Some(word.value.to_ascii_lowercase()),
                Token::SingleQuotedString(text) => Some(text.to_ascii_lowercase()),
                _ => None,
            });
            match words.collect::<Vec<_>>().as_slice() {
                [name, pairs @ ..] if name == "state_ttl" => pairs.chunks(2).try_for_each(|pair| self.add_ttl(pair))?,
                [name, ..] if name == "options" => return refuse("the OPTIONS hint", "set the option on the source"),
                [name, options @ ..] if name == "lookup" && options.iter().any(|it| it == "retry-predicate") => {
                    return refuse("a LOOKUP hint with retries", "join the table's changes, which waits for its rows");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_ttl(&mut self, pair: &[String]) -> Result<()> {
        let [table, text] = pair else { return plan_err!("write STATE_TTL('table' = '1d', 'other' = '2h')") };
        let ttl = text.parse().map(Duration::from_millis).or_else(|_| text.parse::<Duration>());
        let ttl =
            Some(ttl.map_err(|error| plan_datafusion_err!("STATE_TTL: {error}"))?).filter(|ttl| *ttl != Duration::ZERO);
        let (known, count) = self.ttls.entry(table.clone()).or_insert((ttl, 0));
        *count += 1;
        if *known != ttl {
            return plan_err!("STATE_TTL gives `{table}` two times; give each use of it an alias of its own");
        }
        Ok(())
    }

    /// The time to live that a hint gives the rows of `table`, if one does.
    pub fn ttl(&mut self, table: &str) -> Option<Option<Duration>> {
        let (ttl, count) = self.ttls.get_mut(&table.to_ascii_lowercase())?;
        *count -= 1;
        Some(*ttl)
    }

    pub fn is_empty(&self) -> bool {
        self.ttls.is_empty()
    }

    /// Fails unless each hint was used once.
    pub fn finish(self) -> Result<()> {
        match self.ttls.iter().map(|(table, (_, count))| (table, *count)).find(|(_, count)| *count != 0) {
            Some((table, 1..)) => plan_err!("STATE_TTL names `{table}`, which no JOIN or GROUP BY reads by that name"),
            Some((table, _)) => {
                plan_err!("STATE_TTL names `{table}`, which is read twice; give that use of it an alias")
            }
            None => Ok(()),
        }
    }
}
