//! A compiled pattern, and the tokens that it consists of.

use chrono::format::Item;

/// The language of a pattern without a `%`.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Java,
    Postgres,
}

pub enum Pattern {
    Strftime(Vec<Item<'static>>),
    Tokens(Language, Vec<Token>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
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
    /// Holds how many of the last digits are written. 4 means all of them.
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
    /// The text for an offset of zero, such as `Z`. With `None` it is written in digits.
    pub zero: Option<&'static str>,
    pub separator: &'static str,
    /// Whether the minutes are written when they are 0.
    pub has_minutes: bool,
}

impl Token {
    pub fn offset(zero: Option<&'static str>, separator: &'static str, has_minutes: bool) -> Self {
        Self::Offset(OffsetStyle { zero, separator, has_minutes })
    }
}

impl Field {
    pub fn is_in(self, tokens: &[Token]) -> bool {
        tokens.iter().any(|token| matches!(token, Token::Number(field, _) if *field == self))
    }
}

impl Names {
    pub fn list(self) -> &'static [&'static str] {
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
