//! Leads from a field of the manifest back to the line of the script that it was made from.

use streamjob_api::{Invalid, Position};

use super::remark::Remark;

/// Generated SQL, with the script's line for each of its own.
#[derive(Clone, Default)]
pub struct Sql {
    pub text: String,
    lines: Vec<usize>,
    /// Those of its own lines, counted from 0, that the script does not have.
    generated: Vec<usize>,
}

impl Sql {
    /// Adds `text` on a line of its own. It starts at `line` of the script.
    pub fn add(&mut self, text: &str, line: usize) {
        self.text += if self.lines.is_empty() { "" } else { "\n" };
        self.text += text;
        self.lines.extend(line..=line + text.matches('\n').count());
    }

    /// Adds a line that the translation has made up for the statement at `line`.
    pub fn add_generated(&mut self, text: &str, line: usize) {
        self.generated.push(self.lines.len());
        self.add(text, line);
    }

    /// The script's line of the first word that is `name`, if need be in another letter case.
    fn line_of(&self, name: &str) -> Option<usize> {
        let written = self.text.lines().enumerate().filter(|(at, _)| !self.generated.contains(at));
        let mut all = written.flat_map(|(at, line)| words(line).map(move |word| (at, word)));
        let exact = all.clone().find(|(_, word)| *word == name);
        self.lines.get(exact.or_else(|| all.find(|(_, word)| word.eq_ignore_ascii_case(name)))?.0).copied()
    }
}

struct Origin {
    field: String,
    subject: String,
    line: usize,
    sql: Sql,
}

pub struct Origins {
    script: String,
    all: Vec<Origin>,
}

impl Origins {
    pub fn new(script: &str) -> Self {
        Self { script: script.into(), all: Vec::new() }
    }

    /// Says that `field` and all below it come from `subject`, at `line`. Of two for one field, the later counts.
    pub fn add(&mut self, field: impl Into<String>, subject: impl Into<String>, line: usize, sql: Sql) {
        self.all.push(Origin { field: field.into(), subject: subject.into(), line, sql });
    }

    pub fn locate(&self, invalid: &Invalid) -> Remark {
        let covers = |origin: &&Origin| {
            invalid.field.strip_prefix(&origin.field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let Some(origin) = self.all.iter().filter(covers).max_by_key(|origin| origin.field.len()) else {
            return Remark::new(1, format!("the script makes a job that is not valid: {invalid}"));
        };
        let (position, problem) = Position::split(&invalid.problem);
        let problem = with_script_terms(&wrong_count(problem).unwrap_or(problem.into()));
        let line = position.and_then(|it| origin.sql.lines.get(it.line.checked_sub(1)?).copied());
        let declared = || origin.sql.line_of(words(problem.strip_prefix("column `")?).next()?);
        let line = line.or_else(|| declared().filter(|_| invalid.field.ends_with(".schema"))).unwrap_or(origin.line);
        let position = position.filter(|it| !origin.sql.generated.contains(&it.line.wrapping_sub(1)));
        let parts = position.and_then(|it| it.split_line(&origin.sql.text));
        let column = parts.and_then(|parts| column_in(self.script.split('\n').nth(line - 1)?, parts));
        let excerpt = parts.map(|(before, after)| (before.into(), after.into()));
        let remark = match invalid.field[origin.field.len()..].trim_start_matches('.') {
            "" | "sql" | "schema" => Remark::new(line, format!("{}: {problem}", origin.subject)),
            field => Remark::new(line, format!("{}, as `{field}` of a manifest: {problem}", origin.subject)),
        };
        Remark { column, excerpt, ..remark }
    }
}

/// `message`, and how a script writes what it advises for a manifest.
pub fn with_script_terms(message: &str) -> String {
    let terms = [("eventTime", "a table's WATERMARK FOR"), ("stateTtl", "SET 'table.exec.state.ttl' = '1 d'")];
    let found = terms.iter().filter(|(field, _)| message.contains(field));
    found.fold(message.into(), |text, (field, term)| format!("{text}. In a script, {field} is {term}"))
}

/// The planner speaks of the list of names that a query was wrapped in, which the script does not show.
fn wrong_count(problem: &str) -> Option<String> {
    let (found, rest) = problem.strip_prefix("Source table contains ")?.split_once(" columns but only ")?;
    let wanted = rest.split(' ').next()?;
    Some(format!("the query has {found} columns, but {wanted} are expected; they go by position"))
}

/// The column in `written` of the place in a line of a query that is between `before` and `after`. The query has no
/// comments and may have other names for tables, so the longest of its parts that can be found counts.
fn column_in(written: &str, (before, after): (&str, &str)) -> Option<usize> {
    let word = words(after).next().filter(|word| after.starts_with(word)).unwrap_or(after);
    let before = before.trim_start();
    [(before, after), (before, word), ("", after)].into_iter().find_map(|(before, after)| {
        let part = format!("{before}{after}");
        let at = written.find(&part).filter(|at| Some(*at) == written.rfind(&part))?;
        Some(written[..at + before.len()].chars().count() + 1)
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
