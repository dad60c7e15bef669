//! Decides whether an edited pipeline can use a checkpoint's state, for a restore and for `streamjob check --against`.

use std::collections::BTreeMap;

use streamjob_api::{Failure, Reason, Source};
use streamjob_batch::shorten;

use super::{
    carry_over::{CarryOver, ValueSource},
    schema::StateSchema,
};
use crate::plan::{Definitions, Plan, SINK_STATE};

/// What a pipeline saves in checkpoints: its sources' positions and its steps' state.
pub struct StateLayout {
    /// What each source reads, such as its topic, by the name of the source.
    sources: BTreeMap<String, Option<String>>,
    states: BTreeMap<String, StateSchema>,
}

/// What an edit does to one saved state.
enum Fit<'a> {
    /// The saved bytes are right as they are.
    Same,
    /// The keys are the same, and the aggregates are not.
    Aggregates(CarryOver<'a>),
    /// Nothing can be used. Holds the reason, as the end of a sentence.
    Conflict(String),
}

impl<'a> Fit<'a> {
    fn between(old: &'a StateSchema, new: &'a StateSchema) -> Self {
        let Some(conflict) = old.conflict(new) else { return Self::Same };
        CarryOver::between(old, new).map_or(Self::Conflict(conflict), Self::Aggregates)
    }

    fn is_usable(&self) -> bool {
        match self {
            Self::Same => true,
            Self::Aggregates(carry_over) => carry_over.conflict().is_none() || carry_over.keeps_any(),
            Self::Conflict(_) => false,
        }
    }
}

impl From<&Plan> for StateLayout {
    fn from(plan: &Plan) -> Self {
        let sources = plan.sources.iter().map(|source| (source.spec.name.to_ascii_lowercase(), source.spec.origin()));
        let states =
            plan.states().map(|(id, state)| (state.name.clone(), StateSchema::planned(state, &plan.nodes[id].op)));
        Self { sources: sources.collect(), states: states.collect() }
    }
}

impl StateLayout {
    /// Takes each source's name and origin, and each state's name, fingerprint and definitions.
    pub fn new<'a>(
        sources: impl Iterator<Item = (String, Option<String>)>,
        states: impl Iterator<Item = (&'a String, &'a String, &'a Definitions)>,
    ) -> Self {
        let states =
            states.map(|(name, fingerprint, definitions)| (name.clone(), StateSchema::saved(fingerprint, definitions)));
        Self { sources: sources.collect(), states: states.collect() }
    }

    /// A sentence for each saved position or state that `new` cannot use, in whole or in part.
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
            // Only that sink had a use for it.
            None if name.starts_with(SINK_STATE) => None,
            None => Some(format!(
                "{} has saved state, `{}`, and is gone, renamed or stateless",
                self.owner(name),
                old.fingerprint
            )),
            Some(new) => {
                let conflict = match Fit::between(old, new) {
                    Fit::Same => None,
                    Fit::Aggregates(carry_over) => carry_over.conflict(),
                    Fit::Conflict(conflict) => Some(conflict),
                };
                let effect = match self.sources.contains_key(name) {
                    true => " (without that state it is read from its beginning, so empty its sinks first)",
                    false => "",
                };
                conflict.map(|conflict| format!("{} has saved {conflict}{effect}", self.owner(name)))
            }
        });
        let added =
            new.states.iter().filter(|(name, _)| !self.states.contains_key(*name)).filter_map(|(name, state)| {
                let earlier = state.follows.iter().find(|earlier| self.is_usable_by(earlier, new))?;
                Some(format!(
                    "{} is new, and would miss the rows that {} has saved",
                    new.owner(name),
                    self.owner(earlier)
                ))
            });
        sources.chain(states).chain(added).collect()
    }

    /// Whether `new` can use the state called `name`. Where [`Self::check`] fails, that may be only some of its
    /// aggregates. [`Self::carry_over`] says how to read it.
    pub fn is_usable_by(&self, name: &str, new: &Self) -> bool {
        let is_from_restarted = |state: &StateSchema| state.sources().any(|source| self.restarts_source(source, new));
        self.fit(name, new).is_some_and(|fit| fit.is_usable()) && !self.states.get(name).is_some_and(is_from_restarted)
    }

    /// Whether `source` reads changes, and `new` cannot use the rows that it has kept. It must then be read from its
    /// beginning, since a later change to a row that it has forgotten would reach no sink.
    pub fn restarts_source(&self, source: &str, new: &Self) -> bool {
        self.sources.contains_key(source) && self.fit(source, new).is_some_and(|fit| !fit.is_usable())
    }

    /// For a usable state, where each encoded value of the new accumulator comes from.
    /// `None` if the saved bytes are right as they are.
    pub fn carry_over(&self, name: &str, new: &Self) -> Option<Vec<ValueSource>> {
        match self.fit(name, new).filter(Fit::is_usable)? {
            Fit::Aggregates(carry_over) => carry_over.values(),
            _ => None,
        }
    }

    /// A sentence for each aggregate of a usable state that starts empty, is dropped, or goes on from another.
    pub fn changes(&self, new: &Self) -> Vec<String> {
        let changes = self.states.keys().flat_map(|name| match self.fit(name, new).filter(Fit::is_usable) {
            Some(Fit::Aggregates(carry_over)) => carry_over.changes(name),
            _ => Vec::new(),
        });
        changes.collect()
    }

    /// Fails unless `new` can use all that was saved, apart from the aggregates that it removes or resets.
    pub fn check(&self, new: &Self) -> Result<(), Failure> {
        let lost = self.incompatibilities(new);
        if lost.is_empty() {
            return Ok(());
        }
        let advice = self.states.keys().filter_map(|name| match self.fit(name, new)? {
            // A step's second GROUP BY is `NAME#2`.
            Fit::Aggregates(carry_over) => carry_over.advice(name.split('#').next()?),
            _ => None,
        });
        // The advice is not shortened, since it is there to be copied.
        let advice: String = advice.map(|sentence| sentence + " ").collect();
        let undo = if advice.is_empty() { "Undo" } else { "Or undo" };
        Err(Failure::new(
            Reason::IncompatibleState,
            format!(
                "{}. {advice}{undo} the edit; or drop only that with `spec.restore: {{token: <new>, from: Checkpoint, \
                 allowDataLoss: true}}`; or start over with `spec.restore: {{token: <new>, from: Empty}}`.",
                shorten(&lost.join("; "))
            ),
        ))
    }

    /// Whose the state called `name` is, in words.
    fn owner(&self, name: &str) -> String {
        match name.strip_prefix(SINK_STATE) {
            Some(sink) => format!("the sink `{sink}`"),
            None if self.sources.contains_key(name) => format!("the source `{name}`"),
            None => format!("the step `{name}`"),
        }
    }

    fn fit<'a>(&'a self, name: &str, new: &'a Self) -> Option<Fit<'a>> {
        Some(Fit::between(self.states.get(name)?, new.states.get(name)?))
    }
}
