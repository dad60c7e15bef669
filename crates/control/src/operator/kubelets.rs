//! Tells a busy kubelet from a dead one. Neither acknowledges a new pod, but a busy one goes on
//! reporting on others, and replacing the pod would only add to its work.

use std::collections::HashMap;

use parking_lot::Mutex;
use streamjob_api::{Duration, Timestamp};

use crate::recovery::{Process, Worker};

/// A kubelet may go on reporting while it no longer learns of new pods.
const LONGEST_EXCUSE: Duration = Duration::from_secs(120);
const REMEMBER: Duration = Duration::from_secs(3600);

/// When each node last reported on a pod of any job.
#[derive(Default)]
pub struct Kubelets(Mutex<HashMap<String, Timestamp>>);

impl Kubelets {
    /// Takes note of a change to a pod, if only its kubelet makes such a change.
    pub fn note(&self, before: &Worker, after: &Worker, now: Timestamp) {
        let is_news = before.process != after.process && !matches!(after.process, Process::Unclaimed(_));
        if let Some(node) = before.node.as_ref().filter(|_| is_news) {
            self.0.lock().insert(node.clone(), now);
        }
    }

    /// Counts the wait of an unacknowledged pod from its node's last report.
    pub fn excuse(&self, worker: &mut Worker) {
        if let (Process::Unclaimed(since), Some(node)) = (&mut worker.process, &worker.node)
            && let Some(last) = self.0.lock().get(node)
        {
            *since = (*last).clamp(*since, LONGEST_EXCUSE.after(*since));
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
    fn only_its_own_kubelet_buys_a_pod_more_time() {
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
            kubelets.note(&before, &after, at(now));
            kubelets.forget_old(at(30));
            kubelets.excuse(&mut waiting);
            assert_eq!(waiting.process, Process::Unclaimed(at(since)), "{before:?} to {after:?}");
        }
    }
}
