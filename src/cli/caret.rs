//! Shows a line of SQL with a caret under a mistake.

use streamjob_api::{Invalid, Position};

use super::output::escape_controls;

/// How many characters are shown on each side of the caret.
const REACH: usize = 70;

/// The problem of `invalid`, which is about `sql`, and under it the line that it points at.
#[cfg_attr(not(feature = "pipeline"), expect(dead_code))]
pub fn in_sql(invalid: &Invalid, sql: &str) -> String {
    let line = Position::split(&invalid.problem).0.and_then(|position| position.split_line(sql));
    invalid.problem.clone() + &line.map(between).unwrap_or_default()
}

/// Two more lines for a message: a line of SQL, and a caret under the start of its second part.
pub fn between((before, after): (&str, &str)) -> String {
    let (before, after) = (before.trim_start(), after.trim_end());
    let before = before.char_indices().nth_back(REACH).map_or(before.into(), |(at, _)| format!("…{}", &before[at..]));
    let after = after.char_indices().nth(REACH).map_or(after.into(), |(at, _)| format!("{}…", &after[..at]));
    let [before, after] = [before, after].map(|part: String| escape_controls(&part.replace('\t', " ")));
    format!("\n    {before}{after}\n    {}^", " ".repeat(console::measure_text_width(&before)))
}
