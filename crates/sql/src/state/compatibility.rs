//! Decides whether an edited pipeline can use a checkpoint's state, for a restore and for `streamjob check --against`.

use std::collections::BTreeMap;

use streamjob_api::{Failure, Reason, Source};
use streamjob_batch::shorten;

use crate::plan::{Definitions, Plan};

/// What a pipeline saves in checkpoints: its sources' positions and its steps' state.
pub struct StateLayout {
    /// What each source reads, such as its topic, by the name of the source.
    sources: BTreeMap<String, Option<String>>,
    states: BTreeMap<String, StateSchema>,
}

struct StateSchema {
    fingerprint: String,
    definitions: Definitions,
}

impl StateSchema {
    /// Why state saved with this schema cannot be used as `new`, as the end of a sentence.
    fn conflict(&self, new: &Self) -> Option<String> {
        if self.fingerprint != new.fingerprint {
            return Some(format!("`{}`, and now needs `{}`", self.fingerprint, new.fingerprint));
        }
        let all = |schema: &Self| schema.definitions.values().flatten().cloned().collect::<Vec<_>>();
        let mut by_source =
            self.definitions.iter().filter_map(|(source, old)| Some((old, new.definitions.get(source)?)));
        let (old, new) =
            by_source.find_map(|(old, new)| changed(old, new)).or_else(|| changed(&all(self), &all(new)))?;
        Some(format!("`{old}`, and now computes `{new}`"))
    }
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

impl From<&Plan> for StateLayout {
    fn from(plan: &Plan) -> Self {
        Self::new(
            plan.sources.iter().map(|source| (source.spec.name.to_ascii_lowercase(), source.spec.origin())),
            plan.states().map(|(_, state)| (&state.name, &state.fingerprint, &state.definitions)),
        )
    }
}

impl StateLayout {
    /// Takes each source's name and origin, and each state's name, fingerprint and definitions.
    pub fn new<'a>(
        sources: impl Iterator<Item = (String, Option<String>)>,
        states: impl Iterator<Item = (&'a String, &'a String, &'a Definitions)>,
    ) -> Self {
        let states = states.map(|(name, fingerprint, definitions)| {
            (name.clone(), StateSchema { fingerprint: fingerprint.clone(), definitions: definitions.clone() })
        });
        Self { sources: sources.collect(), states: states.collect() }
    }

    /// A sentence for each saved position or state that `new` cannot use.
    pub fn incompatibilities(&self, new: &Self) -> Vec<String> {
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
    pub fn is_usable_by(&self, name: &str, new: &Self) -> bool {
        self.states.get(name).zip(new.states.get(name)).is_some_and(|(old, new)| old.conflict(new).is_none())
    }

    /// Fails unless `new` can use all that was saved.
    pub fn check(&self, new: &Self) -> Result<(), Failure> {
        let lost = self.incompatibilities(new);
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
