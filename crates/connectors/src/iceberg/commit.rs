//! Commits files to a table as one snapshot, at most once.
//!
//! Each try loads the table, and ends there if the marker has reached its checkpoint. Otherwise it requires the main
//! branch to be where it was loaded. Every commit of the sink moves that branch, so a request that arrives late, or comes
//! from a fenced attempt, cannot apply after another try has.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use streamjob_worker::{clock::now, crashed};

use super::{
    catalog::{Catalog, Loaded},
    data_file::{FileGroup, uuid},
    error::Error,
    manifest::{Manifest, Manifests},
    manifest_list::{self, ManifestFile},
    marker::Marker,
    metadata::{Metadata, Snapshot},
    table::gone,
};
use crate::data_loss::ALLOW_DATA_LOSS;

/// Iceberg's default for `commit.manifest.min-count-to-merge`.
const MIN_COUNT_TO_MERGE: u64 = 100;
/// A larger manifest is left as it is, and smaller ones are merged up to four times this size.
const SMALL_MANIFEST_BYTES: i64 = 1 << 20;
const MANIFESTS_READ_AT_ONCE: usize = 16;

pub struct Commit {
    groups: Vec<FileGroup>,
    /// The marker's property.
    property: String,
    lineage: String,
    checkpoint: u64,
    snapshot: i64,
    /// The manifests of the first groups, as far as a try has written them.
    added: Vec<ManifestFile>,
}

impl Commit {
    pub fn new(groups: Vec<FileGroup>, property: String, lineage: &str, checkpoint: u64) -> Self {
        Self { groups, property, lineage: lineage.into(), checkpoint, snapshot: fastrand::i64(1..), added: Vec::new() }
    }

