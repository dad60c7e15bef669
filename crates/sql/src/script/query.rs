//! Finds the tables that a query names, and writes the query with the names that they have in the manifest.

use std::ops::Range;

use super::{
    remark::{Result, refuse},
    syntax::{Cursor, Entry, Kind, Name, Token, Tokens, quote, tokenize},
};

pub const DEFAULT_CATALOG: &str = "default_catalog";
pub const DEFAULT_DATABASE: &str = "default_database";

/// The words that end a list of tables.
const AFTER_FROM: [&str; 13] = [
    "WHERE",
    "GROUP",
    "HAVING",
    "WINDOW",
    "QUALIFY",
    "ORDER",
    "LIMIT",
    "OFFSET",
    "FETCH",
    "UNION",
    "INTERSECT",
    "EXCEPT",
    "SELECT",
];
/// The other words that can follow a table without being its alias.
const AFTER_TABLE: [&str; 9] = ["JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "ON", "USING"];

/// A place where a query names a table or a view.
pub struct Mention {
    pub name: Name,
    /// Those of its OPTIONS hint.
    pub options: Vec<Entry>,
    /// Whether FOR SYSTEM_TIME AS OF follows it.
    pub is_temporal: bool,
    /// The tokens of its name and its OPTIONS hint.
    tokens: Range<usize>,
    /// The token before which an alias would stand, if it has none and may have one.
    alias_at: Option<usize>,
}

/// What is known of one level of parentheses.
#[derive(Default)]
struct Scope {
    has_select: bool,
    is_in_from: bool,
    is_in_with: bool,
    /// The names that its WITH has defined.
    defined: Vec<String>,
    /// The name that its WITH is defining, under which that definition still reads the table of the same name.
    defining: Option<String>,
}

pub fn mentions(query: Tokens) -> Result<Vec<Mention>> {
    let (mut mentions, mut outer, mut scope) = (Vec::new(), Vec::<Scope>::new(), Scope::default());
    let mut expects_table = false;
    for (at, token) in query.iter().enumerate() {
        let (before, next) = (at.checked_sub(1).map(|at| &query[at]), query.get(at + 1));
        let follows = |word: &str| before.is_some_and(|before| before.is(word));
        let is_table = std::mem::take(&mut expects_table);
        if token.is_any(&["(", "["]) {
            // Parentheses may surround a join.
            let is_window = ["TUMBLE", "HOP", "CUMULATE", "SESSION"].into_iter().any(follows)
                && query.get(at + 3).is_some_and(|it| it.is("DESCRIPTOR"));
            if is_window {
                return refuse(token.line, "write TABLE before a window's table, as in TUMBLE(TABLE t, ...)");
            }
            expects_table = is_table;
            outer.push(std::mem::replace(&mut scope, Scope { is_in_from: is_table, ..Scope::default() }));
        } else if token.is_any(&[")", "]"]) {
            let Some(enclosing) = outer.pop() else {
                return refuse(token.line, format!("nothing opens this {}", token.text));
            };
            scope = enclosing;
        } else if follows(".") {
            // A field may have the name of a keyword.
        } else if token.is("WITH") && (before.is_none() || follows("(")) || token.is(",") && scope.is_in_with {
            scope.defined.extend(std::mem::replace(&mut scope.defining, next.map(Token::value)));
            (scope.is_in_with, scope.is_in_from) = (true, false);
        } else if token.is_any(&AFTER_FROM) || token.is("VALUES") {
            scope.defined.extend(scope.defining.take());
            (scope.has_select, scope.is_in_from, scope.is_in_with) = (true, false, false);
        } else if token.is("FROM") && scope.has_select && !follows("DISTINCT") {
            (scope.is_in_from, expects_table) = (true, true);
        } else if token.is("JOIN") || token.is(",") && scope.is_in_from {
            expects_table = true;
        } else if token.is("TABLE") {
            expects_table = next.is_some_and(Token::is_name);
        } else if is_table && token.is_name() && !token.is("LATERAL") {
            let is_defined = |name: &String| outer.iter().chain([&scope]).any(|scope| scope.defined.contains(name));
            let Some(found) = mention(query, at, !follows("TABLE"))? else { continue };
            match &found.name.parts[..] {
                [name] if is_defined(name) => {}
                // In the manifest the table has its last name alone, which would read the WITH.
                [.., database, name] if database == DEFAULT_DATABASE && is_defined(name) => {
                    return refuse(token.line, format!("a WITH hides the table `{name}` here; rename it in the WITH"));
                }
                _ => mentions.push(found),
            }
        }
    }
    match query.first().filter(|_| !outer.is_empty()) {
        Some(first) => refuse(first.line, "the query that starts here has a ( that is never closed"),
        None => Ok(mentions),
    }
}

/// `None` if the name at `start` is a function's.
fn mention(query: Tokens, start: usize, may_have_alias: bool) -> Result<Option<Mention>> {
    let cursor = &mut Cursor::new(&query[start..], query[start].line);
    let position = |cursor: &Cursor| query.len() - cursor.rest.len();
    let name = cursor.name()?;
    if cursor.sees("(") {
        return Ok(None);
    }
    let (mut options, mut end) = (Vec::new(), position(cursor));
    while let Some(hint) = cursor.take_kind(Kind::Hint) {
        options.extend(hinted_options(&hint)?);
        end = position(cursor);
    }
    let is_temporal = cursor.eat("FOR SYSTEM_TIME AS OF");
    if is_temporal && cursor.name().is_ok() {
        cursor.eat("( )");
    }
    let has_alias =
        cursor.rest.first().is_some_and(|it| it.is_name() && !it.is_any(&AFTER_FROM) && !it.is_any(&AFTER_TABLE));
    let alias_at = (may_have_alias && !has_alias).then(|| position(cursor));
    Ok(Some(Mention { name, options, is_temporal, tokens: start..end, alias_at }))
}

/// The options of a hint that follows a table's name.
pub fn hinted_options(hint: &Token) -> Result<Vec<Entry>> {
    let tokens = tokenize(&hint.text[3..hint.text.len() - 2], hint.line)?;
    let (mut cursor, mut options) = (Cursor::new(&tokens, hint.line), Vec::new());
    while !cursor.rest.is_empty() {
        if !cursor.eat("OPTIONS") {
            return refuse(cursor.line(), "only an OPTIONS hint can follow a table; write other hints after SELECT");
        }
        options.extend(cursor.options()?);
        cursor.eat(",");
    }
    Ok(options)
}

/// The text of `query`, with each mention under a new name. It has as many lines as it had in the script.
pub fn with_names<'a>(query: Tokens, names: impl Iterator<Item = (&'a Mention, &'a str)>) -> String {
    let line_breaks = |text: &str| "\n".repeat(text.matches('\n').count());
    // Comments go, since one may hold what was once a password.
    let gap = |token: &Token| match token.gap.rsplit_once('\n') {
        _ if token.gap.trim().is_empty() => token.gap.rsplit('\n').next().map(|end| line_breaks(token.gap) + end),
        Some((_, end)) if end.trim().is_empty() => Some(line_breaks(token.gap) + end),
        _ => Some(line_breaks(token.gap) + " "),
    };
    let mut pieces: Vec<_> = query.iter().map(|it| (gap(it).unwrap_or_default(), it.text.to_owned())).collect();
    if query.first().is_some_and(|first| first.is("TABLE")) {
        pieces[0].1 = "SELECT * FROM".into();
    }
    for (mention, name) in names {
        let (Range { start, end }, written) = (mention.tokens.clone(), &mention.name.parts);
        for (gap, text) in &mut pieces[start + 1..end] {
            (*gap, *text) = (line_breaks(gap), line_breaks(text));
        }
        if written[..] != [name] {
            pieces[start].1 = quote(name);
        }
        let Some(last) = written.last() else { continue };
        if let Some(at) = mention.alias_at.filter(|_| last != name) {
            pieces[at - 1].1 += &format!(" AS {}", quote(last));
        }
        for at in (0..query.len()).filter(|at| written.len() > 1 && qualifies_column(&query[*at..], written)) {
            pieces[at..at + 2 * written.len() - 2].iter_mut().for_each(|(_, text)| text.clear());
        }
    }
    pieces.iter().flat_map(|(gap, text)| [gap.as_str(), text]).skip(1).collect()
}

/// Whether `tokens` start as `database.table.column` does.
fn qualifies_column(tokens: &[Token], table: &[String]) -> bool {
    let mut pairs = tokens.chunks_exact(2);
    table.iter().all(|part| pairs.next().is_some_and(|pair| pair[1].is(".") && pair[0].value() == *part))
}
