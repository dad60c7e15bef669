//! Rewrites the syntax for windows and versioned tables, which the SQL parser lacks, as calls.
//!
//! | Written | Parsed as |
//! |---|---|
//! | `TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), size))` | `(SELECT *, _window_start('tumble', ts, size) AS window_start, ... FROM t)` |
//! | `JOIN r FOR SYSTEM_TIME AS OF l.ts ON a = b` | `JOIN r ON _as_of(l.ts) AND a = b` |

use datafusion::{
    common::{Result, plan_err},
    sql::sqlparser::tokenizer::{Token, TokenWithSpan},
};

use super::tokens::{Tokens, call, is, items, one, opens, outermost, text, word};
use crate::{
    error::refuse,
    functions::window::{AS_OF, WINDOW_COLUMNS},
};

const USAGE: &str = "write TUMBLE(TABLE t, DESCRIPTOR(ts), size), HOP(TABLE t, DESCRIPTOR(ts), slide, size), \
    CUMULATE(TABLE t, DESCRIPTOR(ts), step, size) or SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), gap)";
/// The names of the arguments, in their order.
const ARGUMENTS: [&str; 7] = ["data", "timecol", "slide", "step", "size", "gap", "offset"];

pub fn run(input: Tokens) -> Result<Tokens> {
    if input.iter().any(|token| is(token, "match_recognize")) {
        return refuse("MATCH_RECOGNIZE", "use a function step, or run the job on Flink with spec.flink");
    }
    let (mut tokens, mut open) = (Tokens::new(), Vec::new());
    for token in input {
        let change = opens(&token.token);
        tokens.push(token);
        if change > 0 {
            open.push(tokens.len() - 1);
        } else if change < 0
            && let Some(name) = open.pop().and_then(|bracket: usize| bracket.checked_sub(1))
            && let Some(plain) = table_function(&tokens[name..])?
        {
            tokens.truncate(name);
            tokens.extend(plain);
        }
    }
    while let Some(at) = tokens.windows(2).position(|pair| is(&pair[0], "for") && is(&pair[1], "system_time")) {
        tokens = system_time(&tokens, at)?;
    }
    Ok(tokens)
}

/// What replaces a word and the brackets after it, if anything does.
fn table_function(tokens: &[TokenWithSpan]) -> Result<Option<Tokens>> {
    let [name, _, inner @ .., _] = tokens else { return Ok(None) };
    // The call within has become a subquery already.
    if is(name, "table") && matches!(inner, [open, select, ..] if open.token == Token::LParen && is(select, "select")) {
        return Ok(Some(inner.to_vec()));
    }
    let kind = ["tumble", "hop", "cumulate", "session"].into_iter().find(|kind| is(name, kind));
    let Some(kind) =
        kind.filter(|_| outermost(inner).any(|at| is(&inner[at], "descriptor") || is(&inner[at], "table")))
    else {
        return Ok(None);
    };
    let mut arguments = items(inner);
    let is_named = |argument: &[TokenWithSpan]| argument.get(1).is_some_and(|it| it.token == Token::RArrow);
    if arguments.iter().all(|argument| is_named(argument)) {
        let place = |argument: &[TokenWithSpan]| {
            ARGUMENTS
                .iter()
                .position(|it| matches!(&argument[0].token, Token::Word(name) if name.value.eq_ignore_ascii_case(it)))
        };
        if arguments.iter().any(|argument| place(argument).is_none()) {
            return plan_err!("the arguments of a window are named {}", ARGUMENTS.join(", ").to_uppercase());
        }
        arguments.sort_by_key(|argument| place(argument));
        arguments.iter_mut().for_each(|argument| *argument = &argument[2..]);
    }
    let Some(at) = arguments.iter().position(|it| it.len() > 3 && is(&it[0], "descriptor")).filter(|at| *at > 0) else {
        return plan_err!("{USAGE}");
    };
    let (time, lengths) = (&arguments[at][2..arguments[at].len() - 1], &arguments[at + 1..]);
    let table =
        arguments[0].split_first().filter(|(first, _)| is(first, "table")).map_or(arguments[0], |(_, rest)| rest);
    let (table, mut partition) = match outermost(table).find(|&at| is(&table[at], "partition")) {
        Some(by) => (&table[..by], [&[table.get(by + 2..).unwrap_or_default()], &arguments[1..at]].concat()),
        None => (table, arguments[1..at].to_vec()),
    };
    if let [[open, listed @ .., _]] = partition[..]
        && open.token == Token::LParen
    {
        partition = items(listed);
    }
    if if kind == "session" { lengths.len() != 1 } else { !partition.is_empty() } {
        return plan_err!("{USAGE}");
    }
    let arguments = [time].into_iter().chain(lengths.iter().copied()).chain(partition).map(<[_]>::to_vec);
    let arguments: Vec<_> = [text(kind)].into_iter().chain(arguments).collect();
    let columns =
        WINDOW_COLUMNS.map(|name| [one(Token::Comma), call(name, &arguments), word("as"), word(&name[1..])].concat());
    let select = [one(Token::LParen), word("select"), one(Token::Mul), columns.concat(), word("from")];
    Ok(Some([select.concat(), table.to_vec(), one(Token::RParen)].concat()))
}

/// Moves the `FOR SYSTEM_TIME` at `at` into its join's condition.
fn system_time(tokens: &[TokenWithSpan], at: usize) -> Result<Tokens> {
    let usage = || {
        plan_err!(
            "write JOIN table FOR SYSTEM_TIME AS OF time AS alias ON ..., where the time is a column or PROCTIME()"
        )
    };
    let [_, _, first, second, rest @ ..] = &tokens[at..] else { return usage() };
    let mut length = 1;
    while rest.get(length).is_some_and(|it| it.token == Token::Period) {
        length += 2;
    }
    if matches!(rest.get(length..), Some([open, close, ..]) if open.token == Token::LParen && close.token == Token::RParen)
    {
        length += 2;
    }
    let on = rest.iter().skip(length).take(3).position(|token| is(token, "on"));
    let Some(on) = on.map(|on| length + on + 1).filter(|_| is(first, "as") && is(second, "of")) else { return usage() };
    let marker = [call(AS_OF, &[rest[..length].to_vec()]), word("and")].concat();
    Ok([&tokens[..at], &rest[length..on], &marker, &rest[on..]].concat())
}
