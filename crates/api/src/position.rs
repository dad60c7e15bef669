//! A place in a text, with which the problem of an [`Invalid`](crate::Invalid) may start.

use std::fmt;

/// Both are counted from 1, and the column in characters.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "line {}, column {}", self.line, self.column)
    }
}

impl Position {
    /// `problem`, after its place in the text of its field if that is known.
    pub fn before(position: Option<Self>, problem: &str) -> String {
        position.map_or_else(|| problem.into(), |position| format!("{position}: {problem}"))
    }

    /// Undoes [`Self::before`].
    pub fn split(problem: &str) -> (Option<Self>, &str) {
        let split = || {
            let (place, rest) = problem.strip_prefix("line ")?.split_once(": ")?;
            let (line, column) = place.split_once(", column ")?;
            Some((Self { line: line.parse().ok()?, column: column.parse().ok()? }, rest))
        };
        split().map_or((None, problem), |(position, rest)| (Some(position), rest))
    }

    /// Its line of `text`, in two parts. The second starts with the character that it points at.
    pub fn split_line(self, text: &str) -> Option<(&str, &str)> {
        let line = text.split('\n').nth(self.line.checked_sub(1)?)?;
        Some(line.split_at(line.char_indices().nth(self.column.checked_sub(1)?)?.0))
    }
}