    /// Returns when the table was last committed to under this marker.
    ///
    /// No file is deleted after a refusal: a proxy that repeated the request may have hidden its success.
    pub async fn try_once(&mut self, catalog: &Catalog) -> Result<u64, Error> {
        let (table, context) = (catalog.load().await?.ok_or_else(gone)?, &catalog.context);
        let metadata = &table.metadata;
        if self.groups.iter().any(|group| group.kind.table_uuid != metadata.table_uuid) {
            let problem = "it is not the table that a checkpoint's files were written for";
            return Err(Error::Unusable(format!("{problem}. To give those up, set {ALLOW_DATA_LOSS}")));
        }
        if let Some(marker) = Marker::read(metadata, &self.property)?.filter(|it| it.checkpoint >= self.checkpoint) {
            return Ok(marker.time);
        }
        self.widen_deletes(metadata);
        self.find_specs(metadata, catalog).await?;
        let parent = metadata.snapshots.iter().find(|it| Some(it.snapshot_id) == metadata.current_snapshot_id);
        if parent.is_none() && !metadata.is_empty() {
            return Err(Error::Outage("its metadata lacks its current snapshot".into()));
        }
        let (parent_id, sequence) = (parent.map(|it| it.snapshot_id), metadata.last_sequence_number + 1);
        let manifests = self.manifests(&table, parent, sequence).await?;
        let list = format!("{}/snap-{}-1-{}.avro", metadata.folder("metadata"), self.snapshot, uuid());
        let content = manifest_list::write(&manifests, self.snapshot, parent_id, sequence).map_err(crashed)?;
        table.storage.put(&list, content).await?;

        context.host.confirm_claim().await?;
        let (time, job) = (now(), &context.order.job);
        let mut summary = summary(&self.groups, parent);
        summary.insert("streamjob.job".into(), format!("{}/{}", job.namespace, job.name));
        summary.insert("streamjob.lineage".into(), self.lineage.clone());
        summary.insert("streamjob.checkpoint".into(), self.checkpoint.to_string());
        let mut snapshot = json!({
            "snapshot-id": self.snapshot,
            "sequence-number": sequence,
            "timestamp-ms": time.max(metadata.last_updated_ms),
            "manifest-list": list,
            "schema-id": metadata.current_schema_id,
            "summary": summary,
        });
        parent_id.inspect(|id| snapshot["parent-snapshot-id"] = json!(id));
        // The branch keeps its settings for retention.
        let mut branch = Value::Object(metadata.refs.get("main").cloned().unwrap_or_default());
        (branch["action"], branch["ref-name"]) = (json!("set-snapshot-ref"), json!("main"));
        (branch["type"], branch["snapshot-id"]) = (json!("branch"), json!(self.snapshot));
        let marker =
            Marker { checkpoint: self.checkpoint, time, transient: context.order.spec.checkpointing.is_none() };
        let mut updates = vec![json!({"action": "add-snapshot", "snapshot": snapshot}), branch];
        let outdated = Some(Marker::outdated(metadata, time)).filter(|names| !names.is_empty());
        updates.extend(outdated.map(|names| json!({"action": "remove-properties", "removals": names})));
        updates.push(json!({"action": "set-properties", "updates": {&self.property: json!(marker).to_string()}}));
        let requirements = json!([
            {"type": "assert-table-uuid", "uuid": metadata.table_uuid},
            {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": parent_id},
        ]);
        catalog.commit(requirements, updates.into()).await.map(|()| time)
    }

    /// Deletes that were written for one partition would miss rows that have since come under another spec.
    fn widen_deletes(&mut self, metadata: &Metadata) {
        for FileGroup { kind, files } in &mut self.groups {
            let has_other_spec = metadata.partition_specs.iter().any(|other| !other.is_like(&kind.spec));
            if kind.is_deletes() && !kind.spec.fields.is_empty() && has_other_spec {
                kind.spec.fields.clear();
                kind.partition_types.clear();
                files.iter_mut().for_each(|file| file.partition.clear());
                self.added.clear();
            }
        }
    }

    /// Maintenance may remove a partition spec that no file of the table has yet. A snapshot that named it could not be read.
    async fn find_specs(&mut self, metadata: &Metadata, catalog: &Catalog) -> Result<(), Error> {
        for spec in self.groups.iter_mut().map(|group| &mut group.kind.spec) {
            let alike = || metadata.partition_specs.iter().filter(|other| other.is_like(spec));
            let Some(found) = alike().find(|other| other.spec_id == spec.spec_id).or(alike().next()).cloned() else {
                let requirements = json!([{"type": "assert-table-uuid", "uuid": metadata.table_uuid}]);
                catalog.commit(requirements, json!([metadata.add_spec(&spec.fields)])).await?;
                return Err(Error::Conflict("the partition spec that its new files need is gone".into()));
            };
            if found != *spec {
                *spec = found;
                self.added.clear();
            }
        }
        Ok(())
    }

    /// All manifests of the new snapshot.
    async fn manifests(
        &mut self,
        table: &Loaded,
        parent: Option<&Snapshot>,
        sequence: i64,
    ) -> Result<Vec<ManifestFile>, Error> {
        for group in &self.groups[self.added.len()..] {
            let manifests = Manifests::new(&group.kind);
            self.added.push(store(manifests.of_added(group, self.snapshot)?, &manifests, table).await?);
        }
        let mut earlier = match parent {
            Some(parent) => read_list(parent, table).await?,
            None => Vec::new(),
        };
        let numbered = |it| ManifestFile { sequence_number: sequence, min_sequence_number: sequence, ..it };
        let added = self.added.iter().zip(&self.groups).filter(|(_, group)| is_needed(group, parent));
        let mut all: Vec<_> = added.map(|(manifest, _)| numbered(manifest.clone())).collect();
        for group in &self.groups {
            let merged = self.merge(&Manifests::new(&group.kind), &mut earlier, table).await?;
            all.extend(merged.map(|merged| ManifestFile { sequence_number: sequence, ..merged }));
        }
        Ok([all, earlier].concat())
    }

    /// Takes small manifests out of `earlier` if there are many, and returns the one that replaces them. Without this,
    /// a reader would open one more file for every commit that was ever made.
    async fn merge(
        &self,
        manifests: &Manifests<'_>,
        earlier: &mut Vec<ManifestFile>,
        table: &Loaded,
    ) -> Result<Option<ManifestFile>, Error> {
        let is_small = |it: &ManifestFile| it.manifest_length < SMALL_MANIFEST_BYTES && manifests.can_merge(it);
        let is_off = table
            .metadata
            .properties
            .get("commit.manifest-merge.enabled")
            .is_some_and(|it| it.eq_ignore_ascii_case("false"));
        let least = table.metadata.number("commit.manifest.min-count-to-merge").unwrap_or(MIN_COUNT_TO_MERGE).max(2);
        if is_off || (earlier.iter().filter(|it| is_small(it)).count() as u64) < least {
            return Ok(None);
        }
        let mut room = 4 * SMALL_MANIFEST_BYTES;
        let chosen = earlier.extract_if(.., |it| {
            let fits = is_small(it) && it.manifest_length <= room;
            room -= if fits { it.manifest_length } else { 0 };
            fits
        });
        let chosen: Vec<_> = chosen.collect();
        let urls: Vec<_> = chosen.iter().map(|it| it.manifest_path.clone()).collect();
        let contents = stream::iter(urls).map(|url| async move { table.storage.get(&url).await });
        let contents: Vec<_> = contents.buffered(MANIFESTS_READ_AT_ONCE).boxed().try_collect().await?;
        let (own, others): (Vec<_>, Vec<_>) =
            chosen.into_iter().zip(contents).partition(|(_, it)| manifests.is_as_written(it));
        earlier.extend(others.into_iter().map(|(listed, _)| listed));
        if own.is_empty() {
            return Ok(None);
        }
        store(manifests.merged(&own, self.snapshot)?, manifests, table).await.map(Some)
    }
}

/// An empty table has nothing to delete, and some readers cannot apply deletes. Only the commit can tell that it is
/// empty, since another writer may add rows after the files were written.
fn is_needed(group: &FileGroup, parent: Option<&Snapshot>) -> bool {
    parent.is_some() || !group.kind.is_deletes()
}

async fn store((content, listed): Manifest, manifests: &Manifests<'_>, table: &Loaded) -> Result<ManifestFile, Error> {
    let manifest_path = format!("{}/{}{}", table.metadata.folder("metadata"), uuid(), manifests.suffix());
    table.storage.put(&manifest_path, content).await?;
    Ok(ManifestFile { manifest_path, ..listed })
}

/// The manifests of `snapshot` that still have files.
async fn read_list(snapshot: &Snapshot, table: &Loaded) -> Result<Vec<ManifestFile>, Error> {
    let url =
        snapshot.manifest_list.as_ref().ok_or_else(|| Error::Unusable("its snapshot has no manifest list".into()))?;
    let listed = manifest_list::read(&table.storage.get(url).await?);
    let listed = listed.map_err(|problem| Error::Unusable(format!("{url} cannot be read: {problem}")))?;
    Ok(listed.into_iter().filter(|it| it.added_files_count + it.existing_files_count > 0).collect())
}

fn summary(groups: &[FileGroup], parent: Option<&Snapshot>) -> BTreeMap<String, String> {
    let groups = groups.iter().filter(|group| is_needed(group, parent));
    let files =
        |deletes: bool| groups.clone().filter(move |it| it.kind.is_deletes() == deletes).flat_map(|it| &it.files);
    let [data_files, delete_files] = [false, true].map(|deletes| files(deletes).count() as i64);
    let operation = match (data_files, delete_files) {
        (_, 0) => "append",
        (0, _) => "delete",
        _ => "overwrite",
    };
    let mut summary = BTreeMap::from([("operation".to_owned(), operation.to_owned())]);
    for (name, added) in [
        ("data-files", data_files),
        ("delete-files", delete_files),
        ("records", files(false).map(|file| file.rows).sum()),
        ("equality-deletes", files(true).map(|file| file.rows).sum()),
        ("position-deletes", 0),
        ("files-size", files(false).chain(files(true)).map(|file| file.bytes).sum()),
    ] {
        let total = format!("total-{name}");
        let before = parent.map_or(Some(0), |parent| parent.summary.get(&total)?.parse::<i64>().ok());
        summary.extend(before.map(|before| (total, before.saturating_add(added).to_string())));
        summary.extend((added > 0).then(|| (format!("added-{name}"), added.to_string())));
    }
    summary
}
