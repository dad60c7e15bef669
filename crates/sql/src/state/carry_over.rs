//! Matches the aggregates of an edited GROUP BY with the saved ones.
//!
//! An aggregate that is the same in name, type and definition keeps its values. Others may be added, or removed.
//! Both at once look like a changed expression, so the step must say what it wants in `keepState` or `resetState`.

use streamjob_api::Replacement;

use super::{
    fingerprint::SavedAggregate,
    schema::{Parts, StateSchema},
};
use crate::plan::AggregateFunction;

/// Where an encoded value of the new accumulator comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueSource {
    /// Holds an index among the encoded values of the saved accumulator.
    Saved(usize),
    Null,
    /// A count of no rows.
    Zero,
}

/// What a new aggregate has to do with a saved one, whose index it holds.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Same(usize),
    /// `keepState` pairs them.
    Kept(usize),
    /// `keepState` pairs them, but the function or the type differs.
    Unfit(usize),
    /// `resetState` pairs them.
    Reset(usize),
    Added,
}

impl Origin {
    /// The saved aggregate whose values the new one goes on from.
    fn values(self) -> Option<usize> {
        match self {
            Self::Same(saved) | Self::Kept(saved) => Some(saved),
            _ => None,
        }
    }

    fn saved(self) -> Option<usize> {
        match self {
            Self::Same(saved) | Self::Kept(saved) | Self::Unfit(saved) | Self::Reset(saved) => Some(saved),
            Self::Added => None,
        }
    }
}

pub(super) struct CarryOver<'a> {
    old: &'a Parts,
    new: &'a Parts,
    /// One for each new aggregate.
    origins: Vec<Origin>,
}

impl<'a> CarryOver<'a> {
    /// `None` if more than aggregates changed, or if that cannot be told.
    pub fn between(old: &'a StateSchema, new: &'a StateSchema) -> Option<Self> {
        let replacements = &new.replacements;
        let (old, new) = old.parts.as_ref().zip(new.parts.as_ref()).filter(|(old, new)| old.keys == new.keys)?;
        let mut this = Self { old, new, origins: vec![Origin::Added; new.aggregates.len()] };
        let mut same = Vec::new();
        for (index, aggregate) in new.aggregates.iter().enumerate() {
            let is_same =
                |&saved: &usize| old.aggregates[saved] == *aggregate && old.computes_alike(new, &[(saved, index)]);
            if let Some(saved) = this.removed().into_iter().find(is_same) {
                this.origins[index] = Origin::Same(saved);
                same.push((saved, index));
            }
        }
        for entry in &replacements.keep {
            if let Some((saved, index)) = this.find(entry) {
                this.origins[index] = if this.fits(saved, index) { Origin::Kept(saved) } else { Origin::Unfit(saved) };
            }
        }
        for entry in &replacements.reset {
            if let Some((saved, index)) = this.find(entry) {
                this.origins[index] = Origin::Reset(saved);
            }
        }
        // Each may be unchanged by itself, while the inputs of a UNION ALL combine them with other keys.
        old.computes_alike(new, &same).then_some(this)
    }

    /// The saved and the new aggregate that `entry` pairs. `None` if it has been applied already, or is ambiguous.
    fn find(&self, entry: &Replacement) -> Option<(usize, usize)> {
        let index = only(self.added().into_iter().filter(|&index| self.new.aggregates[index].name == entry.to))?;
        // Once the edit is made, `to` itself is saved. An entry that stays must not let a later change of it pass.
        let is_saved = self.old.aggregates.iter().any(|saved| saved.name == entry.to);
        let saved = (0..self.old.aggregates.len()).filter(|&saved| {
            (!is_saved || self.old.aggregates[saved].name == entry.to) && self.name_of(saved, index) == entry.from
        });
        Some((only(saved)?, index))
    }

    /// What `from` calls a saved aggregate that the new one at `index` replaces.
    fn name_of(&self, saved: usize, index: usize) -> String {
        let name = &self.old.aggregates[saved].name;
        if *name == self.new.aggregates[index].name { self.old.full_name(saved) } else { name.clone() }
    }

    /// Whether the new aggregate at `index` can read the values of a saved one.
    fn fits(&self, saved: usize, index: usize) -> bool {
        let (old, new) = (&self.old.aggregates[saved], &self.new.aggregates[index]);
        old.function == new.function && old.input_type == new.input_type
    }

    /// The saved aggregates that no new one has to do with.
    fn removed(&self) -> Vec<usize> {
        let mut is_removed = vec![true; self.old.aggregates.len()];
        self.origins.iter().filter_map(|origin| origin.saved()).for_each(|saved| is_removed[saved] = false);
        (0..is_removed.len()).filter(|&saved| is_removed[saved]).collect()
    }

    fn added(&self) -> Vec<usize> {
        (0..self.origins.len()).filter(|&index| self.origins[index] == Origin::Added).collect()
    }

