//! One state's fingerprint and definitions, as a whole and aggregate by aggregate.

use std::collections::BTreeMap;

use super::{
    fingerprint::{SavedAggregate, leading_function, parse_aggregates, typed},
    split,
};
use crate::plan::{Definitions, Op, Replacements, StateSpec};

pub struct StateSchema {
    pub fingerprint: String,
    definitions: Definitions,
    /// `None` for a function, and for texts that cannot be split with certainty.
    pub parts: Option<Parts>,
    pub replacements: Replacements,
    /// As in [`StateSpec`], for a state that is planned.
    pub follows: Vec<String>,
}

/// A GROUP BY's fingerprint and definitions, split by aggregate.
pub struct Parts {
    pub aggregates: Vec<SavedAggregate>,
    /// The window and the keys, as the fingerprint has them.
    pub keys: String,
    /// By source, one for each input of a UNION ALL. Empty for state that the first release saved.
    branches: BTreeMap<String, Vec<Branch>>,
}

/// One definition.
struct Branch {
    aggregates: Vec<String>,
    keys: String,
}

impl StateSchema {
    pub fn saved(fingerprint: &str, definitions: &Definitions) -> Self {
        Self {
            fingerprint: fingerprint.to_owned(),
            definitions: definitions.clone(),
            parts: Parts::parse(fingerprint, definitions),
            replacements: Replacements::default(),
            follows: Vec::new(),
        }
    }

    /// Splits the texts as a restore would, so that `check --against` gives the same answer.
    pub fn planned(state: &StateSpec, op: &Op) -> Self {
        let mut schema = Self::saved(&state.fingerprint, &state.definitions);
        let names = || op.aggregates().iter().map(|aggregate| &aggregate.name);
        schema.parts = schema.parts.filter(|parts| parts.aggregates.iter().map(|saved| &saved.name).eq(names()));
        schema.follows.clone_from(&state.follows);
        if let Op::GroupBy(_, group_by) = op {
            schema.replacements = group_by.replacements.clone();
        }
        schema
    }

    /// The sources that its rows came from.
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        self.definitions.keys()
    }

    /// Why state saved with this schema cannot be used as `new` just as it is, as the end of a sentence.
    pub fn conflict(&self, new: &Self) -> Option<String> {
        if self.fingerprint != new.fingerprint {
            return Some(format!("`{}`, and now needs `{}`", self.fingerprint, new.fingerprint));
        }
        let (old, new) = changed_definition(&self.definitions, &new.definitions)?;
        Some(format!("`{old}`, and now computes `{new}`"))
    }
}

impl Parts {
    fn parse(fingerprint: &str, definitions: &Definitions) -> Option<Self> {
        let (aggregates, keys) = split::halves(fingerprint)?;
        let aggregates = parse_aggregates(aggregates)?;
        let branches = definitions.iter().map(|(source, definitions)| {
            let branches = definitions.iter().map(|definition| Branch::parse(definition, &aggregates));
            Some((source.clone(), branches.collect::<Option<_>>()?))
        });
        Some(Self { branches: branches.collect::<Option<_>>()?, aggregates, keys: keys.to_owned() })
    }

    /// Whether the keys, and each pair of an aggregate of `self` and one of `new`, are computed in the same way.
    pub fn computes_alike(&self, new: &Self, pairs: &[(usize, usize)]) -> bool {
        let (these, those): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        changed_definition(&self.definitions_of(&these), &new.definitions_of(&those)).is_none()
    }

    /// The definitions that the state would have with only these aggregates.
    fn definitions_of(&self, aggregates: &[usize]) -> Definitions {
        let define = |branch: &Branch| {
            let aggregates: Vec<_> = aggregates.iter().map(|&index| &*branch.aggregates[index]).collect();
            format!("{} by ({})", aggregates.join(", "), branch.keys)
        };
        self.branches.iter().map(|(source, branches)| (source.clone(), branches.iter().map(define).collect())).collect()
    }

    /// An aggregate's definitions and type, which tell it from another of the same name.
    /// A count has a type here too. Without one it could equal a plain name in an entry that was applied long ago.
    pub fn full_name(&self, index: usize) -> String {
        let aggregate = &self.aggregates[index];
        let definitions: Vec<_> = self.branches.values().flatten().map(|branch| &*branch.aggregates[index]).collect();
        let text = if definitions.is_empty() { aggregate.name.clone() } else { definitions.join("; ") };
        typed(&text, &aggregate.input_type)
    }
}

impl Branch {
    fn parse(definition: &str, aggregates: &[SavedAggregate]) -> Option<Self> {
        let is_hash = |text: &str| text.starts_with('#');
        let (list, keys) = split::halves(definition)?;
        let items =
            split::counted_items(list, aggregates.len(), |text| is_hash(text) || leading_function(text).is_some())?;
        let agrees = items
            .iter()
            .zip(aggregates)
            .all(|(item, saved)| is_hash(item) || leading_function(item) == Some(saved.function));
        agrees.then(|| Self { aggregates: items.into_iter().map(str::to_owned).collect(), keys: keys.to_owned() })
    }
}

/// A definition that was removed and one that was added, within one source or else among all.
fn changed_definition(old: &Definitions, new: &Definitions) -> Option<(String, String)> {
    let all = |definitions: &Definitions| definitions.values().flatten().cloned().collect::<Vec<_>>();
    let mut by_source = old.iter().filter_map(|(source, old)| Some((old, new.get(source)?)));
    by_source.find_map(|(old, new)| changed(old, new)).or_else(|| changed(&all(old), &all(new)))
}

/// A definition that was removed and one that was added, if there are both. Only adding or only removing
/// an input of a UNION ALL is compatible: like a filter, it changes which rows arrive, and not what is computed.
fn changed(old: &[String], new: &[String]) -> Option<(String, String)> {
    let surplus = |these: &[String], those: &[String]| {
        let count = |all: &[String], one| all.iter().filter(|other| *other == one).count();
        these.iter().find(|&one| count(these, one) > count(those, one)).cloned()
    };
    surplus(old, new).zip(surplus(new, old))
}
