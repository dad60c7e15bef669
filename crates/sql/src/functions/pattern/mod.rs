//! Date patterns in three languages: strftime's `%Y-%m-%d`, Java's `yyyy-MM-dd` and PostgreSQL's `YYYY-MM-DD`.

mod java;
mod postgres;
mod read;
mod write;

use chrono::{
    DateTime,
    format::{Item, StrftimeItems},
};
use datafusion::{
    arrow::array::timezone::Tz,
    common::{DataFusionError, Result, exec_datafusion_err},
};

/// The language of a pattern without a `%`.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Java,
    Postgres,
}

pub enum Pattern {
    Percent(Vec<Item<'static>>),
    Letters(Language, Vec<Piece>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(char),
    /// With at least this many digits.
    Number(Field, usize),
    /// The `st`, `nd`, `rd` or `th` of the number before it.
    Ordinal(Case),
    /// This many digits of the second's fraction.
    Fraction(usize),
    Name(Names, Length, Case),
    Offset(OffsetStyle),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    /// The last so many digits, where 4 means all.
    Year(u32),
    IsoYear(u32),
    Century,
    Quarter,
    Month,
    IsoWeek,
    /// Weeks that start on the first day of the year or month.
    WeekOfYear,
    WeekOfMonth,
    JulianDay,
    DayOfYear,
    Day,
    /// Sunday is 1.
    Weekday,
    /// Monday is 1.
    IsoWeekday,
    Hour,
    Hour1To24,
    Hour1To12,
    Hour0To11,
    Minute,
    Second,
    SecondOfDay,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Names {
    Months,
    Weekdays,
    Meridiem,
    DottedMeridiem,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    Short,
    Full,
    /// Filled with spaces to the length of the longest name.
    Padded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Case {
    Upper,
    Title,
    Lower,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OffsetStyle {
    /// What stands for no offset, if not the number.
    zero: Option<&'static str>,
    separator: &'static str,
    /// Whether the minutes are written when they are 0.
    has_minutes: bool,
}

impl Piece {
    fn offset(zero: Option<&'static str>, separator: &'static str, has_minutes: bool) -> Self {
        Self::Offset(OffsetStyle { zero, separator, has_minutes })
    }
}

impl Field {
    fn is_in(self, pieces: &[Piece]) -> bool {
        pieces.iter().any(|piece| matches!(piece, Piece::Number(field, _) if *field == self))
    }
}

impl Names {
    fn list(self) -> &'static [&'static str] {
        match self {
            Self::Months => &[
                "January",
                "February",
                "March",
                "April",
                "May",
                "June",
                "July",
                "August",
                "September",
                "October",
                "November",
                "December",
            ],
            Self::Weekdays => &["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
            Self::Meridiem => &["AM", "PM"],
            Self::DottedMeridiem => &["A.M.", "P.M."],
        }
    }
}

fn refusal(text: &str, problem: &str) -> DataFusionError {
    exec_datafusion_err!("the pattern '{text}' is not supported: {problem}")
}

impl Pattern {
    fn new(text: &str, language: Language) -> Result<Self, String> {
        if text.contains('%') {
            let items = StrftimeItems::new(text).parse_to_owned();
            return items.map(Self::Percent).map_err(|_| "it has a `%` code that strftime does not know".into());
        }
        let pieces = match language {
            Language::Java => java::pieces(text)?,
            Language::Postgres => postgres::pieces(text)?,
        };
        Ok(Self::Letters(language, pieces))
    }

    pub fn for_writing(text: &str, language: Language) -> Result<Self> {
        Self::new(text, language).map_err(|problem| refusal(text, &problem))
    }

    /// Takes `text` as Java's if it makes sense as that, and else as PostgreSQL's.
    pub fn for_reading(text: &str) -> Result<Self> {
        let readable = |language| Self::new(text, language).and_then(Self::readable);
        readable(Language::Java).or_else(|java| {
            let looks_like_postgres = text.contains('Y') || text.to_uppercase().contains("HH24");
            readable(Language::Postgres)
                .map_err(|other| refusal(text, if looks_like_postgres { &other } else { &java }))
        })
    }

    /// A pattern can be read if it reads what it writes.
    fn readable(self) -> Result<Self, String> {
        /// 2021-11-23T17:45:56.123456Z
        const SAMPLE: i64 = 1_637_689_556_123_456;
        let zone: Option<Tz> = "UTC".parse().ok();
        let sample = DateTime::from_timestamp_micros(SAMPLE).zip(zone).map(|(time, zone)| time.with_timezone(&zone));
        let mut text = String::new();
        // A few `%` codes cannot be written.
        let is_written = sample.is_some_and(|sample| self.write(&sample, &mut text).is_ok());
        let has = |field: Field| matches!(&self, Self::Letters(_, pieces) if field.is_in(pieces));
        if (is_written && self.read(&text).is_none()) || (has(Field::Month) && has(Field::DayOfYear)) {
            return Err("its parts do not make up a date; give the year, and each larger unit before a smaller".into());
        }
        Ok(self)
    }
}
