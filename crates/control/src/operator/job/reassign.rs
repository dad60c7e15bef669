//! Brings the labels and the supervisors of pods that restart in place in line with the job's status.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{Reconciler, act::REQUESTS_AT_ONCE};
use crate::{
    operator::{
        error::{Error, tolerate},
        observe::ObservedPod,
        pod::{ATTEMPT_LABEL, REVISION_LABEL},
        resource::Name,
    },
    recovery::{PodOrder, Slot},
};

impl Reconciler {
    /// A pod that does not answer holds up no other action, so failures are only logged. The next step finds the same
    /// orders.
    pub(super) async fn reassign(&self, orders: Vec<PodOrder>, pods: &HashMap<String, ObservedPod>) {
        let work = stream::iter(orders).for_each_concurrent(REQUESTS_AT_ONCE, async |order| {
            let sent = match order {
                PodOrder::Label { uid, slot } => self.label(&uid, slot, pods).await,
                PodOrder::Assign { uid, assignment } => {
                    self.client.order(&uid, "assign", &assignment).await.map_err(Error::from)
                }
                PodOrder::Exit { uid, attempt } => {
                    self.client.order(&uid, &format!("exit?attempt={attempt}"), &()).await.map_err(Error::from)
                }
            };
            if let Err(error) = sent {
                let Name { namespace, name } = &self.name;
                tracing::warn!(namespace, job = name, %error, "cannot reassign a pod");
            }
        });
        work.await;
    }

    async fn label(&self, uid: &str, slot: Slot, pods: &HashMap<String, ObservedPod>) -> Result<(), Error> {
        let Some(observed) = pods.get(uid) else { return Ok(()) };
        let labels = json!({ATTEMPT_LABEL: slot.attempt.to_string(), REVISION_LABEL: slot.revision});
        // A UID cannot change, so the patch is refused for another pod of this name.
        let patch = Patch::Merge(json!({"metadata": {"uid": uid, "labels": labels}}));
        Ok(tolerate(self.pods.patch_metadata(&observed.name, &PatchParams::default(), &patch).await, &[404, 409])?)
    }
}
