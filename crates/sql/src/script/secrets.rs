//! The passwords and keys that a script holds, and a manifest must not.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

/// The keys and values of each Secret, by its name. It has no `Debug`, so that no log can show it.
#[derive(Default)]
pub struct Secrets(pub BTreeMap<String, BTreeMap<String, String>>);

impl Secrets {
    /// Keeps `values` under a name like `wanted`, and returns that name. `None` if there are no values.
    pub fn add(&mut self, wanted: &str, values: &[(&str, Option<String>)]) -> Option<String> {
        let values = values.iter().filter_map(|(key, value)| Some(((*key).to_owned(), value.clone()?)));
        let values = Some(values.collect::<BTreeMap<_, _>>()).filter(|values| !values.is_empty())?;
        let names = (1..).map(|n| object_name(&if n == 1 { wanted.into() } else { format!("{wanted}-{n}") }));
        let name = names.into_iter().find(|name| self.0.get(name).is_none_or(|taken| *taken == values))?;
        self.0.insert(name.clone(), values);
        Some(name)
    }
}

/// `text` as Kubernetes takes it for the name of an object.
pub fn object_name(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    match name.len() {
        0 => format!("job-{}", short_hash(text)),
        1..=63 => name,
        _ => format!("{}-{}", &name[..56], short_hash(text)),
    }
}

/// Names under which state is kept end in this, so it must never change.
pub fn short_hash(text: &str) -> String {
    format!("{:06x}", xxh3_64(text.as_bytes()) >> 40)
}
