//! The job's owner, who keeps changing it.

use serde_json::json;
use streamjob::api::{
    Checkpointing, Duration, Invalid, Pipeline, Program, RestartStrategy, Restore, RestoreFrom, Spec, Storage,
};

use super::{coverage::Seen, world::World};

const INTERVAL: u64 = 4000;
const TIMEOUT: u64 = 600_000;

/// What is wrong with an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Invalid,
    /// Its pods never start.
    WrongImage,
    /// Its check fails, and so does its start.
    Incompatible,
    /// It passes its check, and then never gets to a checkpoint.
    Crashes,
}

#[derive(Default)]
pub struct Manifest {
    pub spec: Spec,
    pub restarted_at: Option<String>,
    /// The job's worker image is of a release that has no supervisor.
    pub has_old_image: bool,
    /// By the number of the edit, which a spec carries in its checkpoint timeout.
    flaws: Vec<Option<Flaw>>,
}

impl Manifest {
    pub fn flaw_of(&self, spec: &Spec) -> Option<Flaw> {
        self.flaws[(spec.checkpointing.as_ref()?.timeout?.millis() - TIMEOUT) as usize]
    }

    pub fn flaw(&self) -> Option<Flaw> {
        self.flaw_of(&self.spec)
    }

    /// The spec without the fields that restart nothing.
    pub fn wanted(&self) -> Spec {
        Spec { restart_strategy: None, standby: None, suspend: None, ..self.spec.clone() }
    }

    pub fn validated(&self) -> Result<Spec, Invalid> {
        match self.flaw() {
            Some(Flaw::Invalid) => Err(Invalid::new("spec", "is invalid")),
            _ => Ok(self.spec.clone()),
        }
    }

    pub fn edit(&mut self, flaw: Option<Flaw>) {
        let number = self.flaws.len() as u64;
        self.spec.checkpointing.as_mut().unwrap().timeout = Some(Duration::from_millis(TIMEOUT + number));
        // The other edits leave the pods as they are.
        if number % 3 == 1 || [flaw, self.flaws.last().copied().flatten()].contains(&Some(Flaw::WrongImage)) {
            self.spec.pod_template = Some(json!(number));
        }
        self.flaws.push(flaw);
    }
}

impl World {
    pub fn apply_first(&mut self) {
        let (program, restart_in_place) = (self.chance(0.35), self.chance(0.4).then_some(true));
        self.manifest.has_old_image = !program && self.chance(0.25);
        let checkpointing = Checkpointing {
            interval: Some(Duration::from_millis(INTERVAL)),
            retain: Some(self.random.u32(1..3)),
            retain_for: self.chance(0.8).then_some(Duration::ZERO),
            storage: Some(Storage { url: "s3://bucket".into(), ..Storage::default() }),
            ..Checkpointing::default()
        };
        self.manifest.spec = Spec {
            parallelism: self.random.choice([1, 1, 2, 2, 3]).unwrap(),
            checkpointing: Some(checkpointing),
            restart_strategy: self.any_strategy(),
            standby: self.chance(0.15).then_some(true),
            program: program.then(|| Program { restart_in_place, ..Program::default() }),
            pipeline: (!program).then(Pipeline::default),
            ..Spec::default()
        };
        self.create_job();
    }

    fn any_strategy(&mut self) -> Option<RestartStrategy> {
        let of = |kind: &str| RestartStrategy { kind: kind.into(), ..RestartStrategy::default() };
        match self.random.u32(..8) {
            0 => Some(of("None")),
            1 | 2 => Some(RestartStrategy { attempts: Some(self.random.u32(1..4)), ..of("FixedDelay") }),
            3 => Some(RestartStrategy { max_failures: Some(2), ..of("FailureRate") }),
            _ => None,
        }
    }

    pub fn change(&mut self) {
        let change = match self.random.u32(..12) {
            0 => {
                self.manifest.edit(None);
                Seen::Edited
            }
            1..=3 => {
                let flaws = [Flaw::Invalid, Flaw::WrongImage, Flaw::Incompatible, Flaw::Crashes, Flaw::Crashes];
                self.manifest.edit(self.random.choice(flaws));
                Seen::BadEdit
            }
            4 => {
                self.manifest.spec.parallelism = (self.manifest.spec.parallelism + self.random.u32(..2)) % 3 + 1;
                Seen::Rescaled
            }
            5 => return self.request_restart(),
            6 => {
                self.manifest.spec.restart_strategy = self.any_strategy();
                Seen::StrategyEdited
            }
            7 => {
                self.manifest.spec.suspend = Some(true);
                let end = self.fault_end(100..10_000);
                self.at(end, |world| {
                    world.manifest.spec.suspend = None;
                    world.update_job(true);
                });
                Seen::Suspension
            }
            8 | 9 => {
                self.manifest.spec.restore = Some(self.any_restore());
                Seen::RestoreRequested
            }
            _ => return self.apply_again(),
        };
        self.saw(change);
        self.update_job(change != Seen::StrategyEdited);
    }

    fn any_restore(&mut self) -> Restore {
        let last = self.api.job.as_ref().and_then(|job| job.status.last_checkpoint);
        let checkpoint = last.map(|last| last.id).filter(|_| self.random.bool());
        let from = if checkpoint.is_some() { RestoreFrom::Checkpoint } else { RestoreFrom::Empty };
        Restore { token: format!("at-{}", self.now), from, checkpoint, savepoint: None, allow_data_loss: None }
    }

    pub fn request_restart(&mut self) {
        self.saw(Seen::RestartRequested);
        self.manifest.restarted_at = Some(self.now.to_string());
        self.update_job(true);
    }

    pub fn apply_again(&mut self) {
        if self.api.job.is_some() {
            self.saw(Seen::AppliedAgain);
            self.delete_job();
            let end = self.fault_end(0..1500);
            self.at(end, World::create_job);
        }
    }
}
