//! Finds where a field of a manifest, and a character of its text, stand in the YAML.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span};
use streamjob_api::{Invalid, Position};

use super::caret;

/// Words `invalid` to follow the name of the file. It is about the document with this `number`, counted from 0 over
/// those that are mappings. Only SQL is quoted, since another line may hold a password.
pub fn describe(yaml: &str, number: usize, invalid: &Invalid) -> String {
    let yaml = yaml.trim_start_matches('\u{feff}');
    let Some(Found { line, scalar }) = find(yaml, number, &invalid.field) else { return format!(": {invalid}") };
    let (position, problem) = Position::split(&invalid.problem);
    let Some((position, scalar)) = position.zip(scalar) else { return format!(" line {line}: {invalid}") };
    let excerpt = position.split_line(&scalar.value).map(caret::between).unwrap_or_default();
    match scalar.in_file(position, yaml) {
        Some(position) => format!(" {position}: {}: {problem}{excerpt}", invalid.field),
        None => format!(" line {line}: {invalid}{excerpt}"),
    }
}

struct Found {
    /// That of the field, or of the nearest above it that the document has.
    line: usize,
    /// The field's value.
    scalar: Option<Scalar>,
}

/// A mapping or a list that the parser is within.
struct Level {
    path: String,
    is_list: bool,
    /// The keys, values and items so far.
    nodes: usize,
    key: String,
}

fn find(yaml: &str, number: usize, field: &str) -> Option<Found> {
    let (mut levels, mut documents, mut found) = (Vec::<Level>::new(), 0, None);
    for (event, span) in Parser::new_from_str(yaml).map_while(Result::ok) {
        if matches!(event, Event::MappingEnd | Event::SequenceEnd) {
            levels.pop();
        }
        if !event.is_node() {
            continue;
        }
        let (mut path, mut is_key, mut is_item) = (String::new(), false, false);
        if let Some(level) = levels.last_mut() {
            (is_key, is_item) = (!level.is_list && level.nodes % 2 == 0, level.is_list);
            if is_key {
                level.key = event.scalar().map_or("", |(key, _)| key).into();
            }
            path = match is_item {
                true => format!("{}[{}]", level.path, level.nodes),
                false => format!("{}.{}", level.path, level.key),
            };
            level.nodes += 1;
        } else {
            documents += usize::from(matches!(event, Event::MappingStart(..)));
        }
        let rest = path.strip_prefix('.').and_then(|path| field.strip_prefix(path)).filter(|_| documents == number + 1);
        match (rest, event.scalar(), &mut found) {
            (Some(rest), ..) if (is_key || is_item) && (rest.is_empty() || rest.starts_with(['.', '['])) => {
                found = Some(Found { line: span.start.line(), scalar: None });
            }
            (Some(""), Some((value, style)), Some(found)) => {
                found.scalar = Some(Scalar { value: value.into(), style, span });
            }
            _ => {}
        }
        if matches!(event, Event::MappingStart(..) | Event::SequenceStart(..)) {
            levels.push(Level {
                path,
                is_list: matches!(event, Event::SequenceStart(..)),
                nodes: 0,
                key: String::new(),
            });
        }
    }
    found
}

struct Scalar {
    value: String,
    style: ScalarStyle,
    span: Span,
}

impl Scalar {
    /// YAML indents and folds white space, so the other characters are matched one by one.
    fn in_file(&self, position: Position, yaml: &str) -> Option<Position> {
        let (before, after) = position.split_line(&self.value)?;
        let earlier = self.value.split('\n').take(position.line - 1).chain([before]).flat_map(str::chars);
        let wanted = earlier.chain(after.chars().take(1)).filter(|letter| !letter.is_whitespace());
        let mut written = self.written(yaml).filter(|(_, letter)| !letter.is_whitespace());
        let mut at = None;
        for letter in wanted {
            at = Some(written.next().filter(|(_, written)| *written == letter)?.0);
        }
        let before = yaml[..at?].replace("\r\n", "\n");
        let lines = || before.split(['\n', '\r']);
        Some(Position { line: lines().count(), column: lines().next_back()?.chars().count() + 1 })
    }

    /// The characters from its start on, without quotes and escapes, each with its byte in `yaml`.
    fn written(&self, yaml: &str) -> impl Iterator<Item = (usize, char)> {
        let is_quoted = matches!(self.style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
        let mut letters = yaml.char_indices().skip(self.span.start.index() + usize::from(is_quoted));
        std::iter::from_fn(move || {
            let (at, letter) = letters.next()?;
            let meant = match (self.style, letter) {
                (ScalarStyle::SingleQuoted, '\'') => letters.next()?.1,
                (ScalarStyle::DoubleQuoted, '\\') => match letters.next()?.1 {
                    'n' | 'r' | 't' => ' ',
                    'u' => {
                        let digits: String = letters.by_ref().take(4).map(|(_, digit)| digit).collect();
                        char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                    }
                    other => other,
                },
                _ => letter,
            };
            Some((at, meant))
        })
    }
}
