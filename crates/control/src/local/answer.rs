//! Answers requests. Each changes the job as `kubectl streamjob` would change the resource, and the next plan follows it.

use streamjob_api::{Phase, Restore, RestoreFrom, Timestamp, protocol::REPORTED_CHECKPOINTS};

use super::{
    Error, Run,
    requests::{Envelope, Replaced, Request, TOKEN_PREFIX},
    savepoint::SavepointProgress,
};
use crate::recovery::{Event, Revision, SavepointState, has_restored};

impl Run<'_> {
    pub(super) fn answer(&mut self, Envelope { request, dry_run, reply }: Envelope) -> Result<(), Error> {
        let refusal = self.refusal(&request);
        if refusal.is_none() && !dry_run {
            self.accept(request);
            self.folder.save_changed(&self.job)?;
            self.show();
        }
        reply.send(refusal.map_or(Ok(()), Err)).ok();
        Ok(())
    }

    /// Why `request` does not apply to the job as it is.
    fn refusal(&self, request: &Request) -> Option<String> {
        let (job, status) = (&self.job, &self.job.status);
        let has_checkpointing = job.spec.as_ref().is_ok_and(|spec| spec.checkpointing.is_some());
        let problem = match request {
            _ if self.is_leaving => "is stopping, and `streamjob run` ends with it".into(),
            Request::Suspend if job.suspend => "is already suspended".into(),
            Request::Suspend if status.phase == Phase::Completed => "is completed, so nothing runs".into(),
            Request::Suspend | Request::Resume if !job.suspend && status.phase == Phase::Failed => {
                "has failed. To run it again, restart it".into()
            }
            Request::Resume if !job.suspend => "is not suspended".into(),
            Request::Restart if job.suspend => "is suspended. To start it, resume it".into(),
            Request::Savepoint { .. } | Request::Restore { .. } if !has_checkpointing => {
                "has no checkpoints; set spec.checkpointing".into()
            }
            Request::Savepoint { .. } if status.last_checkpoint.is_none() && status.phase != Phase::Running => {
                "has no checkpoint yet. Take the savepoint once it has one".into()
            }
            Request::Savepoint { name } => match self.savepoints.find(name)?.progress {
                SavepointProgress::Failed { .. } => return None,
                _ => format!("already has a savepoint {name}; choose another name"),
            },
            Request::Restore { savepoint: Some(name), .. } => match self.savepoints.find(name) {
                Some(savepoint) if savepoint.url().is_some() => return None,
                Some(_) => format!("cannot restore the savepoint {name}, which is not ready"),
                None => format!("has no savepoint {name}"),
            },
            // The status lists only the newest. The worker looks for an older one.
            Request::Restore { checkpoint: Some(id), .. } if status.checkpoints.iter().all(|it| it.id != *id) => {
                let lists_all = status.checkpoints.len() < REPORTED_CHECKPOINTS;
                status.checkpoints.first().filter(|oldest| lists_all || oldest.id < *id)?;
                let ids = Vec::from_iter(status.checkpoints.iter().map(|it| it.id.to_string())).join(", ");
                format!("has no checkpoint {id} (retained: {ids})")
            }
            _ => return None,
        };
        Some(format!("{} {problem}", job.id.name))
    }

    fn accept(&mut self, request: Request) {
        match request {
            Request::Suspend | Request::Resume => {
                self.job.suspend = matches!(request, Request::Suspend);
                self.job.generation += 1;
            }
            Request::Restart => {
                // Otherwise a restore that has failed would fail each restart, and the page cannot edit the spec.
                if self.job.status.phase == Phase::Failed {
                    self.drop_restore("it failed");
                }
                self.job.restarted_at = Some(Timestamp::now().to_string());
            }
            Request::Savepoint { name } => self.savepoints.add(name),
            Request::Restore { from, checkpoint, savepoint, allow_data_loss } => {
                let Ok(spec) = &mut self.job.spec else { return };
                let url = savepoint.as_ref().and_then(|name| self.savepoints.find(name)?.url());
                let state = url.map_or(SavepointState::Absent, |url| SavepointState::Ready(url.into()));
                let what = match (&savepoint, checkpoint) {
                    (Some(name), _) => format!("the savepoint {name}"),
                    (_, Some(id)) => format!("checkpoint {id}"),
                    _ if from == RestoreFrom::Empty => "empty state".into(),
                    _ => "the newest checkpoint".into(),
                };
                let message = format!("the state is to be replaced by {what}");
                self.console.event(&Event { warning: false, reason: "RestoreRequested".into(), message });
                let token = format!("{TOKEN_PREFIX}{}", Timestamp::now());
                let allow_data_loss = allow_data_loss.then_some(true);
                let restore = spec.restore.replace(Restore { token, from, checkpoint, savepoint, allow_data_loss });
                let savepoint = std::mem::replace(&mut self.job.savepoint, state);
                self.replaced.get_or_insert(Replaced(restore, savepoint, self.job.status.attempt));
                self.job.generation += 1;
            }
        }
    }

    /// Forgets a restore that has happened, and takes back one that its check has refused.
    pub(super) fn follow_restore(&mut self) -> Result<(), Error> {
        let restore = self.job.spec.as_ref().ok().and_then(|spec| spec.restore.as_ref());
        self.replaced.take_if(|_| restore.is_some_and(|restore| has_restored(&self.job.status, restore)));
        if self.replaced.is_some() && Revision::refused(&self.job.status).is_some() {
            self.drop_restore("it was refused");
            self.folder.save_changed(&self.job)?;
        }
        Ok(())
    }

    pub(super) fn drop_restore(&mut self, why: &str) {
        let (Some(Replaced(restore, savepoint, attempt)), Ok(spec)) = (self.replaced.take(), &mut self.job.spec) else {
            return;
        };
        (spec.restore, self.job.savepoint) = (restore, savepoint);
        self.job.generation += 1;
        let mut message = format!("the request to restore is taken back, since {why}");
        // The log changes when the attempt claims it, which is before the attempt says so.
        if self.job.status.attempt > attempt {
            message +=
                ". An attempt had begun with it, so the state may be replaced already; `streamjob inspect` tells";
        }
        self.console.event(&Event { warning: true, reason: "RestoreDropped".into(), message });
    }
}
