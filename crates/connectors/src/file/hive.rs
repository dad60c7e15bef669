//! The names of Hive-style folders: `day=2026-03-01/country=a%2Fb`.

use std::fmt::Write;

use arrow::{
    array::RecordBatch,
    datatypes::DataType,
    util::display::{ArrayFormatter, FormatOptions},
};
use streamjob_api::{Failure, Reason};
use streamjob_worker::crashed;

use crate::format::portable;

pub const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
/// The longest name in a local folder.
const MAX_NAME_BYTES: usize = 255;
/// A key in a bucket has at most 1,024 bytes, with the sink's path and the file's name.
const MAX_PATH_BYTES: usize = 700;

pub fn can_name_a_folder(data_type: &DataType) -> bool {
    !data_type.is_nested() && !data_type.is_floating() && *data_type != DataType::Binary
}

/// The values of some columns as text, before any escaping.
pub struct Values(RecordBatch);

impl Values {
    pub fn new(columns: &RecordBatch) -> Result<Self, Failure> {
        portable(columns).map(Self)
    }

    pub fn text(&self, column: usize, row: usize) -> Result<Option<String>, Failure> {
        const OPTIONS: FormatOptions = FormatOptions::new().with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f"));
        let values = self.0.column(column);
        if values.is_null(row) {
            return Ok(None);
        }
        let text = ArrayFormatter::try_new(values, &OPTIONS).map_err(crashed)?.value(row).try_to_string();
        text.map(Some).map_err(|error| self.refuse(column, &error.to_string()))
    }

    /// The folders of `row`, each followed by a slash. Flink's own `null_folder` is for blank text too.
    pub fn folders(&self, row: usize, null_folder: Option<&str>) -> Result<String, Failure> {
        let mut path = String::new();
        for (column, field) in self.0.schema_ref().fields().iter().enumerate() {
            let start = path.len();
            escape(field.name(), &mut path);
            path.push('=');
            match self.text(column, row)?.filter(|text| null_folder.is_none() || !text.trim().is_empty()) {
                Some(text) => escape(&text, &mut path),
                None => path.push_str(null_folder.unwrap_or(NULL_FOLDER)),
            }
            if path.len() - start > MAX_NAME_BYTES || path.len() > MAX_PATH_BYTES {
                let problem = format!(
                    "the value is too long for a folder's name, which has at most {MAX_NAME_BYTES} bytes, and \
                     {MAX_PATH_BYTES} with the folders above it"
                );
                return Err(self.refuse(column, &problem));
            }
            path.push('/');
        }
        Ok(path)
    }

    fn refuse(&self, column: usize, problem: &str) -> Failure {
        Failure::new(Reason::BadRecord, format!("column `{}`: {problem}", self.0.schema_ref().field(column).name()))
    }
}

/// Hive and Spark read `%XX` as one character, and not as a byte of UTF-8. So only ASCII is escaped.
fn escape(text: &str, path: &mut String) {
    let looks_null = text == NULL_FOLDER || text.eq_ignore_ascii_case("null");
    for (at, letter) in text.char_indices() {
        if letter.is_ascii_control() || "\"#%'*/:=?[\\]^{".contains(letter) || looks_null && at == 0 {
            write!(path, "%{:02X}", u32::from(letter)).ok();
        } else {
            path.push(letter);
        }
    }
}
