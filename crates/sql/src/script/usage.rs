//! Finds what the writes of a script need, and gives each part its name in the manifest.
//!
//! State is kept under these names. So a name depends only on what the part is called in the script and on its hint,
//! and not on its place or on the other parts, unless two would otherwise share it.

use std::rc::Rc;

use super::{
    query::{DEFAULT_CATALOG, DEFAULT_DATABASE, Mention, with_names},
    relation::{Body, Query, Relation, Write},
    remark::{Result, refuse},
    secrets::short_hash,
    syntax::Entry,
};

/// Longer names are cut, so that a prefix and a suffix fit within 63.
const MAX_NAME: usize = 40;

/// A table or a view, as one or more queries read it.
pub struct Input<'a> {
    pub name: String,
    pub relation: Rc<Relation<'a>>,
    /// Those of its OPTIONS hint.
    pub options: Vec<Entry>,
    pub is_lookup: bool,
}

/// A table with all that is written to it, or one SELECT.
pub struct Output<'a> {
    pub name: String,
    /// Never empty.
    pub writes: Vec<Write<'a>>,
}

pub struct Usage<'a> {
    /// Each comes after those that it reads.
    pub inputs: Vec<Input<'a>>,
    pub outputs: Vec<Output<'a>>,
}

impl<'a> Usage<'a> {
    pub fn of(writes: Vec<Write<'a>>) -> Result<Self> {
        let mut usage = Self { inputs: Vec::new(), outputs: Vec::new() };
        for write in writes {
            usage.add_inputs(&write.query, 0)?;
            let is_same = |output: &&mut Output<'a>| {
                let first = &output.writes[0];
                let is_table = first.target.as_ref().zip(write.target.as_ref()).is_some_and(|(a, b)| Rc::ptr_eq(a, b));
                is_table && hint_text(&first.options) == hint_text(&write.options)
            };
            match usage.outputs.iter_mut().find(is_same) {
                Some(output) => output.writes.push(write),
                None => {
                    let name = write.target.as_ref().map_or("select".into(), |it| name_of(it, &write.options));
                    usage.outputs.push(Output { name, writes: vec![write] });
                }
            }
        }
        let scanned: Vec<_> = usage.inputs.iter().filter(|it| !it.is_lookup).map(|it| it.name.clone()).collect();
        for input in usage.inputs.iter_mut().filter(|input| input.is_lookup && scanned.contains(&input.name)) {
            input.name += "-lookup";
        }
        tell_apart(usage.inputs.iter_mut().map(|input| (&mut input.name, input.relation.path.join("."))).collect());
        let path = |write: &Write| write.target.as_ref().map(|table| table.path.join(".")).unwrap_or_default();
        tell_apart(usage.outputs.iter_mut().map(|output| (&mut output.name, path(&output.writes[0]))).collect());
        Ok(usage)
    }

    /// All that `query` reads, also through views.
    pub fn reading(query: &Query<'a>) -> Result<Vec<Input<'a>>> {
        let mut usage = Self { inputs: Vec::new(), outputs: Vec::new() };
        usage.add_inputs(query, 0).map(|()| usage.inputs)
    }

    /// `depth` is the number of views above `query`.
    fn add_inputs(&mut self, query: &Query<'a>, depth: usize) -> Result<()> {
        for (mention, relation) in &query.inputs {
            if self.find(mention, relation).is_some() {
                continue;
            }
            if let Body::View { query, .. } = &relation.body {
                let line = mention.name.line;
                if !mention.options.is_empty() {
                    return refuse(line, "a view has no options; move the OPTIONS hint to the table that it reads");
                } else if depth > 64 {
                    return refuse(line, "a job has at most 64 steps, and more views than that build on each other");
                }
                self.add_inputs(query, depth + 1)?;
            }
            let (name, options) = (name_of(relation, &mention.options), mention.options.clone());
            self.inputs.push(Input {
                name,
                relation: relation.clone(),
                options,
                is_lookup: is_lookup(mention, relation),
            });
        }
        let mut joined_views =
            query.inputs.iter().filter(|(mention, view)| mention.is_temporal && scans_database(view));
        joined_views.next().map_or(Ok(()), |(mention, view)| {
            let problem = "reads a jdbc table, which would be read once and not looked up; join that table itself";
            refuse(mention.name.line, format!("{} {problem}", view.subject()))
        })
    }

    fn find(&self, mention: &Mention, relation: &Rc<Relation<'a>>) -> Option<&Input<'a>> {
        self.inputs.iter().find(|input| {
            Rc::ptr_eq(&input.relation, relation)
                && input.is_lookup == is_lookup(mention, relation)
                && hint_text(&input.options) == hint_text(&mention.options)
        })
    }

    /// The text of `query` for a step.
    pub fn text(&self, query: &Query<'a>) -> String {
        let inputs = query.inputs.iter();
        with_names(query.tokens, inputs.filter_map(|(it, relation)| Some((it, &*self.find(it, relation)?.name))))
    }
}

/// Whether rows are asked for by key. A file with a watermark, or with changes, is a versioned table instead.
fn is_lookup(mention: &Mention, relation: &Relation) -> bool {
    relation.table().filter(|_| mention.is_temporal).is_some_and(|table| match table.connector() {
        Some("jdbc") => true,
        Some("filesystem") => {
            table.definition.watermark.is_none() && table.option(&["format"]) != Some("debezium-json")
        }
        _ => false,
    })
}

/// Whether it is a view that selects from a jdbc table alone.
fn scans_database(mut view: &Relation) -> bool {
    while let Body::View { query, .. } = &view.body
        && let [(_, only)] = &query.inputs[..]
    {
        if only.table().is_some_and(|table| table.connector() == Some("jdbc")) {
            return true;
        }
        view = only;
    }
    false
}

fn hint_text(options: &[Entry]) -> String {
    let mut options: Vec<_> = options.iter().map(|entry| format!("{}={}", entry.key, entry.value)).collect();
    options.sort();
    options.join("\n")
}

fn name_of(relation: &Relation, hinted: &[Entry]) -> String {
    let [catalog, database, table] = &relation.path;
    let full = match (catalog == DEFAULT_CATALOG, database == DEFAULT_DATABASE) {
        (true, true) => table.clone(),
        _ => format!("{database}-{table}"),
    };
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    let plain = full.trim_start_matches(|first: char| !first.is_ascii_alphabetic()).replace(|it| !allowed(it), "_");
    // Only these choose which rows are read or where they go. Another hint may be edited, or may hold a password.
    let places = ["path", "topic", "topic-pattern", "table-name"];
    let hinted: Vec<_> = hinted.iter().filter(|entry| places.contains(&entry.key.as_str())).cloned().collect();
    if plain == full && (1..=MAX_NAME).contains(&full.len()) && hinted.is_empty() {
        return full;
    }
    let start = if plain.is_empty() { "table" } else { &plain[..plain.len().min(MAX_NAME)] };
    format!("{start}-{}", short_hash(&(full + &hint_text(&hinted))))
}

/// Changes the names that a manifest, which ignores letter case, would take for one. Each comes with its table's path.
fn tell_apart(mut names: Vec<(&mut String, String)>) {
    let first: Vec<_> = names.iter().map(|(name, path)| (name.to_ascii_lowercase(), path.clone())).collect();
    for (at, (name, path)) in names.iter_mut().enumerate() {
        let own = &first[at];
        if first.iter().any(|other| other.0 == own.0 && other.1 != own.1) {
            **name += &format!("-{}", short_hash(path));
        }
        if let earlier @ 1.. = first[..at].iter().filter(|other| *other == own).count() {
            **name += &format!("-{}", earlier + 1);
        }
    }
}
