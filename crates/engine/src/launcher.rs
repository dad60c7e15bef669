//! Checks and starts pipelines.

use async_trait::async_trait;
use streamjob_api::{Failure, Invalid, Pipeline};
use streamjob_connectors::{self as connectors, Registry};
use streamjob_sql::{Plan, SourcePlan, StateLayout, outline::Outline};
use streamjob_state::Limits;
use streamjob_worker::{
    StateLimits,
    workload::{Context, Halt, Launcher, Workload},
};

use crate::{
    checkpoint::RestoredCheckpoint,
    dataflow::EPOCH_BYTES,
    discovery::{self, Discoveries},
    operator,
    workload::{Environment, RunningPipeline},
};

/// Starts pipelines.
pub struct Pipelines;

impl Pipelines {
    /// A sentence for each aggregate that starts empty, is dropped, or goes on from another when `new` resumes from a
    /// checkpoint of `old`. Both must pass [`check`].
    pub fn state_changes(old: &Pipeline, new: &Pipeline) -> Result<Vec<String>, Invalid> {
        let layouts = offline_plan(old)?.zip(offline_plan(new)?);
        Ok(layouts.map(|(old, new)| StateLayout::from(&old).changes(&StateLayout::from(&new))).unwrap_or_default())
    }

    /// A sentence for each state of `pipeline` that grows without bound. It must pass [`check`].
    pub fn warnings(pipeline: &Pipeline) -> Vec<String> {
        offline_plan(pipeline).ok().flatten().map(|plan| plan.warnings).unwrap_or_default()
    }

    /// What each source, step and sink emits and keeps, in that order. No source may be incomplete.
    pub fn outline(pipeline: &Pipeline) -> Result<Vec<Outline>, Invalid> {
        Plan::outline(pipeline)
    }

    /// For each step, the names of the sources and steps that it reads. It needs no source's columns.
    pub fn step_inputs(pipeline: &Pipeline) -> Vec<Vec<String>> {
        streamjob_sql::step_inputs(pipeline)
    }

    /// The sources that leave their columns or their key to be discovered. If there are any, [`check`] and [`compare`]
    /// cannot look at the SQL.
    pub fn incomplete_sources(pipeline: &Pipeline) -> Result<Vec<&str>, Invalid> {
        discovery::incomplete_sources(pipeline)
    }
}

#[async_trait]
impl Launcher for Pipelines {
    async fn start(&self, context: Context) -> Result<Box<dyn Workload>, Halt> {
        let discoveries = discovery::agree(pipeline(&context)?, &context).await?;
        let (pipeline, plan) = plan(&context, &discoveries)?;
        let StateLimits { memory, disk, folder, is_own_folder, .. } = StateLimits::of(&context.order);
        let state_limits = Limits { memory, disk, folder, is_own_folder };
        let environment =
            Environment { connectors: &Registry, transport: None, epoch_bytes: EPOCH_BYTES, state_limits };
        let mut running = RunningPipeline::start(&pipeline, plan, context.clone(), environment).await?;
        running.discoveries = discoveries;
        Ok(Box::new(running))
    }

    async fn check(&self, context: Context) -> Result<(), Failure> {
        let (pipeline, plan) = plan(&context, &discovery::discover(pipeline(&context)?, &context).await?)?;
        RestoredCheckpoint::open(&plan, &context).await?;
        for source in all_sources(&plan) {
            connectors::probe_source(&source.spec, &source.schema, &context).await?;
        }
        for sink in plan.all_sinks().collect::<Vec<_>>() {
            connectors::probe_sink(&sink.spec, &sink.shape, &context).await?;
        }
        // In a pod the functions are running already. On a laptop a check would have to start them.
        if !context.order.site.local {
            operator::start_services(&pipeline, &plan, &connectors::Registry, &context).await?;
        }
        Ok(())
    }
}

/// Checks schemas, SQL and connectors, without I/O.
pub fn check(pipeline: &Pipeline) -> Result<(), Invalid> {
    offline_plan(pipeline).map(drop)
}

/// Whether `new` can resume from a checkpoint of `old`. Both must pass [`check`].
pub fn compare(old: &Pipeline, new: &Pipeline) -> Result<(), Failure> {
    let plans = offline_plan(old)?.zip(offline_plan(new)?);
    plans.map_or(Ok(()), |(old, new)| StateLayout::from(&old).check(&StateLayout::from(&new)))
}

/// `None` if a source must be reached before the pipeline can be planned.
fn offline_plan(pipeline: &Pipeline) -> Result<Option<Plan>, Invalid> {
    if !discovery::incomplete_sources(pipeline)?.is_empty() {
        return Plan::check_syntax(pipeline).map(|()| None);
    }
    let plan = Plan::new(pipeline)?;
    check_connectors(pipeline, &plan)?;
    Ok(Some(plan))
}

fn pipeline(context: &Context) -> Result<&Pipeline, Failure> {
    Ok(context.order.spec.pipeline.as_ref().ok_or_else(|| Invalid::new("spec.pipeline", "is missing"))?)
}

fn plan(context: &Context, discoveries: &Discoveries) -> Result<(Pipeline, Plan), Failure> {
    let pipeline = discovery::completed(pipeline(context)?, discoveries);
    let plan = Plan::try_new(&pipeline)??;
    check_connectors(&pipeline, &plan)?;
    Ok((pipeline, plan))
}

fn all_sources(plan: &Plan) -> Vec<&SourcePlan> {
    plan.sources.iter().chain(&plan.lookup_tables).collect()
}

fn check_connectors(pipeline: &Pipeline, plan: &Plan) -> Result<(), Invalid> {
    for source in all_sources(plan) {
        let index = pipeline.sources.iter().position(|it| it.name == source.spec.name).unwrap_or_default();
        connectors::check_source(&source.spec, &source.schema, &format!("spec.pipeline.sources[{index}]"))?;
    }
    let mut sinks = pipeline.all_sinks().zip(plan.all_sinks());
    sinks.try_for_each(|((field, _), sink)| connectors::check_sink(&sink.spec, &sink.shape, &field))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn an_edit_that_its_sink_cannot_take_does_not_compare_as_compatible() {
        let counts = |key: Value| -> Pipeline {
            let pipeline = json!({
                "sources": [{"name": "t", "schema": "k TEXT", "file": {"path": "t"}}],
                "steps": [{"name": "counts", "sql": "SELECT k, count(*) AS n FROM t GROUP BY k"}],
                "sinks": [{"name": "db", "postgres": {"url": "postgres://app@localhost/db", "table": "c", "key": key}}],
            });
            serde_json::from_value(pipeline).unwrap()
        };
        let keyed = counts(json!(["k"]));
        assert_eq!(compare(&keyed, &keyed), Ok(()));
        let message = compare(&keyed, &counts(Value::Null)).unwrap_err().message;
        assert!(message.contains("spec.pipeline.sinks[0].postgres.key"), "{message}");
    }
}
