//! Leads from a field of the manifest back to the line of the script that it was made from.

use streamjob_api::Invalid;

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

#[derive(Default)]
pub struct Origins(Vec<Origin>);

impl Origins {
    /// Says that `field` and all below it come from `subject`, at `line`. Of two for one field, the later counts.
    pub fn add(&mut self, field: impl Into<String>, subject: impl Into<String>, line: usize, sql: Sql) {
        self.0.push(Origin { field: field.into(), subject: subject.into(), line, sql });
    }

    pub fn locate(&self, invalid: &Invalid) -> Remark {
        let covers = |origin: &&Origin| {
            invalid.field.strip_prefix(&origin.field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let Some(origin) = self.0.iter().filter(covers).max_by_key(|origin| origin.field.len()) else {
            return Remark::new(1, format!("the script makes a job that is not valid: {invalid}"));
        };
        let (problem, line) = without_position(&invalid.problem);
        let problem = wrong_count(&problem).unwrap_or(problem);
        let problem = with_script_terms(&problem);
        let line = line.and_then(|line| origin.sql.lines.get(line.checked_sub(1)?).copied());
        let line = line.or_else(|| origin.sql.line_of(named_in(&problem)?)).unwrap_or(origin.line);
        match invalid.field[origin.field.len()..].trim_start_matches('.') {
            "" | "sql" | "schema" => Remark::new(line, format!("{}: {problem}", origin.subject)),
            field => Remark::new(line, format!("{}, as `{field}` of a manifest: {problem}", origin.subject)),
        }
    }
}

/// `message`, and how a script writes what it advises for a manifest.
pub fn with_script_terms(message: &str) -> String {
    let terms = [("eventTime", "a table's WATERMARK FOR"), ("stateTtl", "SET 'table.exec.state.ttl' = '1 d'")];
    let found = terms.iter().filter(|(field, _)| message.contains(field));
    found.fold(message.into(), |text, (field, term)| format!("{text}. In a script, {field} is {term}"))
}

/// `problem` without the parser's `at Line: 3, Column: 7`, and that line.
fn without_position(problem: &str) -> (String, Option<usize>) {
    let split = || {
        let (before, rest) = problem.split_once(" at Line: ")?;
        let (line, rest) = rest.split_once(", Column: ")?;
        Some((format!("{before}{}", rest.trim_start_matches(|it: char| it.is_ascii_digit())), line.parse().ok()))
    };
    split().unwrap_or((problem.into(), None))
}

/// The planner speaks of the list of names that a query was wrapped in, which the script does not show.
fn wrong_count(problem: &str) -> Option<String> {
    let (found, rest) = problem.strip_prefix("Source table contains ")?.split_once(" columns but only ")?;
    let wanted = rest.split(' ').next()?;
    Some(format!("the query has {found} columns, but {wanted} are expected; they go by position"))
}

/// The column or the function that `problem` is about.
fn named_in(problem: &str) -> Option<&str> {
    let starts = ["No field named ", "Invalid function ", "column `", "no function "];
    match starts.iter().find_map(|start| problem.split_once(start)) {
        Some((_, rest)) => words(rest.split([' ', '(']).next()?).next_back(),
        None => words(problem).next().filter(|word| word.len() > 1 && !word.contains(char::is_lowercase)),
    }
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
