//! The patterns of PostgreSQL's `to_char`.

use super::token::{Case, Field, Length, Names, Token};

enum Keyword {
    Number(Field, usize),
    Name(Names, Length),
    Fraction(usize),
    Offset(&'static str, bool),
    Zone,
    Unsupported,
}

/// The first match wins, so a keyword comes before its own prefixes.
const KEYWORDS: &[(&str, Keyword)] = {
    use Keyword::*;
    &[
        ("A.D.", Unsupported),
        ("A.M.", Name(Names::DottedMeridiem, Length::Full)),
        ("AD", Unsupported),
        ("AM", Name(Names::Meridiem, Length::Full)),
        ("B.C.", Unsupported),
        ("BC", Unsupported),
        ("CC", Number(Field::Century, 2)),
        ("DAY", Name(Names::Weekdays, Length::Padded)),
        ("DDD", Number(Field::DayOfYear, 3)),
        ("DD", Number(Field::Day, 2)),
        ("DY", Name(Names::Weekdays, Length::Short)),
        ("D", Number(Field::Weekday, 1)),
        ("FF1", Fraction(1)),
        ("FF2", Fraction(2)),
        ("FF3", Fraction(3)),
        ("FF4", Fraction(4)),
        ("FF5", Fraction(5)),
        ("FF6", Fraction(6)),
        ("FF", Unsupported),
        ("FX", Unsupported),
        ("HH24", Number(Field::Hour, 2)),
        ("HH12", Number(Field::Hour1To12, 2)),
        ("HH", Number(Field::Hour1To12, 2)),
        ("IDDD", Unsupported),
        ("ID", Number(Field::IsoWeekday, 1)),
        ("IW", Number(Field::IsoWeek, 2)),
        ("IYYY", Number(Field::IsoYear(4), 4)),
        ("IYY", Number(Field::IsoYear(3), 3)),
        ("IY", Number(Field::IsoYear(2), 2)),
        ("I", Number(Field::IsoYear(1), 1)),
        ("J", Number(Field::JulianDay, 1)),
        ("MI", Number(Field::Minute, 2)),
        ("MM", Number(Field::Month, 2)),
        ("MONTH", Name(Names::Months, Length::Padded)),
        ("MON", Name(Names::Months, Length::Short)),
        ("MS", Fraction(3)),
        ("OF", Offset(":", false)),
        ("P.M.", Name(Names::DottedMeridiem, Length::Full)),
        ("PM", Name(Names::Meridiem, Length::Full)),
        ("Q", Number(Field::Quarter, 1)),
        ("RM", Unsupported),
        ("SSSSS", Number(Field::SecondOfDay, 1)),
        ("SSSS", Number(Field::SecondOfDay, 1)),
        ("SS", Number(Field::Second, 2)),
        ("SP", Unsupported),
        ("TM", Unsupported),
        ("TZH:TZM", Offset(":", true)),
        ("TZHTZM", Offset("", true)),
        ("TZH", Offset(":", false)),
        ("TZM", Unsupported),
        ("TZ", Zone),
        ("US", Fraction(6)),
        ("WW", Number(Field::WeekOfYear, 2)),
        ("W", Number(Field::WeekOfMonth, 1)),
        ("Y,YYY", Unsupported),
        ("YYYY", Number(Field::Year(4), 4)),
        ("YYY", Number(Field::Year(3), 3)),
        ("YY", Number(Field::Year(2), 2)),
        ("Y", Number(Field::Year(1), 1)),
    ]
};

/// Takes `word` off the start of `rest`, and says how it was spelled.
fn take(rest: &mut &str, word: &str, may_be_title: bool) -> Option<Case> {
    let (start, after) = rest.split_at_checked(word.len())?;
    let lower = word.to_lowercase();
    let case = match start {
        _ if start == word => Case::Upper,
        _ if start == lower => Case::Lower,
        _ if may_be_title && start.strip_prefix(&word[..1]) == Some(&lower[1..]) => Case::Title,
        _ => return None,
    };
    *rest = after;
    Some(case)
}

pub fn tokens(pattern: &str) -> Result<Vec<Token>, String> {
    let (mut tokens, mut rest) = (Vec::new(), pattern);
    while !rest.is_empty() {
        let is_padded = take(&mut rest, "FM", false).is_none();
        let found = KEYWORDS.iter().find_map(|(word, keyword)| {
            let may_be_title = matches!(keyword, Keyword::Name(Names::Months | Names::Weekdays, _));
            Some((word, keyword, take(&mut rest, word, may_be_title)?))
        });
        let Some((word, keyword, case)) = found else {
            text(&mut rest, &mut tokens);
            continue;
        };
        tokens.push(match *keyword {
            Keyword::Number(field, width) => Token::Number(field, if is_padded { width } else { 1 }),
            Keyword::Name(names, Length::Padded) if !is_padded => Token::Name(names, Length::Full, case),
            Keyword::Name(names, length) => Token::Name(names, length, case),
            Keyword::Fraction(digits) => Token::Fraction(digits),
            Keyword::Offset(separator, has_minutes) => Token::offset(None, separator, has_minutes),
            Keyword::Zone => Token::offset(Some(if case == Case::Upper { "UTC" } else { "utc" }), ":", false),
            Keyword::Unsupported => return Err(format!("it has `{word}`; put other text in double quotes")),
        });
        if matches!(keyword, Keyword::Number(..)) {
            tokens.extend(take(&mut rest, "TH", false).map(Token::Ordinal));
        }
    }
    check(pattern, &tokens).map(|()| tokens)
}

/// Takes one character, or a run of them in double quotes.
fn text(rest: &mut &str, tokens: &mut Vec<Token>) {
    let mut letters = rest.chars();
    match letters.next() {
        Some('"') => {
            while let Some(letter) = letters.next().filter(|letter| *letter != '"') {
                tokens.push(Token::Text(if letter == '\\' { letters.next().unwrap_or(letter) } else { letter }));
            }
        }
        Some('\\') if letters.as_str().starts_with('"') => tokens.extend(letters.next().map(Token::Text)),
        other => tokens.extend(other.map(Token::Text)),
    }
    *rest = letters.as_str();
}

/// Refuses patterns that were surely written in Java's language.
fn check(pattern: &str, tokens: &[Token]) -> Result<(), String> {
    let advice = "write PostgreSQL's keywords, as in `YYYY-MM-DD HH24:MI:SS`, or use date_format";
    let fields: Vec<_> = tokens.iter().filter(|token| **token != Token::Text(':')).collect();
    let has_month_for_minute = fields.windows(2).any(|pair| {
        matches!(
            pair,
            [Token::Number(Field::Hour | Field::Hour1To12, _), Token::Number(Field::Month, _)]
                | [Token::Number(Field::Month, _), Token::Number(Field::Second, _)]
        )
    });
    if has_month_for_minute {
        return Err(format!("`mm` is the month, and the minute is `MI`; {advice}"));
    }
    let is_only_text = tokens.iter().all(|token| matches!(token, Token::Text(_)));
    if is_only_text && pattern.contains(char::is_alphabetic) && !pattern.contains('"') {
        return Err(format!("it names no part of a time; {advice}"));
    }
    Ok(())
}
