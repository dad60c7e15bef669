//! Rewrites the forms of Flink's SQL that the SQL parser lacks or misreads.
//!
//! | Written | Parsed as |
//! |---|---|
//! | `POSITION(a IN b FROM n)` | `locate(a, b, n)` |
//! | `TRIM(BOTH FROM s)` | `TRIM(BOTH ' ' FROM s)` |
//! | `JSON_ARRAY(a NULL ON NULL)`, `JSON_OBJECTAGG(k VALUE v)` | Calls with plain arguments |
//! | `sample`, `format` and other words that are no keywords in Flink | The name in quotes |

use datafusion::{
    common::{Result, plan_err},
    sql::sqlparser::tokenizer::{Token, TokenWithSpan},
};

use super::{
    json,
    tokens::{Tokens, call, is, items, outermost, strip_suffix, text, word},
};
use crate::flink::functions::json_writer::ARRAY_WITH_NULLS;

const NAMES: &str = "analyze anti cluster distribute exclude format global output prewhere sample semi settings sort \
    struct top view";

/// Quotes `token` if it is a name that the parser would take as a keyword. `next` follows it.
pub fn quote_name(token: &mut TokenWithSpan, next: &TokenWithSpan) {
    let is_name = NAMES.split(' ').any(|name| is(token, name)) && !is(next, "json") && !is(next, "join");
    if let Token::Word(word) = &token.token
        && is_name
    {
        token.token = Token::make_word(&word.value, Some('`'));
    }
}

/// Puts the values of `WHEN 1, 2` in brackets, if `next` is its THEN. Refuses BETWEEN SYMMETRIC by name.
pub fn before(next: &TokenWithSpan, tokens: &mut Tokens) -> Result<()> {
    if is(next, "symmetric") && tokens.last().is_some_and(|last| is(last, "between")) {
        return plan_err!("BETWEEN SYMMETRIC is not supported; write BETWEEN LEAST(a, b) AND GREATEST(a, b)");
    } else if is(next, "then")
        && let Some(when) = tokens.iter().rposition(|token| is(token, "when") || is(token, "then"))
        && is(&tokens[when], "when")
        && items(&tokens[when..]).len() > 1
    {
        tokens.insert(when + 1, TokenWithSpan::wrap(Token::LParen));
        tokens.push(TokenWithSpan::wrap(Token::RParen));
    }
    Ok(())
}

/// What replaces the call of `name` with `inner` between its brackets, if anything does.
pub fn plain_call(name: &TokenWithSpan, inner: &[TokenWithSpan]) -> Option<Tokens> {
    let find = |word: &str| outermost(inner).find(|&at| is(&inner[at], word));
    let (with_nulls, without_nulls) =
        (strip_suffix(inner, &["null", "on", "null"]), strip_suffix(inner, &["absent", "on", "null"]));
    let arguments = with_nulls.or(without_nulls).unwrap_or(inner);
    let aggregate = |name, arguments: &[Tokens], skips_nulls: bool| {
        let ignore = if skips_nulls { [word("ignore"), word("nulls")].concat() } else { Tokens::new() };
        let (last, others) = arguments.split_last()?;
        Some(call(name, &[others, &[[last.clone(), ignore].concat()]].concat()))
    };
    if is(name, "position") {
        let (within, from) = (find("in")?, find("from")?);
        Some(call("locate", &[&inner[..within], inner.get(within + 1..from)?, &inner[from + 1..]].map(<[_]>::to_vec)))
    } else if is(name, "trim")
        && ["both", "leading", "trailing"].iter().any(|side| inner.first().is_some_and(|it| is(it, side)))
    {
        (find("from") == Some(1)).then(|| call("trim", &[[&inner[..1], &text(" "), &inner[1..]].concat()]))
    } else if is(name, "json_array") {
        Some(call(if with_nulls.is_some() { ARRAY_WITH_NULLS } else { "json_array" }, &[arguments.to_vec()]))
    } else if is(name, "json_arrayagg") {
        aggregate("json_arrayagg", &[arguments.to_vec()], with_nulls.is_none())
    } else if is(name, "json_objectagg") {
        let (key, value) = json::key_and_value(arguments)?;
        aggregate("json_objectagg", &[key.to_vec(), value.to_vec()], without_nulls.is_some())
    } else {
        None
    }
}
