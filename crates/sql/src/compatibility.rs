//! Which edits keep a checkpoint's state. A restore and `streamjob check --against` both ask here.

use std::collections::BTreeMap;

use streamjob_api::{Failure, Pipeline, Reason, Source};
use streamjob_batch::shorten;

use crate::{Definitions, Plan};

/// The state that a pipeline keeps.
pub struct Layout {
    /// Origins by name.
    sources: BTreeMap<String, Option<String>>,
    states: BTreeMap<String, Meaning>,
}

struct Meaning {
    fingerprint: String,
    definitions: Definitions,
}

impl Meaning {
    /// Why state of this meaning is of no use for `new`.
    fn conflict(&self, new: &Self) -> Option<String> {
        if self.fingerprint != new.fingerprint {
            return Some(format!("`{}`, and now needs `{}`", self.fingerprint, new.fingerprint));
        }
        let all = |meaning: &Self| meaning.definitions.values().flatten().cloned().collect::<Vec<_>>();
        let mut by_source =
            self.definitions.iter().filter_map(|(source, old)| Some((old, new.definitions.get(source)?)));
        let (old, new) =
            by_source.find_map(|(old, new)| changed(old, new)).or_else(|| changed(&all(self), &all(new)))?;
        Some(format!("`{old}`, and now computes `{new}`"))
    }
}

/// A definition that is gone, and one that is new. A branch of a UNION ALL that is only added or
/// only removed changes no meaning, just as a filter does not.
fn changed(old: &[String], new: &[String]) -> Option<(String, String)> {
    let surplus = |these: &[String], those: &[String]| {
        let count = |all: &[String], one| all.iter().filter(|other| *other == one).count();
        these.iter().find(|&one| count(these, one) > count(those, one)).cloned()
    };
    surplus(old, new).zip(surplus(new, old))
}

/// Whether `new` can resume from a checkpoint of `old`.
pub fn compare(old: &Pipeline, new: &Pipeline) -> Result<(), Failure> {
    Layout::from(&Plan::new(old)?).check(&Layout::from(&Plan::new(new)?))
}

impl From<&Plan> for Layout {
    fn from(plan: &Plan) -> Self {
        Self::new(
            plan.sources.iter().map(|source| (source.spec.name.to_ascii_lowercase(), source.spec.origin())),
            plan.states().map(|(_, state)| (&state.name, &state.fingerprint, &state.definitions)),
        )
    }
}

impl Layout {
    /// Takes each source's name and origin, and each state's name, fingerprint and definitions.
    pub fn new<'a>(
        sources: impl Iterator<Item = (String, Option<String>)>,
        states: impl Iterator<Item = (&'a String, &'a String, &'a Definitions)>,
    ) -> Self {
        let states = states.map(|(name, fingerprint, definitions)| {
            (name.clone(), Meaning { fingerprint: fingerprint.clone(), definitions: definitions.clone() })
        });
        Self { sources: sources.collect(), states: states.collect() }
    }

    /// What of this state `new` has no place for.
    pub fn lost_in(&self, new: &Self) -> Vec<String> {
        let sources = self.sources.iter().filter_map(|(name, old)| match new.sources.get(name) {
            None => Some(format!(
                "the source `{name}` has saved positions, and is gone or renamed (under a new name, its records are \
                 counted and written again)"
            )),
            Some(new) if !Source::is_same_origin(old.as_deref(), new.as_deref()) => {
                let [old, new] = [old, new].map(|origin| origin.as_deref().unwrap_or("files"));
                Some(format!("the source `{name}` has saved positions in {old}, and now reads {new}"))
            }
            Some(_) => None,
        });
        let states = self.states.iter().filter_map(|(name, old)| match new.states.get(name) {
            None => Some(format!(
                "the step `{name}` has saved state, `{}`, and is gone, renamed or stateless",
                old.fingerprint
            )),
            Some(new) => old.conflict(new).map(|conflict| format!("the step `{name}` has saved {conflict}")),
        });
        sources.chain(states).collect()
    }

    /// Whether `new` can use the state called `name`.
    pub fn keeps(&self, name: &str, new: &Self) -> bool {
        self.states.get(name).zip(new.states.get(name)).is_some_and(|(old, new)| old.conflict(new).is_none())
    }

    pub fn check(&self, new: &Self) -> Result<(), Failure> {
        let lost = self.lost_in(new);
        if lost.is_empty() { Ok(()) } else { Err(incompatible(&lost.join("; "))) }
    }
}

fn incompatible(what: &str) -> Failure {
    Failure::new(
        Reason::IncompatibleState,
        format!(
            "{}. Undo the edit; or drop only that with `spec.restore: {{token: <new>, from: Checkpoint, \
             allowDataLoss: true}}`; or start over with `spec.restore: {{token: <new>, from: Empty}}`.",
            shorten(what)
        ),
    )
}
