//! Programs in pods, beside the sidecar, under real kubelets.

use kube::ResourceExt;
use serde_json::{Value, json};
use streamjob::api::{Phase, Reason};

use super::{
    examples::assert_one_invoice_each,
    rescale::{DIARY, diaries},
    shell,
};
use crate::support::{
    cluster::{BUSYBOX_IMAGE, Job, Namespace, PYTHON_IMAGE, merged, nodes, try_kubectl},
    repository,
    wait::{PATIENCE, until},
};

fn spec(workers: u32, script: &str, changes: Value) -> Value {
    let program = json!({"image": BUSYBOX_IMAGE, "command": shell(script)});
    merged(json!({"parallelism": workers, "checkpointing": {"interval": "500ms"}, "program": program}), changes)
}

/// What the programs of one attempt have printed so far.
fn output(job: &Job, attempt: u32) -> String {
    let selector = format!("streamjob.dev/job={},streamjob.dev/role=worker,streamjob.dev/attempt={attempt}", job.name);
    job.namespace.try_kubectl(&["logs", "-l", &selector, "-c", "worker", "--tail", "-1"]).unwrap_or_default()
}

/// Waits for an attempt after `attempt` to have committed its six files, and returns it and them.
fn next_diaries(job: &Job, attempt: u32) -> (u32, Vec<String>) {
    let attempt = job.until_running_after(attempt).attempt;
    (attempt, until("all six files", PATIENCE, || diaries(&output(job, attempt), attempt.into())))
}

#[test]
fn files_follow_their_numbers_through_kills_and_rescaling_as_any_user_on_a_read_only_root() {
    let Some(namespace) = Namespace::with_nodes("rescale-program") else { return };
    let context = json!({"runAsUser": 4242, "runAsGroup": 4243, "readOnlyRootFilesystem": true});
    let template = json!({"spec": {"containers": [{"name": "worker", "securityContext": context}]}});
    let job = namespace.job("diary", spec(2, DIARY, json!({"podTemplate": template})));
    let (mut attempt, mut history, mut killed) = (0, Vec::new(), Vec::new());
    for workers in [2, 3, 1] {
        job.patch(json!({"parallelism": workers}));
        for kill in [true, false] {
            let files;
            (attempt, files) = next_diaries(&job, attempt);
            history.push(attempt.to_string());
            for file in files {
                // The peers of a killed program get SIGTERM, with or without a checkpoint to follow.
                let words: Vec<_> = file.split(' ').filter(|word| !killed.contains(&word.to_string())).collect();
                assert_eq!(words, history);
            }
            if kill {
                job.kill(workers - 1);
            }
            if kill { &mut killed } else { &mut history }.push(format!("bye{attempt}"));
        }
    }
    assert_eq!(job.status().restarts, 3);
}

#[test]
fn an_evicted_program_and_its_peer_both_get_their_last_writes_checkpointed() {
    let Some(namespace) = Namespace::new("evict-program") else { return };
    let job = namespace.job("diary", spec(2, DIARY, json!({})));
    next_diaries(&job, 0);
    let pod = job.pod(1, 1).name_any();
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", namespace.name);
    try_kubectl(&["create", "--raw", &path, "--filename", "-"], &eviction.to_string()).unwrap();
    assert_eq!(next_diaries(&job, 1).1, ["1 bye1 2"; 6]);
    assert_eq!(job.status().failures.iter().map(|failure| failure.reason).collect::<Vec<_>>(), [Reason::Disrupted]);
}

