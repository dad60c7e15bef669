//! Sources, steps and sinks on Timely Dataflow and DataFusion.
//!
//! A [`plan`] is a graph of nodes. On each worker a task per source reads ahead ([`input`]), one
//! thread runs the nodes ([`flow`], [`step`], [`function`]) and holds their [`state`], and one task
//! drives the sinks ([`output`]). [`running`] ties them to the worker's rounds.

mod alarm;
mod checkpoint;
mod flow;
mod function;
mod input;
mod metrics;
mod output;
mod policy;
mod rows;
mod running;
mod step;

use async_trait::async_trait;
use streamjob_api::{Failure, Invalid, Pipeline};
use streamjob_connectors as connector;
use streamjob_sql::Plan;
use streamjob_worker::workload::{Context, Halt, Launcher, Workload};

use self::{checkpoint::Checkpoint, function::Function, running::Running};

/// Starts pipelines.
pub struct Pipelines;

fn planned(context: &Context) -> Result<(&Pipeline, Plan), Failure> {
    let pipeline = context.order.spec.pipeline.as_ref().ok_or_else(|| Invalid::new("spec.pipeline", "is missing"))?;
    let plan = Plan::try_new(pipeline)??;
    check_connectors(pipeline, &plan)?;
    Ok((pipeline, plan))
}

#[async_trait]
impl Launcher for Pipelines {
    async fn start(&self, context: Context) -> Result<Box<dyn Workload>, Halt> {
        let (pipeline, plan) = planned(&context)?;
        Ok(Box::new(Running::start(pipeline, plan, context.clone()).await?))
    }

    async fn check(&self, context: Context) -> Result<(), Failure> {
        let (pipeline, plan) = planned(&context)?;
        Checkpoint::open(&plan, &context).await?;
        for source in &plan.sources {
            connector::probe_source(&source.spec, &source.schema, &context).await?;
        }
        for sink in plan.all_sinks().collect::<Vec<_>>() {
            connector::probe_sink(&sink.spec, &sink.shape, &context).await?;
        }
        // In a pod the functions run already. Elsewhere a check would have to start them, and it changes nothing.
        if !context.order.site.local {
            Function::start_all(pipeline, &plan, &context).await?;
        }
        Ok(())
    }
}

/// Checks schemas, SQL and connectors, without I/O.
pub fn check(pipeline: &Pipeline) -> Result<(), Invalid> {
    check_connectors(pipeline, &Plan::new(pipeline)?)
}

fn check_connectors(pipeline: &Pipeline, plan: &Plan) -> Result<(), Invalid> {
    for (index, source) in plan.sources.iter().enumerate() {
        connector::check_source(&source.spec, &source.schema, &format!("spec.pipeline.sources[{index}]"))?;
    }
    let mut sinks = pipeline.all_sinks().zip(plan.all_sinks());
    sinks.try_for_each(|((field, _), sink)| connector::check_sink(&sink.spec, &sink.shape, &field))
}
