//! The line that separates two attempts in the log of a pod that restarts in place.
//!
//! A job keeps its worker image when the operator is upgraded, so the wording is part of the protocol.

const JSON_START: &str = r#"{"level":"INFO","message":""#;
const JSON_END: &str = r#""}"#;
const MIDDLE: &str = " begins in this pod, after attempt ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptMarker {
    pub attempt: u32,
    /// The attempt that the lines before it belong to.
    pub previous: u32,
}

impl AttemptMarker {
    pub fn line(self, as_json: bool) -> String {
        let text = format!("attempt {}{MIDDLE}{}", self.attempt, self.previous);
        if as_json { format!("{JSON_START}{text}{JSON_END}") } else { text }
    }

    /// `None` for any other line, also for a row that holds these words.
    pub fn parse(line: &str) -> Option<Self> {
        let text = line.strip_prefix(JSON_START).and_then(|rest| rest.strip_suffix(JSON_END)).unwrap_or(line);
        let (attempt, previous) = text.strip_prefix("attempt ")?.split_once(MIDDLE)?;
        Some(Self { attempt: attempt.parse().ok()?, previous: previous.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_read_back_in_either_format_but_not_from_a_row() {
        let marker = AttemptMarker { attempt: 12, previous: 10 };
        assert_eq!(marker.line(false), "attempt 12 begins in this pod, after attempt 10");
        assert_eq!([false, true].map(|as_json| AttemptMarker::parse(&marker.line(as_json))), [Some(marker); 2]);
        assert_eq!(AttemptMarker::parse(&format!(r#"{{"message":"{}"}}"#, marker.line(false))), None);
    }
}
