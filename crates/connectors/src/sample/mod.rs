//! Guesses how a source is to be read from its first records: its format and, for text, its columns.

mod files;
mod messages;

use std::time::Duration;

use arrow::datatypes::{Field, Schema};
pub use files::files;
pub use messages::messages;
use streamjob_batch::{NUMBER, PLACE, quoted};

use crate::format::guess::{Columns, Guess};

/// A sample ends at the first of these limits.
pub const MAX_RECORDS: usize = 32_768;
pub const MAX_BYTES: u64 = 16 << 20;
pub const MAX_FILES: usize = 100;
pub const MAX_TIME: Duration = Duration::from_secs(10);

const MAX_COLUMNS: usize = 2000;

#[derive(Default)]
pub struct Guessed {
    /// `None` if the source holds its own schema, which [`discover`](crate::discover) finds.
    pub schema: Option<Schema>,
    /// A sentence for each guess that the user should check, and for each thing that is left out.
    pub notes: Vec<String>,
}

impl Guessed {
    /// Takes those of `columns` that a schema can name.
    fn set_columns(&mut self, columns: &Columns, null_word: Option<&str>) -> Result<(), String> {
        if columns.all.len() > MAX_COLUMNS {
            return Err(format!("the records have more than {MAX_COLUMNS} columns. Write a schema of those you need"));
        }
        let mut fields: Vec<Field> = Vec::new();
        for (field, (name, guess)) in columns.fields(null_word).into_iter().zip(&columns.all) {
            let folded = name.to_ascii_lowercase();
            if [PLACE, NUMBER].contains(&&*folded) || folded.starts_with("__streamjob_") {
                self.notes.push(format!("The column {} is left out, since its name is reserved.", quoted(name)));
            } else if !name.is_empty() {
                fields.push(field);
            } else if !matches!(guess, Guess::Unknown) {
                self.notes.push("Values without a column name are left out. Name their column to read them.".into());
            }
        }
        if fields.is_empty() {
            return Err("the records have no columns".into());
        }
        self.schema = Some(Schema::new(fields));
        Ok(())
    }

    /// The `nullValue` for CSV with these columns.
    fn null_word(&mut self, columns: &Columns) -> Option<String> {
        let word = columns.null_word()?;
        self.notes.push(format!("`{word}` is taken for null, in every column."));
        Some(word.into())
    }
}
