//! Reads a time by a pattern. Text without an offset is UTC.

use chrono::{
    DateTime, FixedOffset, TimeZone, Weekday,
    format::{self, Fixed, Item, Parsed},
};
use datafusion::arrow::array::timezone::Tz;

use super::token::{Field, Language, Length, Names, Pattern, Token};

impl Pattern {
    pub fn read(&self, text: &str) -> Option<DateTime<FixedOffset>> {
        let (mut parsed, mut zone) = (Parsed::new(), None::<Tz>);
        match self {
            Self::Strftime(items) => match items.as_slice() {
                [items @ .., Item::Fixed(Fixed::TimezoneName)] => {
                    zone =
                        Some(format::parse_and_remainder(&mut parsed, text, items.iter()).ok()?.trim().parse().ok()?);
                }
                // chrono would ignore the zone, and take the time as UTC.
                items if items.contains(&Item::Fixed(Fixed::TimezoneName)) => return None,
                items => format::parse(&mut parsed, text, items.iter()).ok()?,
            },
            Self::Tokens(language, tokens) => {
                Reader { rest: text, is_lenient: *language == Language::Postgres, parsed: &mut parsed }.read(tokens)?;
            }
        }
        if parsed.timestamp().is_none() {
            complete(&mut parsed)?;
        }
        let offset = parsed.offset().unwrap_or(0);
        let local = parsed.to_naive_datetime_with_offset(offset).ok()?;
        match zone.filter(|_| parsed.offset().is_none() && parsed.timestamp().is_none()) {
            Some(zone) => zone.from_local_datetime(&local).single().map(|time| time.fixed_offset()),
            None => FixedOffset::east_opt(offset)?.from_local_datetime(&local).single(),
        }
    }
}

/// Fills in the smaller units that a pattern leaves out.
fn complete(parsed: &mut Parsed) -> Option<()> {
    let week = parsed.isoweek().or(parsed.week_from_mon()).or(parsed.week_from_sun());
    if parsed.day().or(parsed.ordinal()).is_none() {
        match week {
            Some(_) => parsed.set_weekday(parsed.weekday().unwrap_or(Weekday::Mon)).ok()?,
            None => parsed.set_month(parsed.month().unwrap_or(1).into()).and_then(|()| parsed.set_day(1)).ok()?,
        }
    }
    match (parsed.hour_div_12(), parsed.hour_mod_12()) {
        (None, None) if parsed.minute().is_none() => parsed.set_hour(0).ok()?,
        (None, Some(_)) => parsed.set_ampm(false).ok()?,
        _ => {}
    }
    if parsed.minute().or(parsed.second()).is_none() {
        parsed.set_minute(0).ok()?;
    }
    Some(())
}

struct Reader<'a> {
    rest: &'a str,
    /// As in PostgreSQL, any separator matches any other, and the text may end early or go on.
    is_lenient: bool,
    parsed: &'a mut Parsed,
}

impl<'a> Reader<'a> {
    fn read(&mut self, tokens: &[Token]) -> Option<()> {
        for (index, token) in tokens.iter().enumerate() {
            let next = tokens.get(index + 1);
            // Where no separator follows, only the width tells where a number ends.
            let has_no_separator = matches!(next, Some(Token::Number(..) | Token::Fraction(_)));
            if self.is_lenient {
                self.rest = self.rest.trim_start();
                if self.rest.is_empty() {
                    break;
                }
            }
            match *token {
                Token::Text(letter) if self.is_lenient => {
                    let is_sign = |found| matches!(next, Some(Token::Offset(_))) && matches!(found, '+' | '-');
                    let skips = |found: char| (letter.is_alphanumeric() || !found.is_alphanumeric()) && !is_sign(found);
                    self.rest = self.rest.strip_prefix(skips).unwrap_or(self.rest);
                }
                Token::Text(letter) => self.rest = self.rest.strip_prefix(letter)?,
                Token::Number(field, width) => {
                    let digits = self.digits(if has_no_separator { width.max(field.width()) } else { 9 })?;
                    self.number(field, width, digits)?;
                }
                Token::Ordinal(_) => self.word(["st", "nd", "rd", "th"].into_iter()).map(drop)?,
                Token::Fraction(width) => {
                    let digits = self.digits(width)?;
                    self.parsed
                        .set_nanosecond(digits.parse::<i64>().ok()? * 10_i64.pow(9 - digits.len() as u32))
                        .ok()?;
                }
                Token::Name(names, length, _) => self.name(names, length)?,
                Token::Offset(_) => {
                    let seconds = self.offset()?;
                    self.parsed.set_offset(seconds).ok()?;
                }
            }
        }
        (self.rest.is_empty() || self.is_lenient).then_some(())
    }

