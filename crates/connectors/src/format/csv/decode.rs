//! One CSV record as a row.

use parking_lot::Mutex;
use streamjob_api::FlinkFormat;
use streamjob_batch::quoted;

use super::{fields::Fields, flink};
use crate::format::{
    Rows,
    json::{Node, set_nested_column},
};

/// Reads records by the names in their file's header, or by position.
pub struct CsvDecoder {
    header: Option<Vec<u8>>,
    /// The number of fields in the header, and that number without unnamed ones at its end.
    width: usize,
    named: usize,
    /// Whether the header has a space after each delimiter, which then is no part of a value either.
    spaced: bool,
    /// For each needed column, its field and its index.
    wanted: Vec<(usize, usize)>,
    /// The columns that have no field, and take their values from the file's folders.
    from_folders: Vec<usize>,
    /// By column, how to read the JSON in the fields of one that is nested. The lock is for its key caches, since
    /// `decode` is public and takes `&self`.
    nested: Vec<Option<Mutex<Node>>>,
}

impl CsvDecoder {
    pub fn new(header: &[u8], fields: &Fields, rows: &Rows) -> Result<Self, String> {
        if let Some(error) = fields.error {
            return Err(format!("in the header, {error}"));
        }
        let names =
            (0..fields.count()).map(|index| String::from_utf8_lossy(&fields.get(index, header)).trim().to_owned());
        let names: Vec<String> = names.collect();
        let (mut wanted, mut from_folders) = (Vec::new(), Vec::new());
        for (column, name) in rows.names().enumerate() {
            let all =
                |same: &dyn Fn(&str) -> bool| (0..names.len()).filter(|index| same(&names[*index])).collect::<Vec<_>>();
            let exact = all(&|other| other == name);
            let other_case =
                |other: &str| other.to_lowercase() == name.to_lowercase() && rows.names().all(|it| it != other);
            let found = if exact.is_empty() { all(&other_case) } else { exact };
            match found[..] {
                [field] => wanted.extend(rows.needs(column).then_some((field, column))),
                [] if rows.folder_columns().contains(&column) => from_folders.push(column),
                [] => return Err(missing_column(name, header, fields.delimiter)),
                _ => return Err(format!("the header has the column `{name}` twice. Rename one of them")),
            }
        }
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let spaced = (1..named).all(|index| fields.is_spaced(index, header)) && named > 1;
        let header = Some(header.to_vec());
        Ok(Self { header, width: names.len(), named, spaced, wanted, from_folders, nested: nested(rows) })
    }

    /// For records that have a field for each column that is not `set_elsewhere`, in their order.
    pub(super) fn by_position(rows: &Rows, set_elsewhere: &[usize]) -> Self {
        let columns = (0..rows.names().count()).filter(|column| !set_elsewhere.contains(column));
        let width = columns.clone().count();
        let wanted = columns.enumerate().filter(|(_, column)| rows.needs(*column)).collect();
        Self {
            header: None,
            width,
            named: width,
            spaced: false,
            wanted,
            from_folders: Vec::new(),
            nested: nested(rows),
        }
    }

    /// For records that have a field for each column but those of their file's folders. `None` if there are none such.
    pub(super) fn without_folder_columns(rows: &Rows) -> Option<Self> {
        let from_folders = Some(rows.folder_columns()).filter(|columns| !columns.is_empty())?;
        let decoder = Self::by_position(rows, &from_folders);
        Some(Self { from_folders, ..decoder })
    }

    /// Whether most of the first records in `bytes` have too few fields. One damaged record must not decide that.
    pub(super) fn finds_too_few_fields(&self, mut bytes: &[u8], fields: &mut Fields) -> bool {
        const SAMPLE_RECORDS: usize = 100;
        // More bytes than this may be only the start of a file, and end inside a record.
        const WHOLE_FILE_BYTES: usize = 128 << 10;
        let (is_whole, mut all, mut short) = (bytes.len() <= WHOLE_FILE_BYTES, 0, 0);
        while all < SAMPLE_RECORDS
            && !bytes.is_empty()
            && let Some(len) = fields.split(bytes, is_whole)
        {
            if fields.error.is_none() && !fields.is_blank(&bytes[..len]) {
                all += 1;
                short += usize::from(fields.count() < self.named);
            }
            bytes = bytes.get(len + 1..).unwrap_or_default();
        }
        2 * short > all
    }

    /// Sets the columns of the current record of `rows`.
    pub fn decode(&self, record: &[u8], fields: &Fields, rows: &mut Rows) -> Result<(), String> {
        self.decode_as(None, record, fields, rows)
    }

    /// Like [`Self::decode`], for a source that may have a `flinkFormat`.
    pub(super) fn decode_as(
        &self,
        flink: Option<&FlinkFormat>,
        record: &[u8],
        fields: &Fields,
        rows: &mut Rows,
    ) -> Result<(), String> {
        if let Some(error) = fields.error {
            return Err(error.into());
        }
        let count = fields.count();
        let may_be_short = flink.is_some_and(|flink| flink.ignore_parse_errors == Some(true));
        if count < self.named && !may_be_short || count > self.width && !fields.blank_from(self.width, record) {
            let other = if self.header.is_some() { "header" } else { "schema" };
            let fix = other_delimiter(record, fields.delimiter).filter(|_| self.header.is_none());
            let fix = fix.map(|fix| format!(". {fix}")).unwrap_or_default();
            return Err(format!("the record has {count} fields, but the {other} has {}{fix}", self.width));
        }
        if Some(record) == self.header.as_deref() {
            return Err("the record repeats the header".into());
        }
        for (field, column) in self.wanted.iter().filter(|(field, _)| *field < count) {
            let value = fields.get(*field, record);
            let value = &value[usize::from(self.spaced && fields.is_spaced(*field, record))..];
            match &self.nested[*column] {
                _ if let Some((flink, Ok(text))) = flink.map(|flink| (flink, std::str::from_utf8(value))) => {
                    rows.record_mut().set(*column, |values| flink::push(text, flink, values))?
                }
                _ if value.is_empty() => {}
                Some(node) if let Ok(text) = std::str::from_utf8(value) => {
                    set_nested_column(*column, &mut node.lock(), text, rows)?
                }
                _ => rows.set_bytes(*column, value)?,
            }
        }
        rows.set_from_folders(&self.from_folders)
    }
}

fn nested(rows: &Rows) -> Vec<Option<Mutex<Node>>> {
    let nodes = (0..rows.names().count()).map(|column| rows.record().column(column).map(Node::plain));
    nodes.map(|node| node.filter(Node::is_nested).map(Mutex::new)).collect()
}

/// Advice, if `line` has more of another usual delimiter than of this one.
fn other_delimiter(line: &[u8], delimiter: u8) -> Option<String> {
    let count = |byte: &u8| line.iter().filter(|other| *other == byte).count();
    let other = b",;\t|".iter().max_by_key(|byte| count(byte)).filter(|byte| count(byte) > count(&delimiter))?;
    Some(format!("Set delimiter: {:?}", char::from(*other).to_string()))
}

fn missing_column(column: &str, header: &[u8], delimiter: u8) -> String {
    let fix = other_delimiter(header, delimiter);
    let fix = fix.as_deref().unwrap_or("The first line must name every column of the schema, unless header is false");
    format!("the header {} lacks the column `{column}`. {fix}", quoted(&String::from_utf8_lossy(header)))
}
