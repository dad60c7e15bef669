//! Brings the labels and the supervisors of pods that restart in place in line with the job's status.
//!
//! Failures are only logged, since the next step finds the same orders.

use std::collections::HashMap;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio::time::timeout;

use super::{Reconciler, STEP_WAIT};
use crate::{
    operator::{
        error::tolerate,
        observe::ObservedPod,
        pod::{ATTEMPT_LABEL, REVISION_LABEL},
        resource::Name,
    },
    recovery::{PodOrder, Slot},
};

impl Reconciler {
    pub(super) async fn reassign(&mut self, orders: Vec<PodOrder>, pods: &HashMap<String, ObservedPod>) {
        let (mut labels, mut requests) = (Vec::new(), Vec::new());
        for order in orders {
            match order {
                PodOrder::Label { uid, slot } => {
                    labels.extend(
                        pods.get(&uid).map(|observed| label(self.pods.clone(), observed.name.clone(), uid, slot)),
                    );
                }
                PodOrder::Assign { uid, assignment } => requests.push((uid, "assign".to_owned(), json!(assignment))),
                PodOrder::Exit { uid, attempt } => requests.push((uid, format!("exit?attempt={attempt}"), json!({}))),
            }
        }
        // No restart depends on a label, so none waits for one, however slow a webhook is.
        if !labels.is_empty() && self.labelling.as_ref().is_none_or(|task| task.is_finished()) {
            let context = self.context.clone();
            self.labelling = Some(tokio::spawn(async move {
                // Each patch also sets the pod's kubelet to work.
                context.rate_limiter.until_no_queue().await;
                timeout(STEP_WAIT, join_all(labels)).await.ok();
            }));
        }
        let sent = join_all(requests.iter().map(|(uid, route, body)| self.client.order(uid, route, body))).await;
        for error in sent.into_iter().filter_map(Result::err) {
            let Name { namespace, name } = &self.name;
            tracing::warn!(namespace, job = name, %error, "cannot reach a supervisor");
        }
    }
}

async fn label(pods: Api<Pod>, name: String, uid: String, slot: Slot) {
    let labels = json!({ATTEMPT_LABEL: slot.attempt.to_string(), REVISION_LABEL: slot.revision});
    // A UID cannot change, so the patch is refused for another pod of this name.
    let patch = Patch::Merge(json!({"metadata": {"uid": uid, "labels": labels}}));
    if let Err(error) = tolerate(pods.patch_metadata(&name, &PatchParams::default(), &patch).await, &[404, 409]) {
        tracing::warn!(pod = name, %error, "cannot label a pod");
    }
}