#[test]
fn a_program_that_loses_its_sidecar_is_stopped_and_the_sidecar_does_not_run_again() {
    let Some(namespace) = Namespace::with_nodes("orphan") else { return };
    let script = r#"cat /proc/*/environ /proc/*/root/var/run/streamjob/secrets/s3/* 2>/dev/null | grep -c -e STREAMJOB_""TOKEN -e minioadmin; idle"#;
    let job = namespace.job("orphan", spec(1, script, json!({"restartStrategy": {"type": "None"}})));
    job.until("the warning", |status| status.condition("CheckpointHealthy").is_some_and(|it| it.reason == "NoState"));
    let leaks = until("its count", PATIENCE, || Some(output(&job, 1)).filter(|output| !output.is_empty()));
    assert_eq!(leaks, "0\n", "the program can read the sidecar's secrets");
    nodes::signal(&job.pod(1, 0), "streamjob", "SIGKILL");
    assert_eq!(job.until_phase(Phase::Failed).failures[0].reason, Reason::Crashed);
    let is_over =
        |pod: &k8s_openapi::api::core::v1::Pod| pod.status.as_ref().unwrap().phase.as_deref() == Some("Failed");
    until("the pod to end", PATIENCE, || job.pods("streamjob.dev/attempt=1").iter().all(is_over).then_some(()));
    let claims = namespace.bucket.list(&format!("{}/log", job.checkpoint_prefix()));
    let newest = namespace.bucket.get(claims.last().unwrap()).unwrap();
    assert!(String::from_utf8(newest).unwrap().contains("\"claim\":1,"));
}

#[test]
fn a_crash_gives_its_exit_code_and_checkpoints_go_on_after_one_program_is_done() {
    let Some(namespace) = Namespace::new("early") else { return };
    let script = r#"
        [ "$STREAMJOB_WORKER" = 1 ] || { save 0 early; exit 0; }
        if [ "$STREAMJOB_ATTEMPT" = 1 ]; then echo "last words"; exit 3; fi
        for n in 1 2 3 4 5 6 7 8 9 10; do save 1 $n; safe 1; done
        save 1 "the very end""#;
    let status = namespace.job("early", spec(2, script, json!({}))).until_phase(Phase::Completed);
    let [failure] = &status.failures[..] else { panic!("{:?}", status.failures) };
    assert_eq!((failure.reason, failure.worker, failure.exit_code), (Reason::Crashed, Some(1), Some(3)));
    assert!(failure.message.contains("last words"), "{}", failure.message);
    assert_eq!(status.last_checkpoint.unwrap().bytes, "early\nthe very end\n".len() as u64);
}

#[test]
fn nothing_is_checkpointed_until_the_program_can_start() {
    let Some(namespace) = Namespace::new("unstartable") else { return };
    let env = json!([{"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "later", "key": "word"}}}]);
    let changes = json!({"checkpointing": {"interval": "10ms"}, "program": {"env": env}});
    let job = namespace.job("late", spec(1, r#"save 0 "$WORD""#, changes));
    job.until_reason(&["CreateContainerConfigError"]);
    assert_eq!(namespace.bucket.list(&format!("{}/log", job.checkpoint_prefix())).len(), 1);
    namespace.secret("later", json!({"word": "hello"}));
    let status = job.until_phase(Phase::Completed);
    assert_eq!((status.last_checkpoint.unwrap().bytes, status.failures), (6, vec![]));
}

/// Applies an example, with an image that the test cluster has.
fn example<'a>(namespace: &'a Namespace, name: &str, image: &str) -> Job<'a> {
    let manifest = std::fs::read_to_string(repository(&format!("examples/{name}/job.yaml"))).unwrap();
    let own_image = manifest.lines().find_map(|line| line.trim().strip_prefix("image: ")).unwrap();
    namespace.apply(manifest.replace(own_image, image));
    namespace.existing_job(name)
}

#[test]
fn the_examples_run_to_their_end() {
    let Some(namespace) = Namespace::new("examples") else { return };
    let folder = repository("examples/invoices");
    namespace.kubectl(&["create", "configmap", "invoices", "--from-file", folder.to_str().unwrap()]);
    let jobs = [example(&namespace, "counter", BUSYBOX_IMAGE), example(&namespace, "invoices", PYTHON_IMAGE)];
    for job in &jobs {
        assert_eq!(job.until_phase(Phase::Completed).failures, []);
    }
    assert_eq!(output(&jobs[0], 1), "attempt 1 starts at 0\ncounted to 50\n");
    assert_one_invoice_each(&output(&jobs[1], 1));
}
