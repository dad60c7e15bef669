//! Takes what belongs to this worker out of a checkpoint that any number of workers wrote.

use std::{collections::BTreeMap, ops::Range, sync::Arc, time::Instant};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use streamjob_api::{Failure, Reason, Source};
use streamjob_checkpoint::{Part, StateFile};
use streamjob_connectors::Staged;
use streamjob_sql::{Plan, StateLayout, StateSpec};
use streamjob_state::{self as state, Chain, MemoryTable, Store};
use streamjob_worker::workload::Context;

use super::{
    saved::{Meta, Saved, SavedOutput, SavedSource, VERSION},
    upgrade::Upgrade,
};
use crate::{clock::now, errors::Counts, sink::StagedOutput};

/// How many state files are fetched ahead of the one being read.
const READ_AHEAD: usize = 4;

/// The restored checkpoint, which has no parts if the attempt starts empty.
pub struct RestoredCheckpoint<'a> {
    context: &'a Context,
    parts: Vec<(&'a Part, Saved)>,
    /// The saved states that the plan can use, by name, and what must first be done to them.
    kept: BTreeMap<String, Option<Arc<Upgrade>>>,
}

fn damaged(what: impl std::fmt::Display) -> Failure {
    let way_out = "Restore an earlier one with `spec.restore: {token: <new>, from: Checkpoint, checkpoint: <id>}`.";
    Failure::new(Reason::CheckpointDamaged, format!("the checkpoint cannot be read: {what}. {way_out}"))
}

fn file<'a>(part: &'a Part, name: &str) -> Result<&'a StateFile, Failure> {
    part.files.iter().find(|file| file.name == name).ok_or_else(|| damaged(format_args!("it lacks the file {name}")))
}

async fn describe<'a>(part: &'a Part, context: &Context) -> Result<(&'a Part, Saved), Failure> {
    let other = |what: &str| {
        Failure::new(
            Reason::IncompatibleState,
            format!(
                "the checkpoint was written by {what}, or start over with `spec.restore: {{token: <new>, from: Empty}}`."
            ),
        )
    };
    let meta: Meta =
        serde_json::from_value(part.meta.clone()).map_err(|_| other("a program, not a pipeline. Undo the edit"))?;
    if meta.pipeline_version > VERSION {
        return Err(other("a later release of streamjob. Run that release"));
    }
    let saved = match meta.file {
        Some(name) => serde_json::from_slice(&context.host.read_state(file(part, &name)?).await?),
        None => serde_json::from_value(meta.saved.unwrap_or_default()),
    };
    Ok((part, saved.map_err(damaged)?))
}

/// Finds the states that the first release saved for this same SQL, and gives them today's fingerprints.
fn upgrades(saved: &mut Saved, plan: &Plan, context: &Context) -> Result<BTreeMap<String, Arc<Upgrade>>, Failure> {
    let mut upgrades = BTreeMap::new();
    let is_old = saved.states.values().any(|state| state.definitions.is_empty());
    let Some(pipeline) = context.order.spec.pipeline.as_ref().filter(|_| is_old) else { return Ok(upgrades) };
    let Ok(first) = Plan::as_first_released(pipeline)? else { return Ok(upgrades) };
    for ((old_node, old), (new_node, new)) in first.states().zip(plan.states()) {
        if let Some(state) = saved.states.get_mut(&old.name).filter(|state| state.fingerprint == old.fingerprint) {
            state.fingerprint.clone_from(&new.fingerprint);
            let upgrade = Upgrade::between(&first.nodes[old_node].op, &plan.nodes[new_node].op);
            upgrades.extend(upgrade.map(|upgrade| (new.name.clone(), Arc::new(upgrade))));
        }
    }
    Ok(upgrades)
}

impl<'a> RestoredCheckpoint<'a> {
    /// Reads the parts' descriptions, and refuses state that `plan` has no place for.
    pub async fn open(plan: &Plan, context: &'a Context) -> Result<Self, Failure> {
        let parts = context.restored.iter().flat_map(|restored| &restored.parts);
        let mut parts = try_join_all(parts.map(|part| describe(part, context))).await?;
        let Some((_, saved)) = parts.first_mut() else { return Ok(Self { context, parts, kept: BTreeMap::new() }) };
        let mut upgrades = upgrades(saved, plan, context)?;
        let (old, new) = (saved.layout(), StateLayout::from(plan));
        if !context.restored.as_ref().is_some_and(|restored| restored.allow_data_loss) {
            old.check(&new)?;
        }
        for lost in old.incompatibilities(&new).into_iter().filter(|_| context.worker == 0) {
            context.host.give_up(lost);
        }
        let kept = plan.states().map(|(_, state)| &state.name).filter(|name| old.is_usable_by(name, &new));
        Ok(Self { context, parts, kept: kept.map(|name| (name.clone(), upgrades.remove(name))).collect() })
    }

    fn workers(&self) -> usize {
        self.context.order.spec.parallelism as usize
    }

    /// The parts whose counts and staged output this worker takes over.
    fn inherited(&self) -> impl Iterator<Item = &(&'a Part, Saved)> {
        self.parts.iter().skip(self.context.worker as usize).step_by(self.workers())
    }

