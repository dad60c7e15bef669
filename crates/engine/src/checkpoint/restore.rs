//! Takes what belongs to this worker out of a checkpoint that any number of workers wrote.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use streamjob_api::{Failure, Source};
use streamjob_checkpoint::Part;
use streamjob_connectors::Staged;
use streamjob_sql::{self as sql, Plan, StateLayout, StateSpec};
use streamjob_state::{self as state, SavedTable, Storage, Table, ValueSource};
use streamjob_worker::{clock::now, workload::Context};

use super::{
    files::StateFiles,
    saved::{Saved, SavedOutput, SavedSource, file},
    tables::SavedParts,
    upgrade::Upgrade,
};
use crate::{errors::Counts, sink::StagedOutput};

/// The restored checkpoint, which has no parts if the attempt starts empty.
pub struct RestoredCheckpoint<'a> {
    context: &'a Context,
    parts: Vec<(&'a Part, Saved)>,
    /// The saved states that the plan can use, by name.
    kept: BTreeMap<String, Kept>,
    /// What an edit does to them, in sentences.
    pub changes: Vec<String>,
}

/// What must be done to a saved state before the plan can use it.
struct Kept {
    upgrade: Option<Upgrade>,
    columns: Option<Vec<ValueSource>>,
}

fn value_source(source: sql::ValueSource) -> ValueSource {
    match source {
        sql::ValueSource::Saved(number) => ValueSource::Saved(number),
        sql::ValueSource::Null => ValueSource::Null,
        sql::ValueSource::Zero => ValueSource::Zero,
    }
}

/// Finds the states that the first release saved for this same SQL, and gives them today's fingerprints.
fn upgrades(saved: &mut Saved, plan: &Plan, context: &Context) -> Result<BTreeMap<String, Upgrade>, Failure> {
    let mut upgrades = BTreeMap::new();
    let is_old = saved.states.values().any(|state| state.definitions.is_empty());
    let Some(pipeline) = context.order.spec.pipeline.as_ref().filter(|_| is_old) else { return Ok(upgrades) };
    let Ok(first) = Plan::as_first_released(pipeline)? else { return Ok(upgrades) };
    for ((old_node, old), (new_node, new)) in first.states().zip(plan.states()) {
        if let Some(state) = saved.states.get_mut(&old.name).filter(|state| state.fingerprint == old.fingerprint) {
            state.fingerprint.clone_from(&new.fingerprint);
            let upgrade = Upgrade::between(&first.nodes[old_node].op, &plan.nodes[new_node].op);
            upgrades.extend(upgrade.map(|upgrade| (new.name.clone(), upgrade)));
        }
    }
    Ok(upgrades)
}

impl<'a> RestoredCheckpoint<'a> {
    /// Reads the parts' descriptions, and refuses state that `plan` has no place for.
    pub async fn open(plan: &Plan, context: &'a Context) -> Result<Self, Failure> {
        let parts = context.restored.iter().flat_map(|restored| &restored.parts);
        let read = |file| context.host.read_state(file);
        let described = parts.map(|part| async move { Ok::<_, Failure>((part, Saved::read(part, read).await?)) });
        let mut parts = try_join_all(described).await?;
        let Some((_, saved)) = parts.first_mut() else {
            return Ok(Self { context, parts, kept: BTreeMap::new(), changes: Vec::new() });
        };
        let mut upgrades = upgrades(saved, plan, context)?;
        let (old, new) = (saved.layout(), StateLayout::from(plan));
        if !context.restored.as_ref().is_some_and(|restored| restored.allow_data_loss) {
            old.check(&new)?;
        }
        for lost in old.incompatibilities(&new).into_iter().filter(|_| context.worker == 0) {
            context.host.give_up(lost);
        }
        parts.iter_mut().for_each(|(_, saved)| saved.sources.retain(|name, _| !old.restarts_source(name, &new)));
        let kept = plan.states().map(|(_, state)| &state.name).filter(|name| old.is_usable_by(name, &new));
        let kept = kept.map(|name| {
            let columns = old.carry_over(name, &new).map(|columns| columns.into_iter().map(value_source).collect());
            (name.clone(), Kept { upgrade: upgrades.remove(name), columns })
        });
        Ok(Self { context, parts, kept: kept.collect(), changes: old.changes(&new) })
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
        let by_part = by_part.filter(|saved| Source::is_same_origin(saved.origin.as_deref(), spec.origin().as_deref()));
        for (part, saved) in by_part.enumerate() {
            all.has_snapshot = saved.has_snapshot && (part == 0 || all.has_snapshot);
            all.last_record_at = all.last_record_at.max(saved.last_record_at);
            all.advanced_to = all.advanced_to.max(saved.advanced_to);
            all.positions.extend(saved.positions.clone());
            all.start_from.clone_from(&saved.start_from);
            all.event_times.extend(saved.event_times.clone());
            all.latest_event_time = all.latest_event_time.max(saved.latest_event_time);
        }
        all
    }

    /// This worker's shards of a state's tables, by name. Only version 1 needs any file read for this.
    pub async fn tables(
        &self,
        spec: &StateSpec,
        storage: &Arc<Storage>,
        files: &StateFiles,
    ) -> Result<Vec<(String, Table)>, Failure> {
        let owned = state::owned(self.context.worker as usize, self.workers());
        let kept = self.kept.get(&spec.name);
        let saved = SavedParts::of(&spec.name, if kept.is_some() { &self.parts } else { &[] });
        let adopt = |name: &str| {
            let (table, needed) = saved.table(name, &owned)?;
            needed.into_iter().for_each(|file| files.adopt(file));
            Ok::<_, Failure>(table)
        };
        let open_with = |mut table: SavedTable, ttl| {
            if spec.has_sorted_maps {
                table.keep_pages_under(ttl);
            }
            Table::open(storage, owned.clone(), ttl, table, now())
        };
        let open = |mut table: SavedTable| {
            kept.and_then(|kept| kept.columns.as_ref()).inspect(|columns| table.rearrange(columns));
            open_with(table, spec.ttl)
        };
        let read = |file| self.context.host.read_state(file);
        let table = match kept.and_then(|kept| kept.upgrade.as_ref()) {
            _ if !saved.is_version_1() => open(adopt(&spec.name)?),
            None => open(saved.import(owned.clone(), storage, read).await?.saved()),
            Some(upgrade) => {
                let shards = if upgrade.changes_keys() { 0..state::SHARDS } else { owned.clone() };
                let old = saved.import(shards, storage, read).await?;
                let mut table = open(old.saved().without_entries());
                upgrade.apply(old.scan(), &mut table, &owned, spec).await.map(|()| table)?
            }
        };
        let mut tables = vec![(spec.name.clone(), table)];
        for (name, ttl) in &spec.other_tables {
            tables.push((name.clone(), open_with(adopt(name)?, *ttl)));
        }
        Ok(tables)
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