    /// The pairs of a saved and a new aggregate that the user must decide on. The most similar are paired first.
    fn undecided(&self) -> Vec<(usize, usize)> {
        let unfit = self.origins.iter().enumerate().filter_map(|(index, origin)| match origin {
            Origin::Unfit(saved) => Some((*saved, index)),
            _ => None,
        });
        let (removed, added) = (self.removed(), self.added());
        let mut candidates: Vec<_> =
            removed.iter().flat_map(|&saved| added.iter().map(move |&index| (saved, index))).collect();
        candidates.sort_by_cached_key(|&(saved, index)| {
            let (old, new) = (&self.old.aggregates[saved].name, &self.new.aggregates[index].name);
            let common_start = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
            std::cmp::Reverse((old == new, self.fits(saved, index), common_start))
        });
        let mut pairs: Vec<_> = unfit.collect();
        for (saved, index) in candidates {
            if pairs.iter().all(|pair| pair.0 != saved && pair.1 != index) {
                pairs.push((saved, index));
            }
        }
        pairs
    }

    /// What the edit would lose without saying so, as the end of a sentence.
    pub fn conflict(&self) -> Option<String> {
        let pairs = self.undecided().into_iter().map(|(saved, index)| {
            let (old, new) = (&self.old.aggregates[saved], &self.new.aggregates[index]);
            let (old, new) = if old.name == new.name {
                (self.old.full_name(saved), self.new.full_name(index))
            } else {
                (old.with_type(&old.name), new.with_type(&new.name))
            };
            format!("`{old}`, and now computes `{new}`")
        });
        Some(pairs.collect::<Vec<_>>().join("; also ")).filter(|conflict| !conflict.is_empty())
    }

    /// What to write in the manifest so that there is no conflict, as a sentence.
    pub fn advice(&self, step: &str) -> Option<String> {
        let (mut keep, mut reset) = (Vec::new(), Vec::new());
        for (saved, index) in self.undecided() {
            let entry = Replacement { from: self.name_of(saved, index), to: self.new.aggregates[index].name.clone() };
            // No entry can tell two new aggregates of one name apart.
            if self.origins[index] == Origin::Added && self.find(&entry) != Some((saved, index)) {
                return None;
            }
            let list = if self.fits(saved, index) { &mut keep } else { &mut reset };
            list.push(format!("{{from: {}, to: {}}}", quoted(&entry.from), quoted(&entry.to)));
        }
        let keep = (!keep.is_empty()).then(|| {
            format!(
                "To go on from the saved values, add `keepState: [{}]` to the step `{step}`; to start empty, add the \
                 same as `resetState`.",
                keep.join(", ")
            )
        });
        let reset = (!reset.is_empty()).then(|| {
            format!(
                "keepState cannot keep values for another function or type; to start empty, add `resetState: [{}]` \
                 to the step `{step}`.",
                reset.join(", ")
            )
        });
        keep.into_iter().chain(reset).reduce(|keep, reset| format!("{keep} {reset}"))
    }

    pub fn keeps_any(&self) -> bool {
        self.origins.iter().any(|origin| origin.values().is_some())
    }

    /// Where each encoded value of the new accumulator comes from. `None` if each stays where it is.
    pub fn values(&self) -> Option<Vec<ValueSource>> {
        let width = |aggregates: &[SavedAggregate]| aggregates.iter().map(|saved| empty(saved).len()).sum::<usize>();
        let mut values = Vec::new();
        for (aggregate, origin) in self.new.aggregates.iter().zip(&self.origins) {
            match origin.values().map(|saved| width(&self.old.aggregates[..saved])) {
                Some(first) => values.extend((first..first + empty(aggregate).len()).map(ValueSource::Saved)),
                None => values.extend(empty(aggregate)),
            }
        }
        if values.iter().copied().eq((0..width(&self.old.aggregates)).map(ValueSource::Saved)) {
            return None;
        }
        // An accumulator is never empty, since that would mean that there is no such key.
        Some(if values.is_empty() { vec![ValueSource::Null] } else { values })
    }

    /// A sentence for each aggregate that is not the same as before.
    pub fn changes(&self, state: &str) -> Vec<String> {
        let new = self.new.aggregates.iter().zip(&self.origins).enumerate();
        let new = new.filter_map(|(index, (SavedAggregate { name, .. }, origin))| match *origin {
            Origin::Same(_) => None,
            Origin::Kept(saved) => Some(format!("`{name}` goes on from the saved `{}`", self.name_of(saved, index))),
            _ => Some(format!("`{name}` starts empty, and covers only the records from now on")),
        });
        let dropped = self.old.aggregates.iter().enumerate();
        let dropped = dropped.filter(|(saved, _)| self.origins.iter().all(|origin| origin.values() != Some(*saved)));
        let dropped = dropped.map(|(_, saved)| format!("the saved `{}` is dropped", saved.name));
        new.chain(dropped).map(|change| format!("in the step `{state}`, {change}")).collect()
    }
}

/// The encoded values of an aggregate over no rows.
fn empty(aggregate: &SavedAggregate) -> &'static [ValueSource] {
    match aggregate.function {
        AggregateFunction::Count => &[ValueSource::Zero],
        AggregateFunction::Avg => &[ValueSource::Null, ValueSource::Zero],
        AggregateFunction::Sum | AggregateFunction::Min | AggregateFunction::Max => &[ValueSource::Null],
    }
}

fn only(mut items: impl Iterator<Item = usize>) -> Option<usize> {
    items.next().filter(|_| items.next().is_none())
}

/// `text` as a string of YAML and of JSON.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
