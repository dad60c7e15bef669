//! The chart's life cycle, around a running job.

use std::{fs, path::Path, process::Command};

use kube::ResourceExt;

use crate::{
    cluster::*,
    support::{
        cluster::{
            Counter, Namespace, STREAMJOB_IMAGE, command, nodes,
            operator::{self, NAME, NAMESPACE},
        },
        output, repository,
        wait::{self, PATIENCE},
    },
};

pub fn helm(args: &[&str]) -> String {
    output(command("helm").args(args).args(["--namespace", NAMESPACE]))
}

/// Puts the release back as it was, when dropped.
pub struct Release {
    folder: tempfile::TempDir,
}

impl Release {
    pub fn current() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("values.yaml"), helm(&["get", "values", NAME, "--output", "yaml"])).unwrap();
        Self { folder }
    }

    pub fn install(&self, chart: &Path, changes: Value) {
        let [values, more] = ["values.yaml", "changes.json"].map(|name| self.folder.path().join(name));
        fs::write(&more, changes.to_string()).unwrap();
        let [chart, values, more] = [chart, &values, &more].map(|path| path.to_str().unwrap());
        helm(&["upgrade", "--install", NAME, chart, "--values", values, "--values", more, "--wait"]);
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        self.install(&repository("charts/streamjob"), json!({}));
    }
}

#[test]
fn an_upgrade_updates_the_crds_and_neither_it_nor_an_uninstall_touches_a_job() {
    let Some(ns) = Namespace::alone("helm") else { return };
    let release = Release::current();
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({})));
    counter.assert_exact();
    let workers = || job.pods("streamjob.dev/role=worker").iter().map(ResourceExt::uid).collect::<Vec<_>>();
    let before = workers();

    let next = release.folder.path().join("chart");
    output(Command::new("cp").arg("-RL").args([&repository("charts/streamjob"), &next]));
    let crds = fs::read_to_string(next.join("files/crds.yaml")).unwrap();
    fs::write(next.join("files/crds.yaml"), crds.replace("The number of workers", "The upgraded description")).unwrap();
    nodes::tag(STREAMJOB_IMAGE, "localhost/streamjob:next");
    release.install(&next, json!({"image": {"tag": "next"}}));
    assert!(
        ns.kubectl(&["get", "crd", "streamjobs.streamjob.dev", "--output", "json"])
            .contains("The upgraded description")
    );
    let is_new = || (operator::leader().spec?.containers[0].image.as_deref()?.ends_with(":next")).then_some(());
    wait::until("the new operator to lead", PATIENCE, is_new);
    let seen = job.status().last_checkpoint;
    job.until("the new operator to report a checkpoint", |status| status.last_checkpoint != seen);

    helm(&["uninstall", NAME, "--wait"]);
    counter.assert_carries_on();
    assert_eq!((workers(), assert_unharmed(&job).attempt), (before, 1));

    // Installed again with the fewest rights, it still recovers the job.
    let strategy = json!({"restartStrategy": fixed_delay(7, "1s")});
    let changes = json!({"watchNamespaces": [ns.name], "networkPolicy": {"enabled": true}, "defaults": strategy});
    release.install(&repository("charts/streamjob"), changes);
    job.until("the operator's default", |status| json!(status.restart_strategy)["source"] == "OperatorDefault");
    assert_eq!(job.until_running_after(job.kill(1)).restarts, 1);
    assert_says(&job.until_event("restart 1 of 7"), &["worker 1 was killed"]);
    counter.assert_carries_on();
    let account = format!("system:serviceaccount:{NAMESPACE}:{NAME}");
    assert!(can(&ns, &account, "create pods"));
    assert!(!can(&ns, &account, "create pods --namespace default"));
}

#[test]
fn the_operator_reads_no_secret_and_the_built_in_roles_cover_jobs() {
    let Some(ns) = Namespace::alone("rights") else { return };
    let account = format!("system:serviceaccount:{NAMESPACE}:{NAME}");
    for action in
        ["get secrets", "list secrets", "update streamjobs", "patch streamjobs", "create pods --subresource exec"]
    {
        assert!(!can(&ns, &account, action), "the operator can {action}");
    }
    for role in ["view", "edit"] {
        ns.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]);
        wait::until("the binding to hold", PATIENCE, || can(&ns, role, "list streamjobs").then_some(()));
    }
    assert!(can(&ns, "edit", "create savepoints") && can(&ns, "edit", "patch streamjobs --subresource scale"));
    assert!(!can(&ns, "view", "create streamjobs") && !can(&ns, "edit", "update streamjobs --subresource status"));
}

fn can(ns: &Namespace, user: &str, action: &str) -> bool {
    ns.try_kubectl(&[vec!["auth", "can-i", "--as", user], action.split(' ').collect()].concat()).is_ok()
}
