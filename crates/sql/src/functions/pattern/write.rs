//! Writes a time by a pattern.

use std::fmt::{self, Write};

use chrono::{DateTime, Datelike, NaiveDateTime, Offset, Timelike};
use datafusion::arrow::array::timezone::Tz;

use super::token::{Case, Field, Length, Names, OffsetStyle, Pattern, Token};

impl Pattern {
    pub fn write(&self, time: &DateTime<Tz>, out: &mut String) -> fmt::Result {
        let (local, offset) = (time.naive_local(), time.offset().fix());
        let tokens = match self {
            Self::Strftime(items) => return write!(out, "{}", time.format_with_items(items.iter())),
            Self::Tokens(_, tokens) => tokens,
        };
        let mut number = 0;
        for token in tokens {
            match *token {
                Token::Text(letter) => out.push(letter),
                Token::Number(field, width) => {
                    number = field.of(local);
                    write!(out, "{number:0width$}")?;
                }
                Token::Ordinal(case) => case.write(ordinal(number), out),
                Token::Fraction(digits) => {
                    write!(out, "{:0digits$}", local.nanosecond() / 10_u32.pow(9 - digits as u32))?
                }
                Token::Name(names, length, case) => {
                    let name = names.of(local);
                    match length {
                        Length::Short => case.write(&name[..3], out),
                        Length::Full => case.write(name, out),
                        Length::Padded => case.write(&format!("{name:9}"), out),
                    }
                }
                Token::Offset(style) => style.write(offset.local_minus_utc(), out)?,
            }
        }
        Ok(())
    }
}

fn ordinal(number: i32) -> &'static str {
    match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    }
}

impl Field {
    fn of(self, time: NaiveDateTime) -> i32 {
        /// The Julian day of the last day before the year 1.
        const JULIAN_DAYS: i32 = 1_721_425;
        let last = |year: i32, digits| if digits < 4 { year % 10_i32.pow(digits) } else { year };
        let number = match self {
            Self::Year(digits) => return last(time.year(), digits),
            Self::IsoYear(digits) => return last(time.iso_week().year(), digits),
            Self::Century => return (time.year() + 99) / 100,
            Self::JulianDay => return time.num_days_from_ce() + JULIAN_DAYS,
            Self::Quarter => time.month0() / 3 + 1,
            Self::Month => time.month(),
            Self::IsoWeek => time.iso_week().week(),
            Self::WeekOfYear => time.ordinal0() / 7 + 1,
            Self::WeekOfMonth => time.day0() / 7 + 1,
            Self::DayOfYear => time.ordinal(),
            Self::Day => time.day(),
            Self::Weekday => time.weekday().number_from_sunday(),
            Self::IsoWeekday => time.weekday().number_from_monday(),
            Self::Hour => time.hour(),
            Self::Hour1To24 => (time.hour() + 23) % 24 + 1,
            Self::Hour1To12 => time.hour12().1,
            Self::Hour0To11 => time.hour() % 12,
            Self::Minute => time.minute(),
            Self::Second => time.second(),
            Self::SecondOfDay => time.num_seconds_from_midnight(),
        };
        number.cast_signed()
    }
}

impl Names {
    fn of(self, time: NaiveDateTime) -> &'static str {
        self.list()[match self {
            Self::Months => time.month0(),
            Self::Weekdays => time.weekday().num_days_from_monday(),
            Self::Meridiem | Self::DottedMeridiem => time.hour() / 12,
        } as usize]
    }
}

impl Case {
    fn write(self, word: &str, out: &mut String) {
        out.extend(word.chars().map(|letter| match self {
            Self::Upper => letter.to_ascii_uppercase(),
            Self::Title => letter,
            Self::Lower => letter.to_ascii_lowercase(),
        }));
    }
}

impl OffsetStyle {
    fn write(self, seconds: i32, out: &mut String) -> fmt::Result {
        if let Some(zero) = self.zero.filter(|_| seconds == 0) {
            return out.write_str(zero);
        }
        let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
        write!(out, "{sign}{:02}", minutes / 60)?;
        if self.has_minutes || minutes % 60 != 0 {
            write!(out, "{}{:02}", self.separator, minutes % 60)?;
        }
        Ok(())
    }
}
