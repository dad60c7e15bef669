//! The patterns of Java's `DateTimeFormatter`, which Flink and Spark use, in English.

use super::token::{Case, Field, Length, Names, Token};

pub fn tokens(pattern: &str) -> Result<Vec<Token>, String> {
    let (mut tokens, mut letters, mut is_quoted) = (Vec::new(), pattern.chars().peekable(), false);
    while let Some(letter) = letters.next() {
        match letter {
            '\'' if letters.next_if_eq(&'\'').is_some() => tokens.push(Token::Text('\'')),
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted || !(letter.is_ascii_alphabetic() || "[]{}#".contains(letter)) => {
                tokens.push(Token::Text(letter));
            }
            _ => {
                let count = 1 + std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
                if matches!(letter, 'H' | 'h') && letters.peek().is_some_and(char::is_ascii_digit) {
                    return Err("Java writes the hour as `HH` or `hh`; to_char takes `HH24` and `HH12`".into());
                }
                tokens.push(token(letter, count).ok_or_else(|| unknown(letter, count))?);
            }
        }
    }
    if is_quoted { Err("a quote is not closed".into()) } else { check(&tokens).map(|()| tokens) }
}

/// Refuses letters that are surely in the wrong case. Java would take them, and write nonsense.
fn check(tokens: &[Token]) -> Result<(), String> {
    use Field::*;
    let has = |field: Field| field.is_in(tokens);
    let has_time = [Hour, Hour1To24, Hour1To12, Hour0To11, Second].into_iter().any(has);
    let is_month_after_colon = |pair: &[Token]| matches!(pair, [Token::Text(':'), Token::Number(Month, _)]);
    let problem = if has(Minute) && !has_time && (has(Year(4)) || has(Year(2)) || has(Day)) {
        "`mm` is the minute, and the month is `MM`"
    } else if has_time && !has(Minute) && tokens.windows(2).any(is_month_after_colon) {
        "`MM` is the month, and the minute is `mm`"
    } else if has(Month) && has(DayOfYear) && !has(Day) {
        "`DD` is the day of the year, and that of the month is `dd`"
    } else {
        return Ok(());
    };
    Err(format!("{problem}, as in `yyyy-MM-dd HH:mm:ss`"))
}

fn unknown(letter: char, count: usize) -> String {
    let advice = match letter {
        'Y' => "in Java it is the year of the week, so write `yyyy-MM-dd`, or use to_char",
        _ => "write Java's letters, as in `yyyy-MM-dd HH:mm:ss.SSS`, and put other text in single quotes",
    };
    format!("it has `{}`; {advice}", letter.to_string().repeat(count))
}

fn token(letter: char, count: usize) -> Option<Token> {
    let number = |field| Token::Number(field, count);
    let name = |names| Token::Name(names, if count == 4 { Length::Full } else { Length::Short }, Case::Title);
    let zero = (letter == 'X').then_some("Z");
    Some(match (letter, count) {
        ('y' | 'u', 2) => number(Field::Year(2)),
        ('y', _) | ('u', 4) => number(Field::Year(4)),
        ('Q', 1..=2) => number(Field::Quarter),
        ('M' | 'L', 1..=2) => number(Field::Month),
        ('M' | 'L', 3..=4) => name(Names::Months),
        ('D', 1..=3) => number(Field::DayOfYear),
        ('d', 1..=2) => number(Field::Day),
        ('E', 1..=4) => name(Names::Weekdays),
        ('a', 1) => Token::Name(Names::Meridiem, Length::Full, Case::Upper),
        ('H', 1..=2) => number(Field::Hour),
        ('k', 1..=2) => number(Field::Hour1To24),
        ('h', 1..=2) => number(Field::Hour1To12),
        ('K', 1..=2) => number(Field::Hour0To11),
        ('m', 1..=2) => number(Field::Minute),
        ('s', 1..=2) => number(Field::Second),
        ('S', 1..=9) => Token::Fraction(count),
        ('X' | 'x', 1..=2) => Token::offset(zero, "", count == 2),
        ('X' | 'x', 3) => Token::offset(zero, ":", true),
        ('Z', 1..=3) => Token::offset(None, "", true),
        ('z', 1..=3) => Token::offset(Some("UTC"), ":", true),
        _ => return None,
    })
}
