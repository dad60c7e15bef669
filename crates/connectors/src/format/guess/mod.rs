//! Guesses the columns of CSV and JSON from a sample of their records.
//!
//! A column gets a type only if the decoders read each of its values as that type, and nothing of the value is lost.
//! Any other column is TEXT.

mod scalar;

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
pub use scalar::{NULL_WORDS, Scalars, Written};
use streamjob_batch::{array_of, map_of};

/// An object with more keys than this, over all records, has values for keys.
const MAX_ROW_FIELDS: usize = 100;

/// What the values of a column, or of a part of one, have been so far.
#[derive(Default)]
pub enum Guess {
    #[default]
    Unknown,
    Scalar(Scalars),
    Row(Columns),
    Array(Box<Guess>),
    /// Values of several of those kinds.
    Mixed,
}

impl Guess {
    pub fn add_scalar(&mut self, text: &str, written: Written) {
        if let Self::Unknown = self {
            *self = Self::Scalar(Scalars::default());
        }
        match self {
            Self::Scalar(scalars) => scalars.add(text, written),
            _ => *self = Self::Mixed,
        }
    }

    /// `null_word` is the source's `nullValue`.
    pub fn data_type(&self, null_word: Option<&str>) -> DataType {
        match self {
            Self::Unknown | Self::Mixed => DataType::Utf8,
            Self::Scalar(scalars) => scalars.data_type(null_word),
            Self::Array(element) => array_of(element.data_type(null_word)),
            Self::Row(row) if (1..=MAX_ROW_FIELDS).contains(&row.all.len()) && !row.indexes.contains_key("") => {
                DataType::Struct(row.fields(null_word).into())
            }
            Self::Row(_) => map_of(DataType::Utf8, DataType::Utf8),
        }
    }
}

/// In the order in which their names first came.
#[derive(Default)]
pub struct Columns {
    pub all: Vec<(String, Guess)>,
    indexes: HashMap<String, usize>,
}

impl Columns {
    /// Adds the column if it is new.
    pub fn index(&mut self, name: &str) -> usize {
        self.indexes.get(name).copied().unwrap_or_else(|| {
            self.indexes.insert(name.to_owned(), self.all.len());
            self.all.push((name.to_owned(), Guess::Unknown));
            self.all.len() - 1
        })
    }

    pub fn fields(&self, null_word: Option<&str>) -> Vec<Field> {
        self.all.iter().map(|(name, guess)| Field::new(name, guess.data_type(null_word), true)).collect()
    }

    /// The word for null that gives the most columns a type. It would be null in every column, so `NA` is not taken if
    /// it also stands among codes such as `US`.
    pub fn null_word(&self) -> Option<&'static str> {
        let typed = |word| self.all.iter().filter(|(_, guess)| guess.data_type(word) != DataType::Utf8).count();
        let is_value = |word| self.all.iter().any(|(_, guess)| matches!(guess, Guess::Scalar(it) if it.has_code(word)));
        let words = NULL_WORDS.into_iter().filter(|word| !is_value(*word) && typed(Some(*word)) > typed(None));
        words.max_by_key(|word| typed(Some(*word)))
    }
}
