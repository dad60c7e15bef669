//! Columns' names in SQL.

use datafusion::{
    arrow::datatypes::{FieldRef, Fields, Schema},
    sql::sqlparser::keywords::ALL_KEYWORDS,
};

/// Keywords that are common as names, and need no quotes as such.
const HARMLESS_KEYWORDS: &str = "ACCOUNT ACTION COMMENT COUNT DATA DATE DAY EVENT HOUR ID INPUT KEY LEVEL LOCATION MESSAGE \
    METHOD MINUTE MONTH NAME NUMBER PATH REGION RESULT SOURCE STATE STATUS TAG TEXT TIME TIMESTAMP TYPE URL VALUE VERSION YEAR";
const MAX_LINE_LEN: usize = 90;

/// Each column as `name TYPE`.
pub fn definitions(columns: &Schema) -> Vec<String> {
    let definition = |field: &FieldRef| {
        let name = field.name();
        let typed = streamjob_sql::to_sql(&Schema::new(vec![field.as_ref().clone().with_name("x")]));
        let name = if is_folded(name, columns.fields()) { name.clone() } else { quote(name) };
        format!("{name} {}", typed.split_once(' ').map_or("", |(_, data_type)| data_type))
    };
    columns.fields().iter().map(definition).collect()
}

/// Whether a schema declares `name`, which is one of `fields`, without quotes.
fn is_folded(name: &str, fields: &Fields) -> bool {
    is_word(name) && fields.iter().filter(|other| other.name().eq_ignore_ascii_case(name)).count() == 1
}

/// The name in SQL of one of `fields`.
pub fn folded(name: &str, fields: &Fields) -> String {
    if is_folded(name, fields) { name.to_ascii_lowercase() } else { name.into() }
}

/// Keeps a name's capitals in the output.
pub fn select(name: &str, fields: &Fields) -> String {
    match folded(name, fields) {
        folded if folded == name => identifier(name),
        folded => format!("{} AS {}", identifier(&folded), quote(name)),
    }
}

/// `name`, in quotes if SQL would not take it as it is.
pub fn identifier(name: &str) -> String {
    let upper = name.to_ascii_uppercase();
    let is_keyword = ALL_KEYWORDS.contains(&&*upper) && !HARMLESS_KEYWORDS.split(' ').any(|word| word == upper);
    if is_word(name) && !is_keyword && name == name.to_ascii_lowercase() { name.into() } else { quote(name) }
}

fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A list with commas, on as many lines as it needs.
pub fn wrap(items: &[String]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut().filter(|line| line.len() + item.len() < MAX_LINE_LEN) {
            Some(line) => *line += &format!(", {item}"),
            None => lines.push(item.clone()),
        }
    }
    lines.join(",\n  ")
}
