//! Sources, steps and sinks, and how they name each other.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, Envelope, Invalid, OnError, Sink, Source, StateSettings, Step, require};

/// The port of a pod's first function. The others follow it.
const FIRST_FUNCTION_PORT: u16 = 7100;

/// Reads sources, transforms their records in steps, and writes to sinks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pipeline {
    /// The SQL of its schemas and steps. Default: DataFusion.
    pub dialect: Option<Dialect>,
    /// With `dialect: Flink`: the zone of TIMESTAMP_LTZ values, such as `Europe/Berlin`. Default: UTC.
    pub time_zone: Option<String>,
    /// Where records come from.
    #[schemars(length(min = 1, max = 32))]
    pub sources: Vec<Source>,
    /// Transformations, in order. Each reads sources and earlier steps by name.
    #[serde(default)]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [
        {"rule": "self.all(a, self.exists_one(b, a.name == b.name))", "message": "each step needs a name of its own"},
    ]))]
    pub steps: Vec<Step>,
    /// Where results go.
    #[schemars(length(min = 1, max = 32))]
    pub sinks: Vec<Sink>,
    /// What happens to a bad record. Absent: it fails the job.
    pub on_error: Option<OnError>,
    /// The memory and disk that each worker may use for state.
    pub state: Option<StateSettings>,
    /// The `stateTtl` of each SQL step that sets none. Default: never.
    pub state_ttl: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Dialect {
    #[default]
    DataFusion,
    Flink,
}

/// A user's container that runs beside each worker.
#[derive(Clone, Debug, PartialEq)]
pub struct Companion {
    /// The step that it serves.
    pub step: String,
    pub program: super::Program,
    /// Where it must answer on localhost, in a pod. It is told in `STREAMJOB_FUNCTION_PORT`.
    pub port: u16,
}

impl Pipeline {
    /// The Secrets that workers need as files.
    pub fn secret_names(&self) -> Vec<&str> {
        let sources = self.sources.iter().filter_map(Source::secret_name);
        let sinks = self.all_sinks().filter_map(|(_, sink)| sink.secret_name());
        let read = self.sources.iter().filter_map(|it| it.kafka.as_ref().map(|it| (&it.registry, &it.key_format)));
        let written = self.all_sinks().filter_map(|(_, it)| it.kafka.as_ref().map(|it| (&it.registry, &it.key_format)));
        let registries = read.chain(written).flat_map(|(of_values, key)| {
            of_values.iter().chain(key.iter().flat_map(|key| &key.registry)).filter_map(|it| it.secret_name.as_deref())
        });
        sources.chain(sinks).chain(registries).collect()
    }

    /// Everything that is written to, each with its field path.
    pub fn all_sinks(&self) -> impl Iterator<Item = (String, &Sink)> {
        let dead_letter = self.on_error.iter().flat_map(|policy| &policy.dead_letter);
        let sinks = self.sinks.iter().enumerate().map(|(index, sink)| (format!("spec.pipeline.sinks[{index}]"), sink));
        sinks.chain(dead_letter.map(|sink| (OnError::DEAD_LETTER_FIELD.to_owned(), sink)))
    }

    /// The containers of the function steps.
    pub fn companions(&self) -> Vec<Companion> {
        let functions = self.steps.iter().filter_map(|step| Some((&step.name, step.function.as_ref()?)));
        functions
            .zip(FIRST_FUNCTION_PORT..)
            .map(|((name, function), port)| Companion { step: name.clone(), program: function.program(), port })
            .collect()
    }

    /// The name of what a sink or a function reads, given its `from` at `field` and the number of
    /// steps that come before it.
    pub fn input(&self, from: Option<&str>, steps_before: usize, field: &str) -> Result<&str, Invalid> {
        let steps = self.steps[..steps_before].iter().map(|step| step.name.as_str());
        let names: Vec<_> = self.sources.iter().map(|source| source.name.as_str()).chain(steps).collect();
        let found = match from {
            Some(from) => names.iter().find(|name| name.eq_ignore_ascii_case(from)),
            None => names.last().filter(|_| steps_before > 0 || names.len() == 1),
        };
        found.copied().ok_or_else(|| {
            let problem = match from {
                Some(from) => format!("no source or earlier step is named `{from}`"),
                None => "is needed where there are several sources".into(),
            };
            let advice = crate::suggestion(from.unwrap_or_default(), names.iter().copied());
            Invalid::new(format!("{field}.from"), format!("{problem}; {advice}"))
        })
    }

