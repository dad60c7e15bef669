//! Narrows a pipeline to what some of its results need, so that no other source is read and no other function starts.

use std::collections::BTreeSet;

use streamjob_api::{BlackholeSink, Invalid, Names, Pipeline, Sink};

pub struct Selection {
    pub pipeline: Pipeline,
    /// The path of each source, step and sink in `pipeline`, with its path in the whole one.
    fields: Vec<(String, String)>,
}

impl Selection {
    /// Keeps the sinks at the indices `sinks`, and then adds one for each of the sources and steps `tables`. With
    /// `dead_letters`, those are the last output.
    pub fn new(whole: &Pipeline, sinks: &[usize], tables: &[&str], dead_letters: bool) -> Result<Self, Invalid> {
        let mut pipeline = Pipeline { sinks: Vec::new(), ..whole.clone() };
        // A default input depends on what else there is.
        for (index, step) in pipeline.steps.iter_mut().enumerate() {
            if let Some(function) = &mut step.function {
                function.from = Some(whole.input(function.from.as_deref(), index, "spec.pipeline.steps")?.into());
            }
        }
        for sink in sinks.iter().map(|index| &whole.sinks[*index]) {
            let from = whole.input(sink.from.as_deref(), whole.steps.len(), "spec.pipeline.sinks")?;
            pipeline.sinks.push(Sink { from: Some(from.into()), ..sink.clone() });
        }
        // No sink of a manifest has a space in its name. This kind takes any result.
        pipeline.sinks.extend(tables.iter().map(|table| Sink {
            name: format!("rows of {table}"),
            from: Some((*table).into()),
            blackhole: Some(BlackholeSink {}),
            ..Sink::default()
        }));

        let read = pipeline.sinks.iter().filter_map(|sink| sink.from.as_ref());
        let mut needed: BTreeSet<_> = read.map(|name| name.to_ascii_lowercase()).collect();
        for (step, inputs) in whole.steps.iter().zip(streamjob_sql::step_inputs(whole)).rev() {
            if needed.contains(&step.name.to_ascii_lowercase()) {
                needed.extend(inputs.iter().map(|name| name.to_ascii_lowercase()));
            }
        }
        // Any part of the pipeline may have dead letters.
        let is_needed = |name: &String| dead_letters || needed.contains(&name.to_ascii_lowercase());
        pipeline.sources.retain(|source| is_needed(&source.name));
        pipeline.steps.retain(|step| is_needed(&step.name));
        for source in &mut pipeline.sources {
            let awaited = source.wait_for.take().map(|names| Vec::from_iter(names.0.into_iter().filter(is_needed)));
            source.wait_for = awaited.filter(|names| !names.is_empty()).map(Names);
        }
        pipeline.on_error.iter_mut().filter(|_| !dead_letters).for_each(|policy| policy.dead_letter = None);

        let kept = |names: Vec<&String>| Vec::from_iter((0..names.len()).filter(|index| is_needed(names[*index])));
        let lists = [
            ("sources", kept(whole.sources.iter().map(|source| &source.name).collect())),
            ("steps", kept(whole.steps.iter().map(|step| &step.name).collect())),
            ("sinks", sinks.to_vec()),
        ];
        let fields = lists.into_iter().flat_map(|(list, kept)| {
            let field = move |index: usize| format!("spec.pipeline.{list}[{index}]");
            kept.into_iter().enumerate().map(move |(now, before)| (field(now), field(before)))
        });
        Ok(Self { fields: fields.collect(), pipeline })
    }

    /// `invalid` with the path that its field has in the whole pipeline.
    pub(super) fn in_whole(&self, invalid: Invalid) -> Invalid {
        let moved = |(now, before): &(String, String)| Some(before.clone() + invalid.field.strip_prefix(now)?);
        Invalid { field: self.fields.iter().find_map(moved).unwrap_or(invalid.field), ..invalid }
    }
}
