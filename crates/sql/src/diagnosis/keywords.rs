//! Finds the clause or the call that a message names, if the SQL has just one.

use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;
use streamjob_api::Position;

use super::location::{position, tokens};

/// How some messages start, each with the words that it can be about.
const SUBJECTS: [(&str, &[&str]); 9] = [
    ("WHERE and HAVING need", &["WHERE", "HAVING", "QUALIFY"]),
    ("an aggregate cannot stand in WHERE", &["WHERE"]),
    ("a function with OVER cannot stand in WHERE", &["WHERE"]),
    ("ON needs", &["ON"]),
    ("LIMIT and OFFSET", &["LIMIT", "OFFSET", "FETCH"]),
    ("UNNEST takes", &["UNNEST"]),
    ("UNION ", &["UNION"]),
    ("the sides of UNION", &["UNION"]),
    ("a window must be over", &["TUMBLE (", "HOP (", "CUMULATE (", "SESSION ("]),
];

pub fn find(problem: &str, sql: &str) -> Option<Position> {
    let (tokens, mut found) = (tokens(sql), Vec::new());
    for phrase in subjects(problem).iter().filter(|phrase| !phrase.is_empty()) {
        let words: Vec<_> = phrase.split(' ').collect();
        let spells = |tokens: &&[TokenWithSpan]| {
            tokens.iter().zip(&words).all(|(token, word)| token.to_string().eq_ignore_ascii_case(word))
        };
        found.extend(tokens.windows(words.len()).filter(spells));
    }
    let [only] = found[..] else { return None };
    position(only[0].span.start)
}

/// Each has a space between its tokens.
fn subjects(problem: &str) -> Vec<String> {
    if let Some((_, phrases)) = SUBJECTS.iter().find(|(start, _)| problem.starts_with(start)) {
        return phrases.iter().map(|phrase| (*phrase).into()).collect();
    }
    let is_function = |name: &str| name.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'_');
    if let Some((name, _)) = problem.trim_start_matches('`').split_once('(').filter(|(name, _)| is_function(name)) {
        return vec![format!("{name} (")];
    }
    let Some((refused, _)) = problem.split_once(" is not supported") else { return Vec::new() };
    let is_keyword = |word: &&str| word.chars().all(|it| it.is_uppercase() || it == '_');
    vec![match refused.split_once("the type ").or(refused.split_once("the syntax ")) {
        Some((_, name)) => name.into(),
        None => refused.split(' ').take_while(is_keyword).collect::<Vec<_>>().join(" "),
    }]
}