    fn digits(&mut self, most: usize) -> Option<&'a str> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
        (!digits.is_empty()).then_some(digits)
    }

    /// Takes one of `words` in any letter case, and returns its index.
    fn word<'w>(&mut self, words: impl Iterator<Item = &'w str>) -> Option<usize> {
        let starts = |word: &str| self.rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let (index, word) = words.enumerate().find(|(_, word)| starts(word))?;
        self.rest = &self.rest[word.len()..];
        Some(index)
    }

    fn number(&mut self, field: Field, width: usize, digits: &str) -> Option<()> {
        let (number, parsed) = (digits.parse::<i64>().ok()?, &mut *self.parsed);
        match field {
            Field::Year(2) if digits.len() <= 2 => {
                parsed.set_year(number + if self.is_lenient && number >= 70 { 1900 } else { 2000 })
            }
            Field::Year(2 | 4) if self.is_lenient || digits.len() >= width => parsed.set_year(number),
            Field::IsoYear(4) => parsed.set_isoyear(number),
            Field::Month => parsed.set_month(number),
            Field::IsoWeek => parsed.set_isoweek(number),
            Field::DayOfYear => parsed.set_ordinal(number),
            Field::Day => parsed.set_day(number),
            Field::IsoWeekday => parsed.set_weekday(Weekday::try_from(u8::try_from(number - 1).ok()?).ok()?),
            Field::Hour => parsed.set_hour(number),
            Field::Hour1To24 if (1..=24).contains(&number) => parsed.set_hour(number % 24),
            Field::Hour1To12 => parsed.set_hour12(number),
            Field::Hour0To11 if number < 12 => parsed.set_hour12((number + 11) % 12 + 1),
            Field::Minute => parsed.set_minute(number),
            Field::Second if number < 60 => parsed.set_second(number),
            _ => return None,
        }
        .ok()
    }

    fn name(&mut self, names: Names, length: Length) -> Option<()> {
        let index =
            self.word(names.list().iter().map(|name| if length == Length::Short { &name[..3] } else { name }))?;
        match names {
            Names::Months => self.parsed.set_month(index as i64 + 1),
            Names::Weekdays if self.is_lenient => Ok(()),
            Names::Weekdays => self.parsed.set_weekday(Weekday::try_from(index as u8).ok()?),
            Names::Meridiem | Names::DottedMeridiem => self.parsed.set_ampm(index == 1),
        }
        .ok()
    }

    /// In seconds.
    fn offset(&mut self) -> Option<i64> {
        let is_named = self.word(["Z", "UTC", "GMT"].into_iter()).is_some();
        let Some(sign) = self.word(["+", "-"].into_iter()) else { return is_named.then_some(0) };
        let hours: i64 = self.digits(2)?.parse().ok()?;
        self.word([":"].into_iter());
        let minutes: i64 = self.digits(2).map_or(Ok(0), str::parse).ok().filter(|minutes| *minutes < 60)?;
        Some((hours * 60 + minutes) * [60, -60][sign])
    }
}

impl Field {
    /// The digits that it takes when no separator follows.
    fn width(self) -> usize {
        match self {
            Self::Year(digits) | Self::IsoYear(digits) => digits as usize,
            Self::DayOfYear => 3,
            Self::IsoWeekday => 1,
            _ => 2,
        }
    }
}
