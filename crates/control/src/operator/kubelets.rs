//! Tells a busy kubelet from a dead one. Neither acknowledges a new pod, but a busy one goes on
//! reporting on others, and replacing the pod would only add to its work.

use std::collections::HashMap;

use parking_lot::Mutex;
use streamjob_api::{Duration, Timestamp};

use crate::recovery::{Process, Worker};

/// The most that a pod's wait is extended, since a kubelet may go on reporting while it no longer learns of new
/// pods.
const MAX_EXTENSION: Duration = Duration::from_secs(120);
const REMEMBER: Duration = Duration::from_secs(3600);

/// When each node last reported on a pod of any job.
#[derive(Default)]
pub struct Kubelets(Mutex<HashMap<String, Timestamp>>);

impl Kubelets {
    /// Records that a pod's node is alive, if only its kubelet can have made this change.
    pub fn record(&self, before: &Worker, after: &Worker, now: Timestamp) {
        let is_from_kubelet = before.process != after.process && !matches!(after.process, Process::Unclaimed(_));
        if let Some(node) = before.node.as_ref().filter(|_| is_from_kubelet) {
            self.0.lock().insert(node.clone(), now);
        }
    }

    /// Counts the wait of an unacknowledged pod from its node's last report.
    pub fn extend_wait(&self, worker: &mut Worker) {
        if let (Process::Unclaimed(since), Some(node)) = (&mut worker.process, &worker.node)
            && let Some(last) = self.0.lock().get(node)
        {
            *since = (*last).clamp(*since, MAX_EXTENSION.after(*since));
        }
    }

    pub fn forget_old(&self, now: Timestamp) {
        self.0.lock().retain(|_, last| REMEMBER.after(*last) > now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recovery::{Role, Slot};

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn pod(node: Option<&str>, process: Process) -> Worker {
        let slot = Slot { revision: "r".into(), attempt: 1, role: Role::Worker(0) };
        Worker { node: node.map(Into::into), process, ..Worker::new(slot, "uid".into()) }
    }

    #[test]
    fn only_a_report_of_its_own_kubelet_extends_a_pods_wait() {
        let (a, b, unclaimed) = (Some("a"), Some("b"), Process::Unclaimed(at(10)));
        let running = pod(a, Process::Running);
        let changes = [
            (pod(a, unclaimed.clone()), pod(a, Process::Waiting(None)), 20, 20),
            (pod(a, Process::Waiting(None)), running.clone(), 20, 20),
            (pod(a, Process::Waiting(None)), running.clone(), 5, 10),
            (pod(a, Process::Waiting(None)), running.clone(), 500, 130),
            (pod(b, unclaimed.clone()), pod(b, Process::Running), 20, 10),
            (pod(None, Process::Waiting(None)), pod(a, Process::Unclaimed(at(20))), 20, 10),
            (running.clone(), Worker { deleting: true, ..running }, 20, 10),
        ];
        for (before, after, now, since) in changes {
            let (kubelets, mut waiting) = (Kubelets::default(), pod(a, unclaimed.clone()));
            kubelets.record(&before, &after, at(now));
            kubelets.forget_old(at(30));
            kubelets.extend_wait(&mut waiting);
            assert_eq!(waiting.process, Process::Unclaimed(at(since)), "{before:?} to {after:?}");
        }
    }
}
