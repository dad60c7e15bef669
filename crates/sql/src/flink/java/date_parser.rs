//! Reads a time by one of Java's patterns. `DateTimeFormatter` is strict, and `SimpleDateFormat` takes almost anything.

use chrono::NaiveDate;

use super::date_pattern::{Class, Part, Pattern, WEEKDAYS, month_name};
use crate::types::MICROS_PER_DAY;

/// What a clock shows, before it is checked.
#[derive(Clone, Copy)]
pub struct Reading {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub micros: i64,
}

impl Reading {
    pub const EPOCH: Self = Self { year: 1970, month: 1, day: 1, hour: 0, minute: 0, second: 0, micros: 0 };

    /// In microseconds. What is too much for a field counts towards the next, so February 30 is in March.
    pub fn carried(self) -> Option<i64> {
        let months = self.year.checked_mul(12)?.checked_add(self.month)?.checked_sub(1)?;
        let first =
            NaiveDate::from_ymd_opt(months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as u32 + 1, 1);
        let days = i128::from(first?.to_epoch_days()) + i128::from(self.day) - 1;
        let seconds = (i128::from(self.hour) * 60 + i128::from(self.minute)) * 60 + i128::from(self.second);
        (days * i128::from(MICROS_PER_DAY) + seconds * 1_000_000 + i128::from(self.micros)).try_into().ok()
    }

    /// In microseconds. Each field must be in range, but February 30 is that month's last day, and 24:00 is allowed.
    pub fn checked(self) -> Option<i64> {
        let is_midnight = (self.hour, self.minute, self.second, self.micros) == (24, 0, 0, 0);
        let has_time = (self.hour < 24 && self.minute < 60 && self.second < 60) || is_midnight;
        let exists = |day: &i64| NaiveDate::from_ymd_opt(self.year as i32, self.month as u32, *day as u32).is_some();
        let is_plausible = has_time && self.day <= 31 && self.month <= 12 && (1..100_000).contains(&self.year);
        let day = (1..=self.day.min(31)).rev().find(exists).filter(|_| is_plausible)?;
        Self { day, ..self }.carried()
    }
}

impl Pattern {
    /// The microseconds on the clock, and those of the offset if the text has one.
    pub fn read(&self, text: &str) -> Option<(i64, Option<i64>)> {
        self.forms.iter().find_map(|parts| self.read_form(parts, text))
    }

    fn read_form(&self, parts: &[Part], mut text: &str) -> Option<(i64, Option<i64>)> {
        let is_old = self.class == Class::SimpleDateFormat;
        let (mut time, mut offset, mut hour12, mut half, mut weekday) = (Reading::EPOCH, None, None, None, None);
        for (at, part) in parts.iter().enumerate() {
            let (letter, count) = match *part {
                Part::Field(letter, count) => (letter, count),
                Part::Text(letter) => {
                    text = text.strip_prefix(letter)?;
                    continue;
                }
            };
            let spaces = if is_old { text.len() - text.trim_start_matches([' ', '\t']).len() } else { 0 };
            text = &text[spaces..];
            match letter {
                'M' if count > 2 => time.month = 1 + name(&mut text, (1..=12).map(month_name), count, is_old)?,
                'E' => weekday = Some(name(&mut text, WEEKDAYS.into_iter(), count, is_old)?),
                'a' => half = Some(name(&mut text, ["AM", "PM"].into_iter(), 4, is_old)?),
                'X' | 'x' | 'Z' => offset = Some(read_offset(&mut text, letter, count)?),
                _ => {
                    let following: usize = parts[at + 1..].iter().map_while(Part::digits).sum();
                    let sign = usize::from(is_old && text.starts_with('-'));
                    let available = sign + text[sign..].bytes().take_while(u8::is_ascii_digit).count();
                    let is_fixed = letter == 'S' || count == 2;
                    // Where no separator follows, only the widths tell where a number ends.
                    let length = match is_old {
                        true if following > 0 => available.min(count.checked_sub(spaces)?),
                        true => available,
                        false if is_fixed => Some(count).filter(|_| available >= count)?,
                        false => available.checked_sub(following).filter(|length| count == 1 || *length == count)?,
                    };
                    let number: i64 = text[..length].parse().ok()?;
                    text = &text[length..];
                    match letter {
                        'y' | 'u' if !is_old && count == 2 => time.year = 2000 + number,
                        'y' if is_old && count <= 2 && length == 2 => time.year = 1947 + (number + 53) % 100,
                        'y' | 'u' => time.year = number,
                        'M' => time.month = number,
                        'd' => time.day = number,
                        'H' => time.hour = number,
                        'h' if number > 12 && !is_old => return None,
                        'h' => hour12 = Some(if number == 12 { 0 } else { number }),
                        'm' => time.minute = number,
                        's' => time.second = number,
                        _ if is_old => time.micros = number.checked_mul(1000)?,
                        _ => time.micros = number * 10_i64.pow(9 - count as u32) / 1000,
                    }
                }
            }
        }
        // Without AM or PM, `DateTimeFormatter` does not know the hour, and Flink takes it as 0.
        if let Some(hour) = hour12.filter(|_| is_old || half.is_some()) {
            time.hour = hour.checked_add(12 * half.unwrap_or(0))?;
        }
        if is_old {
            return Some((time.carried()?, offset));
        }
        let micros = time.checked().filter(|_| text.is_empty())?;
        let is_that_weekday = weekday.is_none_or(|day| (micros.div_euclid(MICROS_PER_DAY) + 4).rem_euclid(7) == day);
        is_that_weekday.then_some((micros, offset))
    }
}

impl Part {
    fn digits(&self) -> Option<usize> {
        match *self {
            Self::Field(letter, count) if "yudHhmsS".contains(letter) || (letter == 'M' && count < 3) => Some(count),
            _ => None,
        }
    }
}

/// Takes one of `names` off `text`, and returns its index.
fn name(text: &mut &str, names: impl Iterator<Item = &'static str> + Clone, count: usize, is_old: bool) -> Option<i64> {
    let full = names.clone().zip(0..).filter(|_| is_old || count == 4);
    let short = names.map(|name| name.get(..3).unwrap_or(name)).zip(0..).filter(|_| is_old || count < 4);
    let (name, index) = full.chain(short).find(|(name, _)| {
        text.get(..name.len()).is_some_and(|start| start == *name || (is_old && start.eq_ignore_ascii_case(name)))
    })?;
    *text = &text[name.len()..];
    Some(index)
}

fn read_offset(text: &mut &str, letter: char, count: usize) -> Option<i64> {
    if let Some(rest) = text.strip_prefix('Z').filter(|_| letter == 'X') {
        *text = rest;
        return Some(0);
    }
    let two_digits = |text: &mut &str| {
        let (digits, rest) = text.split_at_checked(2).filter(|(it, _)| it.bytes().all(|it| it.is_ascii_digit()))?;
        *text = rest;
        digits.parse::<i64>().ok()
    };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    *text = text.strip_prefix(['+', '-'])?;
    let hours = two_digits(text)?;
    if letter != 'Z' && count == 3 {
        *text = text.strip_prefix(':')?;
    }
    let minutes = two_digits(text).or((letter != 'Z' && count == 1).then_some(0))?;
    (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes) * 60_000_000)
}