    /// Checks all that needs no SQL planner.
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        require((1..=32).contains(&self.sources.len()), "spec.pipeline.sources", "must list 1 to 32 sources")?;
        require(self.steps.len() <= 64, "spec.pipeline.steps", "must list at most 64 steps")?;
        require((1..=32).contains(&self.sinks.len()), "spec.pipeline.sinks", "must list 1 to 32 sinks")?;
        self.state.iter().try_for_each(StateSettings::validate)?;
        require(self.state_ttl != Some(Duration::ZERO), "spec.pipeline.stateTtl", "must be more than 0s")?;
        require(
            self.time_zone.is_none() || self.dialect == Some(Dialect::Flink),
            "spec.pipeline.timeZone",
            "goes with `dialect: Flink`; in this dialect, name the zone in the SQL",
        )?;

        let mut tables = TakenNames::default();
        for (index, source) in self.sources.iter().enumerate() {
            let field = format!("spec.pipeline.sources[{index}]");
            tables.add(&source.name, &field)?;
            source.validate(&field)?;
            if let Some(kafka) = &source.kafka {
                kafka.validate_encoding(source.envelope == Some(Envelope::Debezium), &format!("{field}.kafka"))?;
            }
        }
        super::wait_for::validate(&self.sources)?;
        for (index, step) in self.steps.iter().enumerate() {
            let field = format!("spec.pipeline.steps[{index}]");
            tables.add(&step.name, &field)?;
            step.validate(&field)?;
            if let Some(function) = &step.function {
                self.input(function.from.as_deref(), index, &format!("{field}.function"))?;
            }
        }

        let mut sinks = TakenNames::default();
        if let Some(policy) = &self.on_error {
            policy.validate()?;
            policy.named_dead_letter().iter().try_for_each(|sink| sinks.add(&sink.name, OnError::DEAD_LETTER_FIELD))?;
        }
        for (field, sink) in self.all_sinks().take(self.sinks.len()) {
            sinks.add(&sink.name, &field)?;
            self.input(sink.from.as_deref(), self.steps.len(), &field)?;
        }
        for (field, sink) in self.all_sinks() {
            sink.validate(&field)?;
            if let Some(kafka) = &sink.kafka {
                kafka.validate_encoding(sink.envelope.is_some(), &format!("{field}.kafka"))?;
            }
        }
        for (index, source) in self.sources.iter().enumerate() {
            for (_, sink) in self.all_sinks() {
                let Some((read, written)) = source.kafka.as_ref().zip(sink.kafka.as_ref()) else { continue };
                let field = format!("spec.pipeline.sources[{index}].kafka");
                read.refuse_feedback(written, sink.asks_exactly_once(), &field)?;
            }
        }
        self.refuse_feedback(|path| path.into())
    }

    /// Refuses a file sink whose output a watched source would read. `resolve` finds a local path.
    pub fn refuse_feedback(&self, resolve: impl Fn(&str) -> PathBuf) -> Result<(), Invalid> {
        for source in &self.sources {
            let Some(watched) = source.file.as_ref().filter(|file| file.watch == Some(true)) else { continue };
            for (field, sink) in self.all_sinks() {
                let problem = format!(
                    "is inside {}, which source `{}` watches, so the job would read its own output for ever; \
                     choose a folder outside it",
                    watched.path, source.name
                );
                let is_read = sink.file.as_ref().is_some_and(|file| watched.path_to(file, &resolve).is_some());
                require(!is_read, format!("{field}.file.path"), problem)?;
            }
        }
        Ok(())
    }
}

/// Names that must differ, with the field that took each. SQL ignores letter case, and so do they.
#[derive(Default)]
struct TakenNames(std::collections::BTreeMap<String, String>);

impl TakenNames {
    fn add(&mut self, name: &str, owner: &str) -> Result<(), Invalid> {
        let field = format!("{owner}.name");
        require(
            name.len() <= 63
                && name.starts_with(|first: char| first.is_ascii_alphabetic())
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter)),
            &field,
            "must start with a letter, and hold only letters, digits, _ and -, 63 at most",
        )?;
        match self.0.insert(name.to_ascii_lowercase(), owner.to_owned()) {
            Some(first) => Err(Invalid::new(field, format!("`{name}` is taken by {first}; choose another name"))),
            None => Ok(()),
        }
    }
}
