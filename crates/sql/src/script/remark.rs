//! What the translation has to say about a line of a script.

use std::{cell::RefCell, collections::BTreeSet, fmt};

/// An error or a note. It never holds the value of an option that may be secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    /// Counted from 1.
    pub line: usize,
    pub text: String,
    /// Counted from 1, in characters.
    pub column: Option<usize>,
    /// The line of the query without comments, split at the column.
    pub excerpt: Option<(String, String)>,
}

pub type Result<T> = std::result::Result<T, Remark>;

impl Remark {
    pub fn new(line: usize, text: impl Into<String>) -> Self {
        Self { line, text: text.into(), column: None, excerpt: None }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let column = self.column.map(|column| format!(", column {column}")).unwrap_or_default();
        write!(formatter, "line {}{column}: {}", self.line, self.text)
    }
}

pub fn refuse<T>(line: usize, text: impl Into<String>) -> Result<T> {
    Err(Remark::new(line, text))
}

/// What was not carried over, and changes no answer.
#[derive(Default)]
pub struct Notes(RefCell<BTreeSet<Remark>>);

impl Notes {
    pub fn add(&self, line: usize, text: impl Into<String>) {
        self.0.borrow_mut().insert(Remark::new(line, text));
    }

    /// In the order of their lines.
    pub fn into_vec(self) -> Vec<Remark> {
        self.0.into_inner().into_iter().collect()
    }
}
