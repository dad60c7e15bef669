//! All that a command prints. Much of it was written by a job, so control characters are escaped before they reach
//! the terminal.

use std::io::{ErrorKind, Write};

use serde::Serialize;
use streamjob_api::{Duration, Timestamp, compact};

use super::error::Error;

#[derive(clap::Args)]
pub struct Output {
    /// How to print
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Output {
    pub fn is_json(&self) -> bool {
        self.output == Format::Json
    }

    /// `value` or `text`, as was asked for.
    pub fn choose(&self, value: &impl Serialize, text: &str) -> String {
        if self.is_json() { format!("{:#}\n", compact(value)) } else { text.into() }
    }
}

/// Escapes control characters, and those that reorder a line, as JSON does. So JSON stays the same value.
pub fn escape_controls(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || letter.is_control() && !matches!(letter, '\n' | '\t') {
            safe += &format!("\\u{:04x}", u32::from(letter));
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// Writes to standard output. A closed pipe is no error.
pub fn print(text: &str) -> Result<(), Error> {
    match print_more("", text) {
        Err(Error::BrokenPipe) => Ok(()),
        result => result,
    }
}

/// Writes to standard output, for a command that goes on until the pipe is closed. `escape_sequence` is written
/// first, unescaped.
pub fn print_more(escape_sequence: &'static str, text: &str) -> Result<(), Error> {
    std::io::stdout().write_all((escape_sequence.to_owned() + &escape_controls(text)).as_bytes()).map_err(|error| {
        match error.kind() {
            ErrorKind::BrokenPipe => Error::BrokenPipe,
            _ => Error::Other(format!("cannot write to standard output: {error}")),
        }
    })
}

/// Writes a line to standard error.
pub fn print_stderr(text: &str) {
    writeln!(std::io::stderr(), "{}", escape_controls(text)).ok();
}

/// Lines up columns. A cell of the last one may have several lines.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count() + 2).max().unwrap_or(0);
    let widths: Vec<_> = (0..N - 1).map(width).collect();
    let line_break = format!("\n{}", " ".repeat(widths.iter().sum()));
    let line = |row: &[String; N]| {
        let start: String = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("{}\n", (start + &row[N - 1].replace('\n', &line_break)).trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// The time from `earlier` to `later`, in its two largest units.
pub fn span(earlier: Timestamp, later: Timestamp) -> String {
    match Duration::between(earlier, later).millis() / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn size(bytes: u64) -> String {
    match (bytes.max(1).ilog2() / 10).min(4) {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const HOSTILE: &str = "\x1b]0;title\x07\r\x08\x7f\u{9b}2J\u{202e}é\tend\n";

    #[test]
    fn control_characters_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(escape_controls(HOSTILE), "\\u001b]0;title\\u0007\\u000d\\u0008\\u007f\\u009b2J\\u202eé\tend\n");
    }

    #[test]
    fn json_keeps_its_value_when_controls_are_escaped() {
        let value = json!({"message": HOSTILE, "after a backslash": "\\\u{9b}"});
        assert_eq!(escape_controls(&format!("{value:#}")).parse::<Value>().unwrap(), value);
    }

    #[test]
    fn sizes_and_spans_change_unit_at_the_boundary() {
        let sizes = [0, 1023, 1024, 3 << 19, 1 << 50].map(size);
        assert_eq!(sizes, ["0 B", "1023 B", "1.0 KiB", "1.5 MiB", "1024.0 TiB"]);
        let spans = [-5, 59, 60, 3661, 90_000].map(|at| span(Timestamp::UNIX_EPOCH, Timestamp::constant(at, 0)));
        assert_eq!(spans, ["0s", "59s", "1m0s", "1h1m", "1d1h"]);
    }
}
