//! A worker whose memory grows towards the pod's limit.

use super::*;
use crate::support::cluster::{Counter, Namespace};

#[test]
fn memory_near_the_limit_shows_in_a_condition_before_the_kill_and_a_higher_limit_clears_it() {
    let Some(ns) = Namespace::new("memory") else { return };
    let limit = |memory| worker_container(json!({"resources": {"limits": {"memory": memory}}}));
    let counter = Counter::new(&ns, "count");
    let mut spec = counter.spec(json!({"parallelism": 1, "podTemplate": limit("128Mi")}));
    // State spills, but rows in flight do not. Each 100 rows are 1 MB larger than the 100 before.
    let sql = "SELECT length(max(repeat('x', 100 * id) || id)) AS n, id FROM events GROUP BY id";
    spec["pipeline"]["steps"].as_array_mut().unwrap().push(json!({"name": "ballast", "sql": sql}));
    spec["pipeline"]["sinks"].as_array_mut().unwrap().push(json!({"name": "sizes", "from": "ballast", "stdout": {}}));
    let job = ns.job("count", spec);
    counter.assert_exact();
    let pressure = |status: &Status| status.condition("MemoryPressure").cloned();
    assert_eq!(pressure(&job.status()), None);

    while pressure(&job.status()).is_none() {
        assert_eq!(causes(&job.status()), []);
        counter.assert_carries_on();
    }
    assert_says(&job.until_event("has used up to"), &["worker 0", "of its limit of 128Mi", "state.memory"]);
    assert_eq!(pressure(&assert_unharmed(&job)).unwrap().status, "True");

    job.patch(json!({"podTemplate": limit("1Gi")}));
    job.until("the pressure to end", |status| pressure(status).is_some_and(|it| it.status == "False"));
    counter.assert_carries_on();
    assert_unharmed(&job);
}
