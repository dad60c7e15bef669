//! Compiles the text of a pattern.

use chrono::{DateTime, format::StrftimeItems};
use datafusion::{
    arrow::array::timezone::Tz,
    common::{DataFusionError, Result, exec_datafusion_err},
};

use super::{
    java, postgres,
    token::{Field, Language, Pattern},
};

fn unsupported(text: &str, problem: &str) -> DataFusionError {
    exec_datafusion_err!("the pattern '{text}' is not supported: {problem}")
}

impl Pattern {
    fn new(text: &str, language: Language) -> Result<Self, String> {
        if text.contains('%') {
            let items = StrftimeItems::new(text).parse_to_owned();
            return items.map(Self::Strftime).map_err(|_| "it has a `%` code that strftime does not know".into());
        }
        let tokens = match language {
            Language::Java => java::tokens(text)?,
            Language::Postgres => postgres::tokens(text)?,
        };
        Ok(Self::Tokens(language, tokens))
    }

    pub fn for_writing(text: &str, language: Language) -> Result<Self> {
        Self::new(text, language).map_err(|problem| unsupported(text, &problem))
    }

    /// Compiles `text` as a Java pattern if it is a valid one, and otherwise as a PostgreSQL pattern.
    pub fn for_reading(text: &str) -> Result<Self> {
        let readable = |language| Self::new(text, language).and_then(Self::readable);
        readable(Language::Java).or_else(|java| {
            let looks_like_postgres = text.contains('Y') || text.to_uppercase().contains("HH24");
            readable(Language::Postgres)
                .map_err(|other| unsupported(text, if looks_like_postgres { &other } else { &java }))
        })
    }

    /// Refuses a pattern that cannot parse the text that it writes for a sample time.
    fn readable(self) -> Result<Self, String> {
        /// 2021-11-23T17:45:56.123456Z
        const SAMPLE: i64 = 1_637_689_556_123_456;
        let zone: Option<Tz> = "UTC".parse().ok();
        let sample = DateTime::from_timestamp_micros(SAMPLE).zip(zone).map(|(time, zone)| time.with_timezone(&zone));
        let mut text = String::new();
        // A few `%` codes cannot be written.
        let is_written = sample.is_some_and(|sample| self.write(&sample, &mut text).is_ok());
        let has = |field: Field| matches!(&self, Self::Tokens(_, tokens) if field.is_in(tokens));
        if (is_written && self.read(&text).is_none()) || (has(Field::Month) && has(Field::DayOfYear)) {
            return Err("its parts do not make up a date; give the year, and each larger unit before a smaller".into());
        }
        Ok(self)
    }
}
