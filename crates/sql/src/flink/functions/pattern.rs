//! LIKE, SIMILAR TO, and the functions with a regular expression.

use datafusion::common::{Result, exec_datafusion_err, exec_err};
use regex::{Regex, escape};
use streamjob_batch::quoted;

use super::{compiled::Compiled, construct::entries, string::limit};
use crate::flink::{
    call::{Call, Operand},
    java::regex::{ANY_IN_LINE, Pattern},
    types::{INT, Type, Type::Text},
    value::Value,
};

type Body = for<'a> fn(&'a [Value<'a>], &Pattern) -> Result<Value<'a>>;

pub fn plan(call: &Call) -> Result<Option<Operand>> {
    let (takes, returns, body): (_, _, Body) = match call.name.as_str() {
        "LIKE" | "SIMILAR TO" => return like(call.takes("ss|s")?).map(Some),
        "STR_TO_MAP" => return to_map(call.takes("s|ss")?).map(Some),
        "REGEXP" => ("ss", Type::Boolean, |a, pattern| {
            Ok((!a[1].text().is_empty() && pattern.for_text(a[0].text())?.is_match(a[0].text())).into())
        }),
        "REGEXP_EXTRACT" | "REGEXP_SUBSTR" => ("ss|i", Text, |a, pattern| {
            let (text, group) = (a[0].text(), usize::try_from(a.get(2).map_or(0, Value::int)).ok());
            let found = pattern.for_text(text)?.captures(text).zip(group).and_then(|(found, group)| found.get(group));
            Ok(found.map(|found| found.as_str()).into())
        }),
        "REGEXP_EXTRACT_ALL" => ("ss|i", Type::array(Text), |a, pattern| {
            let group = usize::try_from(a.get(2).map_or(1, Value::int)).ok().filter(|it| *it < pattern.groups());
            let Some(group) = group else { return Ok(Value::Null) };
            let found = pattern.matches(a[0].text())?;
            Ok(Value::List(found.iter().map(|found| found.get(group).map(|it| it.as_str()).into()).collect()))
        }),
        "REGEXP_COUNT" => ("ss", INT, |a, pattern| Ok(pattern.matches(a[0].text())?.len().into())),
        "REGEXP_INSTR" => ("ss", INT, |a, pattern| {
            let found = pattern.for_text(a[0].text())?.find(a[0].text());
            Ok(found.map_or(0, |found| a[0].text()[..found.start()].encode_utf16().count() + 1).into())
        }),
        // In Flink, `$1` in the replacement is plain text.
        "REGEXP_REPLACE" => ("sss", Text, |a, pattern| {
            let parts = between(a[0].text(), pattern)?;
            limit((parts.len() - 1).saturating_mul(a[2].text().len()))?;
            Ok(parts.join(a[2].text()).into())
        }),
        _ => return Ok(None),
    };
    let pattern = Compiled::new(call.takes(takes)?, 1, "", Pattern::new)?;
    Ok(Some(call.strict(returns, move |a| pattern.with(a, |pattern| body(a, pattern)))))
}

/// The text before, between and after the matches.
fn between<'a>(text: &'a str, pattern: &Pattern) -> Result<Vec<&'a str>> {
    let mut start = 0;
    let found = pattern.matches(text)?.into_iter().map(|found| found.get_match().range());
    let ends = found.chain(std::iter::once(text.len()..text.len()));
    Ok(ends.map(|found| &text[std::mem::replace(&mut start, found.end)..found.start]).collect())
}

fn to_map(call: &Call) -> Result<Operand> {
    let (pairs, sides) = (Compiled::new(call, 1, ",", Pattern::new)?, Compiled::new(call, 2, "=", Pattern::new)?);
    Ok(call.strict(Type::map(Text, Text), move |a| {
        let mut pairs = pairs.with(a, |pattern| between(a[0].text(), pattern))?;
        // Java's `split` drops the empty parts at the end.
        while pairs.pop_if(|last| last.is_empty()).is_some() {}
        let split = |pair| {
            sides.with(a, |pattern| {
                Ok(match pattern.for_text(pair)?.find(pair) {
                    Some(found) => vec![pair[..found.start()].into(), pair[found.end()..].into()],
                    None => vec![Value::from(pair), Value::Null],
                })
            })
        };
        Ok(entries(pairs.into_iter().map(split).collect::<Result<Vec<_>>>()?.into_iter()))
    }))
}

/// Without ESCAPE, a backslash is an ordinary character.
fn like(call: &Call) -> Result<Operand> {
    let escape_letter = if call.args.len() > 2 { call.text(2)?.chars().next() } else { None };
    let is_similar = call.name != "LIKE";
    let pattern = Compiled::new(call, 1, "", move |pattern| {
        let (mut regex, mut letters) = (String::new(), pattern.chars());
        while let Some(letter) = letters.next() {
            match letter {
                _ if Some(letter) == escape_letter => match letters.next() {
                    Some(next) if is_similar || ['%', '_', letter].contains(&next) => {
                        regex += &escape(&next.to_string())
                    }
                    _ => return exec_err!("in {}, `{letter}` must be followed by `%`, `_` or itself", quoted(pattern)),
                },
                '%' => regex += "(?s:.*)",
                '_' => regex += ANY_IN_LINE,
                _ if is_similar && "[]()|^-+*?{}.".contains(letter) => regex.push(letter),
                _ => regex += &escape(&letter.to_string()),
            }
        }
        Regex::new(&format!("^(?:{regex})$"))
            .map_err(|_| exec_datafusion_err!("{} is not a valid pattern", quoted(pattern)))
    })?;
    Ok(call.strict(Type::Boolean, move |a| pattern.with(a, |regex| Ok(regex.is_match(a[0].text()).into()))))
}
