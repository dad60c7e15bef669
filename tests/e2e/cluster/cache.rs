//! The volume in which a pipeline's worker caches state.

use super::*;
use crate::support::cluster::{Counter, Namespace};

#[test]
fn a_pipelines_pod_has_a_cache_volume_of_the_size_that_the_spec_gives() {
    let Some(ns) = Namespace::new("cache") else { return };
    let counter = Counter::new(&ns, "count");
    let mut spec = counter.spec(json!({"parallelism": 1}));
    spec["pipeline"]["state"] = json!({"disk": "64Mi"});
    let job = ns.job("count", spec);
    counter.assert_exact();

    let pod = json!(job.pod(assert_unharmed(&job).attempt, 0).spec);
    let named = |list: &Value, name| list.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone();
    assert_eq!(named(&pod["volumes"], "streamjob-cache")["emptyDir"], json!({"sizeLimit": "64Mi"}));
    let worker = named(&pod["containers"], "worker");
    let folder = named(&worker["env"], "STREAMJOB_CACHE_DIR")["value"].clone();
    assert_eq!(named(&worker["volumeMounts"], "streamjob-cache")["mountPath"], folder);
}