    /// The whole job's counts, and those that this worker takes over.
    pub fn counts(&self) -> (Counts, Counts) {
        let of = |(part, saved): &(&Part, Saved)| Counts { records: part.records, recent: saved.recent_skips.clone() };
        (self.parts.iter().map(of).sum(), self.inherited().map(of).sum())
    }

    /// All partitions of a source. Its reader picks this worker's.
    pub fn source(&self, spec: &Source) -> SavedSource {
        let mut all = SavedSource::default();
        let by_part = self.parts.iter().filter_map(|(_, saved)| saved.sources.get(&spec.name.to_ascii_lowercase()));
        for saved in by_part.filter(|saved| Source::is_same_origin(saved.origin.as_deref(), spec.origin().as_deref())) {
            all.positions.extend(saved.positions.clone());
            all.start_from.clone_from(&saved.start_from);
            all.event_times.extend(saved.event_times.clone());
            all.latest_event_time = all.latest_event_time.max(saved.latest_event_time);
        }
        all
    }

    /// This worker's shards of a state, and the files that later checkpoints may go on naming.
    pub async fn table(&self, spec: &StateSpec) -> Result<(MemoryTable, Vec<StateFile>), Failure> {
        let owned = state::owned(self.context.worker as usize, self.workers());
        let mut store = Store::new(owned.clone(), spec.ttl);
        let upgrade = match self.kept.get(&spec.name) {
            Some(None) => return self.load(spec, owned).await,
            Some(Some(upgrade)) => upgrade.clone(),
            None => return Ok((store.into(), Vec::new())),
        };
        let (old, _) = self.load(spec, if upgrade.changes_keys() { 0..state::SHARDS } else { owned }).await?;
        let upgrading = tokio::task::spawn_blocking(move || upgrade.apply(&old.store, &mut store).map(|()| store));
        let store = upgrading.await.map_err(damaged)?.map_err(|_| {
            let problem = format!(
                "the step `{}` has saved a value that does not fit `{}`. CAST that expression's DECIMAL to DOUBLE, \
                 or start over with `spec.restore: {{token: <new>, from: Empty}}`.",
                spec.name, spec.fingerprint
            );
            Failure::new(Reason::IncompatibleState, problem)
        })?;
        Ok((store.into(), Vec::new()))
    }

    async fn load(&self, spec: &StateSpec, owned: Range<usize>) -> Result<(MemoryTable, Vec<StateFile>), Failure> {
        let mut store = Store::new(owned.clone(), spec.ttl);
        let by_part = self.parts.iter().enumerate().filter_map(|(worker, (part, saved))| {
            Some((state::owned(worker, self.parts.len()), *part, saved.states.get(&spec.name)?))
        });
        let mut files = Vec::new();
        for (shards, part, saved) in by_part {
            store.open_from = store.open_from.max(saved.open_from.unwrap_or(i64::MIN));
            if shards.start < owned.end && owned.start < shards.end {
                files.extend(saved.files.iter().map(|name| file(part, name).cloned()));
            }
        }
        let files = files.into_iter().collect::<Result<Vec<_>, _>>()?;

        let (mut chain, host, began) = (Chain::default(), &self.context.host, Instant::now());
        let mut fetched = stream::iter(files.clone())
            .map(|file| async move { host.read_state(&file).await.map(|bytes| (file.name, bytes)) })
            .buffered(READ_AHEAD);
        while let Some((name, bytes)) = fetched.try_next().await? {
            // Loading a large file would keep the runtime from sending heartbeats.
            let loading = tokio::task::spawn_blocking(move || {
                let loaded = chain.restore(&name, &bytes, &mut store, now());
                loaded.map(|()| (chain, store)).map_err(|error| damaged(format_args!("{name}: {error}")))
            });
            (chain, store) = loading.await.map_err(damaged)??;
        }

        if !files.is_empty() {
            let (bytes, seconds) = (files.iter().map(|file| file.bytes).sum::<u64>(), began.elapsed().as_secs_f64());
            tracing::info!(step = spec.name, files = files.len(), bytes, seconds, "restored state");
        }

        // After a rescale the files hold others' shards too, and those of another lineage may be
        // a savepoint's. Then the next checkpoint writes a base for every shard.
        let goes_on = self.parts.len() == self.workers() && self.parts[0].1.lineage == self.context.lineage;
        Ok(if goes_on { (MemoryTable { store, chain }, files) } else { (store.into(), Vec::new()) })
    }

    /// The staged output that this worker must publish.
    pub fn staged_outputs(&self) -> Result<Vec<StagedOutput>, Failure> {
        let mut pending = Vec::new();
        for (part, saved) in self.inherited() {
            for SavedOutput { sink, dead_letter, meta, files } in saved.outputs.clone() {
                let files = files.iter().map(|name| file(part, name).cloned()).collect::<Result<_, _>>()?;
                pending.push(StagedOutput { sink, is_dead_letter: dead_letter, staged: Staged { meta, files } });
            }
        }
        Ok(pending)
    }
}
