//! Rewrites the syntax that the SQL parser lacks as syntax that it has.
//!
//! | Written | Parsed as |
//! |---|---|
//! | `CAST(r AS ROW(a INT))` | `CAST(r AS "ROW<a INT>")` |
//! | `MAP['a', 1]`, `ARRAY[1]` | `make_map('a', 1)`, `make_array(1)` |
//! | `JSON_OBJECT('a': 1)`, `JSON_VALUE(s, '$.a' RETURNING INT)` | Calls with plain arguments |

use std::cell::LazyCell;

use datafusion::{
    common::Result,
    sql::sqlparser::{
        parser::{Parser, ParserError},
        tokenizer::{Token, TokenWithSpan},
    },
};
use streamjob_api::Dialect;

use super::{
    flink, json,
    tokens::{Tokens, call, is, items, one, opens},
};
use crate::{catalog::Catalog, declared, flink::types::Type, types};

/// More than the parser takes. Each open bracket may cost another look at what it holds.
const MAX_OPEN_BRACKETS: usize = 200;

pub fn run(mut input: Parser, dialect: Dialect) -> Result<Tokens> {
    let catalog = LazyCell::new(|| Catalog::in_dialect(dialect));
    let is_flink = dialect == Dialect::Flink;
    let (mut tokens, mut open) = (Tokens::new(), Vec::<usize>::new());
    while input.peek_token_ref().token != Token::EOF {
        if (is_flink || starts_nested_type(&input)) && precedes_type(&tokens, open.last().copied(), is_flink) {
            let field = declared::parse_type(&mut input, &catalog)?;
            let name = if is_flink { Type::declared(&field).to_json() } else { types::name(field.data_type()) };
            tokens.extend(one(Token::make_word(&name, Some('"'))));
            continue;
        }
        let mut token = input.next_token();
        if is_flink {
            flink::before(&token, &mut tokens)?;
            flink::quote_name(&mut token, input.peek_token_ref());
        }
        let change = opens(&token.token);
        tokens.push(token);
        if change > 0 {
            open.push(tokens.len() - 1);
        } else if change < 0
            && let Some(name) = open.pop().and_then(|bracket| bracket.checked_sub(1))
            && tokens[..name].last().is_none_or(|before| before.token != Token::Period)
            && let Some(plain) = plain_call(&tokens[name..], is_flink)?
        {
            tokens.truncate(name);
            tokens.extend(plain);
        }
        if open.len() > MAX_OPEN_BRACKETS {
            return Err(ParserError::RecursionLimitExceeded.into());
        }
    }
    Ok(tokens)
}

fn starts_nested_type(input: &Parser) -> bool {
    ["row", "struct", "array", "map"].iter().any(|word| is(input.peek_token_ref(), word))
        && matches!(input.peek_nth_token_ref(1).token, Token::Lt | Token::LParen)
}

/// Whether the type of a cast follows `tokens`. `bracket` is the index of the innermost that is open.
fn precedes_type(tokens: &[TokenWithSpan], bracket: Option<usize>, is_flink: bool) -> bool {
    let function = bracket.and_then(|bracket| tokens[..bracket].last());
    let is_cast = function.is_some_and(|name| ["cast", "try_cast", "safe_cast"].iter().any(|cast| is(name, cast)));
    let is_json = is_flink && function.is_some_and(|name| is(name, "json_value"));
    tokens.last().is_some_and(|last| {
        last.token == Token::DoubleColon || (is_cast && is(last, "as")) || (is_json && is(last, "returning"))
    })
}

/// What replaces a word and the brackets after it, if anything does.
fn plain_call(tokens: &[TokenWithSpan], is_flink: bool) -> Result<Option<Tokens>> {
    let [name, open, inner @ .., close] = tokens else { return Ok(None) };
    let query = ["json_value", "json_query", "json_exists"].into_iter().find(|query| is(name, query));
    Ok(match (&open.token, &close.token, query) {
        // With one item, it is a subscript of a column that is named `map`.
        (Token::LBracket, Token::RBracket, _) if is(name, "map") && items(inner).len() > 1 => {
            Some(call("make_map", &[inner.to_vec()]))
        }
        // The binder finds no column of an earlier table in `UNNEST(ARRAY[a, b])`.
        (Token::LBracket, Token::RBracket, _) if is(name, "array") && !inner.is_empty() => {
            Some(call("make_array", &[inner.to_vec()]))
        }
        (Token::LParen, Token::RParen, Some(query)) => Some(json::query(query, inner)?),
        (Token::LParen, Token::RParen, _) if is(name, "json_object") => Some(json::object(inner)),
        (Token::LParen, Token::RParen, _) if is_flink => flink::plain_call(name, inner),
        _ => None,
    })
}
