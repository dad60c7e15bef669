//! The options of a table, and the settings of a script. Each is taken by what understands it, and none is left over.

use std::{collections::BTreeMap, str::FromStr};

use streamjob_api::{Duration, Size};

use super::{
    remark::{Notes, Remark, Result, refuse},
    syntax::Entry,
};

pub struct Options<'a> {
    /// By the key that Flink 2 has for each. An entry keeps the key that the script has.
    entries: BTreeMap<String, Entry>,
    /// The keys that were looked for, and so mean something.
    known: Vec<String>,
    /// Of the statement that they are part of.
    pub line: usize,
    pub notes: &'a Notes,
}

impl<'a> Options<'a> {
    /// Of two entries with one key, the later counts.
    pub fn new(entries: impl IntoIterator<Item = Entry>, line: usize, notes: &'a Notes) -> Self {
        let entries = entries.into_iter().map(|entry| (entry.key.clone(), entry)).collect();
        Self { entries, known: Vec::new(), line, notes }
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub fn put(&mut self, key: &str, entry: Entry) {
        self.entries.insert(key.into(), entry);
    }

    pub fn take(&mut self, key: &str) -> Option<Entry> {
        self.known.push(key.into());
        self.entries.remove(key)
    }

    /// Takes all spellings of one option, and returns the first that is there.
    pub fn take_any(&mut self, keys: &[&str]) -> Option<Entry> {
        keys.iter().filter_map(|key| self.take(key)).reduce(|first, _| first)
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        self.take(key).map(|entry| entry.value)
    }

    pub fn read<T>(&mut self, key: &str, parse: impl FnOnce(&Entry) -> Result<T>) -> Result<Option<T>> {
        self.take(key).as_ref().map(parse).transpose()
    }

    pub fn require(&mut self, key: &str) -> Result<Entry> {
        self.take(key).ok_or_else(|| Remark::new(self.line, format!("the option '{key}' is missing; add it")))
    }

    /// Takes those whose key starts with `prefix`, each with the rest of its key.
    pub fn take_below(&mut self, prefix: &str) -> Vec<(String, Entry)> {
        let taken = self.entries.extract_if(.., |key, _| key.starts_with(prefix));
        taken.map(|(key, entry)| (key[prefix.len()..].to_owned(), entry)).collect()
    }

    /// Takes those that match. A pattern that ends in `*` matches all keys that start as it does.
    pub fn take_matching(&mut self, patterns: &[&str]) -> Vec<Entry> {
        let matches = |key: &str, it: &str| it.strip_suffix('*').map_or(key == it, |prefix| key.starts_with(prefix));
        let taken = self.entries.extract_if(.., |key, _| patterns.iter().any(|pattern| matches(key, pattern)));
        taken.map(|(_, entry)| entry).collect()
    }

    /// Takes those that Flink does not read either in this use of a table, as a sink's options in a source.
    pub fn skip(&mut self, patterns: &[&str]) {
        self.take_matching(patterns);
    }

    /// Takes those that change no answer, and notes each.
    pub fn tuning(&mut self, patterns: &[&str]) {
        for entry in self.take_matching(patterns) {
            self.note(&entry, "only tunes Flink, and is left out");
        }
    }

    /// Takes those that are a slip away from a known key, and notes each. Flink passes over such a setting in silence.
    pub fn misspelt(&mut self) {
        for key in self.entries.keys().cloned().collect::<Vec<_>>() {
            let distance = |known: &&String| strsim::osa_distance(known, &key.to_ascii_lowercase());
            let nearest = self.known.iter().min_by_key(distance).filter(|known| distance(known) <= 2);
            if let Some(known) = nearest
                && let Some(entry) = self.entries.remove(&key)
            {
                self.note(&entry, &format!("is no setting, and is left out; did you mean '{known}'?"));
            }
        }
    }

    pub fn note(&self, entry: &Entry, text: &str) {
        self.notes.add(entry.line, format!("'{}' {text}", entry.key));
    }

    /// Takes an option that can be honoured only if it has the value `supported`.
    pub fn only(&mut self, key: &str, supported: &str, advice: &str) -> Result<()> {
        match self.take(key).filter(|entry| !entry.is(supported)) {
            Some(entry) => entry.refuse(&format!("is supported only as '{supported}'; {advice}")),
            None => Ok(()),
        }
    }

    /// Refuses the first that nothing has taken. `owner` is what they are options of.
    pub fn finish(&self, owner: &str) -> Result<()> {
        let problem = format!("is not an option that streamjob knows for {owner}; correct its spelling, or remove it");
        self.entries.values().min_by_key(|entry| entry.line).map_or(Ok(()), |entry| entry.refuse(&problem))
    }
}

impl Entry {
    pub fn refuse<T>(&self, problem: &str) -> Result<T> {
        refuse(self.line, format!("'{}' {problem}", self.key))
    }

    /// Flink reads the names of choices in any letter case, and mostly with `_` or `-`.
    pub fn is(&self, value: &str) -> bool {
        self.value.trim().replace('_', "-").eq_ignore_ascii_case(&value.replace('_', "-"))
    }

    pub fn one_of<T: Clone>(&self, choices: &[(&str, T)]) -> Result<T> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        match choices.iter().find(|(name, _)| self.is(name)) {
            Some((_, choice)) => Ok(choice.clone()),
            None => self.refuse(&format!("= '{}' is not supported; write one of: {}", self.value, names.join(", "))),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        self.one_of(&[("true", true), ("false", false)])
    }

    pub fn number<T: FromStr>(&self) -> Result<T> {
        self.value
            .trim()
            .parse()
            .or_else(|_| self.refuse(&format!("cannot be '{}'; write a number in range", self.value)))
    }

    /// A list with `;` between its items.
    pub fn list(&self) -> Vec<String> {
        self.value.split(';').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
    }

    pub fn duration(&self) -> Result<Duration> {
        let millis = self.with_unit(|unit| match unit {
            "" | "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => Some(1),
            "s" | "sec" | "secs" | "second" | "seconds" => Some(1000),
            "m" | "min" | "mins" | "minute" | "minutes" => Some(60_000),
            "h" | "hour" | "hours" => Some(3_600_000),
            "d" | "day" | "days" => Some(86_400_000),
            _ => None,
        });
        millis.map(Duration::from_millis).map_or_else(|| self.refuse("must be a duration such as '30 s' or '1 h'"), Ok)
    }

    pub fn size(&self) -> Result<Size> {
        let bytes = self.with_unit(|unit| match unit {
            "" | "b" | "bytes" => Some(1),
            "k" | "kb" | "kibibytes" => Some(1 << 10),
            "m" | "mb" | "mebibytes" => Some(1 << 20),
            "g" | "gb" | "gibibytes" => Some(1 << 30),
            _ => None,
        });
        bytes.map(Size::from_bytes).map_or_else(|| self.refuse("must be a size such as '128MB'"), Ok)
    }

    fn with_unit(&self, factor: impl Fn(&str) -> Option<u64>) -> Option<u64> {
        let text = self.value.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
        number.parse::<u64>().ok()?.checked_mul(factor(unit.trim())?)
    }
}
