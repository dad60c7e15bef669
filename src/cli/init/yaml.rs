//! Text as YAML.

use serde_json::Value;

/// Whether YAML and a terminal both take it as it is.
pub fn is_printable(letter: char) -> bool {
    !letter.is_control()
        && !matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// A field whose value has several lines.
pub fn block(name: &str, text: &str, indent: usize) -> String {
    match text.chars().all(|letter| letter == '\n' || is_printable(letter)) {
        true => format!("{name}: |{}", format!("\n{text}").replace('\n', &format!("\n{:indent$}", ""))),
        false => format!("{name}: {}", quoted(text)),
    }
}

/// A value on one line.
pub fn flow(value: &Value) -> String {
    let member = |(name, value): (&String, &Value)| {
        format!("{}: {}", scalar(name), value.as_str().map_or_else(|| value.to_string(), quoted))
    };
    match value {
        Value::String(text) => scalar(text),
        // Only `brokers` is a list, and it may be written with commas.
        Value::Array(names) => scalar(&names.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",")),
        Value::Object(members) => format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}

/// Without quotes only where every version of YAML reads it as this text.
pub fn scalar(text: &str) -> String {
    let words = ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"];
    let is_plain = (text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        || text.starts_with("../"))
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-./:@=".contains(letter))
        && !text.ends_with(':')
        && !words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain { text.into() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    let escape =
        |letter| if is_printable(letter) { String::from(letter) } else { format!("\\u{:04x}", u32::from(letter)) };
    Value::from(text).to_string().chars().map(escape).collect()
}
