//! Java's regular expressions, translated for the `regex` crate. What it cannot do is refused.

use datafusion::common::{Result, exec_datafusion_err, exec_err};
use regex::{Captures, Regex, escape};
use streamjob_batch::quoted;

/// Java's `.`.
pub const ANY_IN_LINE: &str = r"[^\n\r\x{85}\x{2028}\x{2029}]";

pub struct Pattern {
    regex: Regex,
    /// Java's `$` also matches before a line break that ends the text. In this one it matches before any line break.
    by_line: Option<Regex>,
}

impl Pattern {
    pub fn new(java: &str) -> Result<Self> {
        let compile = |end| {
            let regex = translate(java, end).and_then(|rust| {
                Regex::new(&rust).map_err(|error| error.to_string().lines().last().unwrap_or("").replace("error: ", ""))
            });
            regex.map_err(|why| exec_datafusion_err!("the regular expression {} is not supported: {why}", quoted(java)))
        };
        Ok(Self { regex: compile("$")?, by_line: java.contains('$').then(|| compile("(?mR:$)")).transpose()? })
    }

    pub fn groups(&self) -> usize {
        self.regex.captures_len()
    }

    /// The expression that matches in `text` as Java's does.
    pub fn for_text(&self, text: &str) -> Result<&Regex> {
        let line = text.strip_suffix("\r\n").or_else(|| text.strip_suffix(['\n', '\r']));
        match self.by_line.as_ref().filter(|by_line| by_line.as_str() != self.regex.as_str()).zip(line) {
            Some((by_line, line)) if !line.contains(['\n', '\r']) => Ok(by_line),
            Some(_) => exec_err!("`$` cannot be matched in several lines that end in a line break; RTRIM the text"),
            None => Ok(&self.regex),
        }
    }

    /// Unlike the crate's own iterator, this finds an empty match right after another match.
    pub fn matches<'a>(&self, text: &'a str) -> Result<Vec<Captures<'a>>> {
        let (regex, mut found, mut at) = (self.for_text(text)?, Vec::new(), 0);
        while let Some(captures) = (at <= text.len()).then(|| regex.captures_at(text, at)).flatten() {
            let whole = captures.get_match();
            at = whole.end();
            if whole.is_empty() {
                at += text[at..].chars().next().map_or(1, char::len_utf8);
            }
            found.push(captures);
        }
        Ok(found)
    }
}

fn translate(java: &str, end: &str) -> Result<String, String> {
    let (mut rust, mut rest, mut classes, mut flags) = (String::new(), java, 0_usize, String::new());
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        match letter {
            '\\' => rust += &escaped(&mut rest)?,
            '[' => {
                classes += 1;
                rust += if rest.starts_with(':') { r"[\" } else { "[" };
            }
            ']' => {
                classes = classes.saturating_sub(1);
                rust.push(letter);
            }
            // Twice in a row, these combine classes in the crate.
            '~' | '-' if classes > 0 && rest.starts_with(letter) => return Err(format!("write `\\{letter}`")),
            _ if classes > 0 => rust.push(letter),
            '.' if !flags.contains('s') => rust += ANY_IN_LINE,
            '$' => rust += end,
            '*' | '+' | '?' | '}' if rest.starts_with('+') => return Err("it has a possessive quantifier".into()),
            '(' if rest.starts_with('?') => {
                let set = rest[1..].split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or("");
                if set.contains(|flag| !"ims".contains(flag)) {
                    return Err("of the flags, only `i`, `m` and `s` are supported".into());
                }
                flags += set;
                rust.push(letter);
            }
            _ if flags.contains('i') && !letter.is_ascii() && (letter.is_lowercase() || letter.is_uppercase()) => {
                rust += &format!("(?-i:{letter})");
            }
            _ => rust.push(letter),
        }
    }
    Ok(rust)
}

/// Takes what follows a backslash off `rest`.
fn escaped(rest: &mut &str) -> Result<String, String> {
    let letter = rest.chars().next().ok_or("it ends in a backslash")?;
    *rest = &rest[letter.len_utf8()..];
    let class = |name: &str| format!("[[:{}{name}:]]", if letter.is_uppercase() { "^" } else { "" });
    Ok(match letter {
        'd' | 'D' => class("digit"),
        'w' | 'W' => class("word"),
        's' | 'S' => class("space"),
        'Q' => {
            let text;
            (text, *rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            escape(text)
        }
        'p' | 'P' if let Some((name, after)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) => {
            *rest = after;
            let ascii = "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space";
            match ascii.split(' ').any(|known| known == name) {
                true => class(&name.to_lowercase()),
                false => format!("\\{letter}{{{name}}}"),
            }
        }
        'v' => return Err("it has `\\v`".into()),
        _ if letter.is_ascii_alphanumeric() => format!("\\{letter}"),
        _ => escape(letter.encode_utf8(&mut [0; 4])),
    })
}
