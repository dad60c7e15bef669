//! `spec.restore`: a claim that also replaces the state.
//!
//! One entry records the token, the new lineage and the checkpoint to resume from, so a restore
//! happens once or not at all. It asks nothing of the log but the checkpoint that it names.

use std::collections::BTreeMap;

use streamjob_api::{Reason, Restore, RestoreFrom};

use super::{
    Checkpoint, Claimant, Log,
    claim::Plan,
    error::{Damage, Error, Intact, Result, fatal},
    layout,
    scan::Scan,
};

impl Claimant {
    pub(super) async fn plan_restore(&self, restore: &Restore, scan: &Scan, plan: &mut Plan) -> Result<Intact<()>> {
        match restore.from {
            RestoreFrom::Empty => {}
            RestoreFrom::Checkpoint => match self.chosen(restore.checkpoint, scan).await? {
                Ok(checkpoint) => plan.checkpoint = Some(checkpoint),
                Err(damage) => return Ok(Err(damage)),
            },
            RestoreFrom::Savepoint => {
                let savepoint = self.request.savepoint.as_ref().ok_or_else(|| {
                    let name = restore.savepoint.as_deref().unwrap_or_default();
                    impossible(format!("the Savepoint {name} does not exist or is not ready"))
                })?;
                plan.checkpoint = Some(Checkpoint { id: plan.number, ..self.saved(savepoint).await? });
                plan.import = Some(savepoint.clone());
            }
        }
        plan.history.resume = plan.checkpoint.as_ref().map(|checkpoint| checkpoint.id);
        plan.history.reached = plan.number;
        plan.history.allow_data_loss = restore.allow_data_loss == Some(true);
        plan.history.restores.push(restore.token.clone());
        Ok(Ok(()))
    }

    /// The retained checkpoint `id`, or the newest, verified.
    async fn chosen(&self, id: Option<u64>, scan: &Scan) -> Result<Intact<Checkpoint>> {
        let found = match id {
            None => self.log.current(scan).await?,
            Some(id) if scan.kept().iter().any(|kept| kept.id == id) => self.log.checkpoint(id).await?.map(Some),
            Some(id) => scan.damage.clone().filter(|_| id >= scan.highest).map_or(Ok(None), Err),
        };
        match found {
            Ok(Some(checkpoint)) => Ok(self.verify(&self.log, &checkpoint).await?.map(|()| checkpoint)),
            Ok(None) => {
                let wanted = id.map_or("no checkpoint to resume from".into(), |id| format!("no checkpoint {id}"));
                let ids: Vec<_> = scan.kept().iter().rev().take(30).map(|kept| kept.id.to_string()).collect();
                let ids = if ids.is_empty() { "none".into() } else { ids.join(", ") };
                Err(impossible(format!("{} has {wanted} (retained: {ids})", self.log.url())))
            }
            Err(damage) => Ok(Err(damage)),
        }
    }

    /// Reads the plan's savepoint in full, if it has one. A claim need not, since its copy verifies each file.
    pub(super) async fn verify_import(&self, plan: &Plan) -> Result<()> {
        let (Some(savepoint), Some(checkpoint)) = (&plan.import, &plan.checkpoint) else { return Ok(()) };
        self.verify(savepoint, checkpoint).await?.map_err(|damage| damaged(savepoint, &damage))
    }

    /// Copies the plan's savepoint in, if it has one, and returns the checkpoint that this makes.
    pub(super) async fn import(&mut self, plan: &mut Plan, scan: &Scan) -> Result<Option<Checkpoint>> {
        let (Some(savepoint), Some(checkpoint)) = (&plan.import, &mut plan.checkpoint) else { return Ok(None) };
        let mut copies = Vec::new();
        for (serial, file) in checkpoint.files().into_values().enumerate() {
            copies.push((file, layout::imported(plan.number, self.request.token, serial, &file.name)));
        }
        self.imported.retain(|path, _| scan.objects.contains_key(path));
        let copied = savepoint.copy(&copies, &self.log, &mut self.imported, None).await?;
        // What was copied before the damage showed is collected by the next attempt that commits.
        copied.map_err(|damage| damaged(savepoint, &damage))?;
        let moved: BTreeMap<_, _> = copies.into_iter().map(|(file, path)| (file.path.clone(), path)).collect();
        for file in checkpoint.parts.iter_mut().flat_map(|part| &mut part.files) {
            file.path = moved[&file.path].to_string();
        }
        plan.history.kept.push(checkpoint.summary());
        Ok(Some(checkpoint.clone()))
    }

    /// The checkpoint in `savepoint`, whose files are all there with their sizes.
    async fn saved(&self, savepoint: &Log) -> Result<Checkpoint> {
        let scan = savepoint.scan().await?;
        let checkpoint = savepoint.resumable(&scan).await?.map_err(|damage| damaged(savepoint, &damage))?;
        checkpoint.ok_or_else(|| impossible(format!("there is no savepoint at {}", savepoint.url())))
    }

    /// A claimant has one restore, so `log` is always the same.
    async fn verify(&self, log: &Log, checkpoint: &Checkpoint) -> Result<Intact<()>> {
        let mut verified = self.verified.lock().await;
        verified.retain(|_, found| found.is_ok());
        log.verify(checkpoint, &mut verified).await
    }
}

fn damaged(savepoint: &Log, damage: &Damage) -> Error {
    let url = savepoint.url();
    let message = format!("{url}/{damage}. Nothing was changed. Name another savepoint in spec.restore, or remove it.");
    fatal(Reason::CheckpointDamaged, message)
}

fn impossible(cause: String) -> Error {
    fatal(
        Reason::InvalidSpec,
        format!("spec.restore: {cause}. Nothing was changed. Correct spec.restore, or remove it."),
    )
}
