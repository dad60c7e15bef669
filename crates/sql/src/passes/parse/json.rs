//! Turns the clauses of the SQL/JSON functions into plain arguments.

use datafusion::{
    common::{Result, plan_err},
    sql::sqlparser::{
        parser::{Parser, ParserError},
        tokenizer::{Token, TokenWithSpan},
    },
};

use super::tokens::{self, Tokens, call, is, items, outermost, strip_suffix, text, word};
use crate::functions::json::{
    query::{ERROR_ON_EMPTY, ERROR_ON_ERROR, WRAP_ALWAYS, WRAP_SEVERAL},
    write::{AS_JSON, OBJECT_WITHOUT_NULLS},
};

struct Clauses<'a> {
    parser: Parser<'static>,
    tokens: &'a [TokenWithSpan],
}

impl Clauses<'_> {
    /// Takes `words` if they come next.
    fn take(&mut self, words: &[&str]) -> bool {
        let are_next = words.iter().enumerate().all(|(at, word)| is(self.parser.peek_nth_token_ref(at), word));
        if are_next {
            words.iter().for_each(|_| self.parser.advance_token());
        }
        are_next
    }

    /// The tokens that `parse` takes.
    fn read<T>(&mut self, parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<Tokens> {
        let start = self.parser.index();
        parse(&mut self.parser)?;
        Ok(self.tokens.iter().take(self.parser.index()).skip(start).cloned().collect())
    }

    /// The value before `ON EMPTY` or `ON ERROR`. `None` for `ERROR`.
    fn behavior(&mut self, name: &str) -> Result<Option<Tokens>> {
        let constants: &[(&[&str], Tokens)] = match name {
            "json_exists" => &[(&["true"], word("true")), (&["false"], word("false")), (&["unknown"], word("null"))],
            "json_query" => {
                &[(&["null"], word("null")), (&["empty", "array"], text("[]")), (&["empty", "object"], text("{}"))]
            }
            _ => &[(&["null"], word("null"))],
        };
        if let Some((_, value)) = constants.iter().find(|(words, _)| self.take(words)) {
            Ok(Some(value.clone()))
        } else if name == "json_value" && self.take(&["default"]) {
            self.read(|parser| parser.parse_expr()).map(Some)
        } else if self.take(&["error"]) {
            Ok(None)
        } else {
            self.unexpected(name)
        }
    }

    fn unexpected<T>(&self, name: &str) -> Result<T> {
        let clauses = match name {
            "json_value" => "[RETURNING type] [NULL | ERROR | DEFAULT value ON EMPTY] [the same ON ERROR]",
            "json_query" => {
                "[WITH [CONDITIONAL] ARRAY WRAPPER] [NULL | ERROR | EMPTY ARRAY | EMPTY OBJECT ON EMPTY] \
                 [the same ON ERROR]"
            }
            _ => "[TRUE | FALSE | UNKNOWN | ERROR ON ERROR]",
        };
        let found = &self.parser.peek_token_ref().token;
        plan_err!("`{found}` is not expected here; write {}(json, path {clauses})", name.to_uppercase())
    }
}

/// `name(json, path)`, or with clauses `name(json, path, options, value if empty, value on an error)`.
pub fn query(name: &str, inner: &[TokenWithSpan]) -> Result<Tokens> {
    let mut clauses = Clauses { parser: tokens::parser(inner.to_vec()), tokens: inner };
    let json = clauses.read(|parser| parser.parse_expr())?;
    if !clauses.parser.consume_token(&Token::Comma) {
        return clauses.unexpected(name);
    }
    let path = clauses.read(|parser| parser.parse_expr())?;
    if clauses.parser.peek_token_ref().token == Token::EOF {
        return Ok(call(name, &[json, path]));
    }
    let (mut returns, mut options, mut on_empty, mut on_error) = (word("text"), Vec::new(), word("null"), word("null"));
    if name == "json_exists" {
        returns = word("boolean");
    } else if name == "json_value" && clauses.take(&["returning"]) {
        returns = clauses.read(|parser| parser.parse_data_type())?;
    } else if name == "json_query" && ["with", "without"].iter().any(|word| is(clauses.parser.peek_token_ref(), word)) {
        if clauses.take(&["with", "conditional"]) {
            options.push(WRAP_SEVERAL);
        } else if !clauses.take(&["without"]) && (clauses.take(&["with", "unconditional"]) || clauses.take(&["with"])) {
            options.push(WRAP_ALWAYS);
        }
        if !clauses.take(&["array", "wrapper"]) && !clauses.take(&["wrapper"]) {
            return clauses.unexpected(name);
        }
    }
    let mut cases = vec![("empty", &mut on_empty, ERROR_ON_EMPTY), ("error", &mut on_error, ERROR_ON_ERROR)];
    cases.retain(|(case, ..)| name != "json_exists" || *case == "error");
    while clauses.parser.peek_token_ref().token != Token::EOF {
        let behavior = clauses.behavior(name)?;
        let Some(at) = cases.iter().position(|(case, ..)| clauses.take(&["on", case])) else {
            return clauses.unexpected(name);
        };
        let (_, value, option) = cases.remove(at);
        match behavior {
            Some(given) => *value = given,
            None => options.push(option),
        }
    }
    let cast = |value: Tokens| call("cast", &[[value, word("as"), returns.clone()].concat()]);
    Ok(call(name, &[json, path, text(&options.join(", ")), cast(on_empty), cast(on_error)]))
}

/// A call whose arguments are keys and values in turn.
pub fn object(inner: &[TokenWithSpan]) -> Tokens {
    let (name, inner) = match strip_suffix(inner, &["absent", "on", "null"]) {
        Some(inner) => (OBJECT_WITHOUT_NULLS, inner),
        None => ("json_object", strip_suffix(inner, &["null", "on", "null"]).unwrap_or(inner)),
    };
    if inner.is_empty() {
        return call(AS_JSON, &[text("{}")]);
    }
    let argument = |tokens: &[TokenWithSpan]| match strip_suffix(tokens, &["format", "json"]) {
        Some(json) => call(AS_JSON, &[json.to_vec()]),
        None => tokens.to_vec(),
    };
    let arguments = items(inner).into_iter().flat_map(|item| match key_and_value(item) {
        Some((key, value)) => vec![key.to_vec(), argument(value)],
        None => vec![argument(item)],
    });
    call(name, &arguments.collect::<Vec<_>>())
}

/// Splits `k: v`, `k VALUE v` or `KEY k VALUE v`. Columns are often named `key` and `value` themselves.
pub fn key_and_value(item: &[TokenWithSpan]) -> Option<(&[TokenWithSpan], &[TokenWithSpan])> {
    let is_value = |&at: &usize| {
        let follows_operand = at > 0 && !matches!(item[at - 1].token, Token::Period | Token::StringConcat);
        let is_key = at == 1 && is(&item[0], "key") && item.len() > 3 && is(&item[2], "value");
        is(&item[at], "value") && follows_operand && !is_key && at + 1 < item.len()
    };
    let at = outermost(item).find(|&at| item[at].token == Token::Colon).or_else(|| outermost(item).find(is_value))?;
    let has_keyword = at > 1
        && is(&item[0], "key")
        && matches!(item[1].token, Token::Word(_) | Token::SingleQuotedString(_) | Token::LParen | Token::Number(..));
    Some((&item[usize::from(has_keyword)..at], &item[at + 1..]))
}
