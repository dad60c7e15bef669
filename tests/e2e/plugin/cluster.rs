//! Every verb, through kubectl itself.

use std::{
    fs::{self, File},
    process::{Child, Command},
};

use serde_json::{Value, json};
use streamjob::api::Phase;

use super::{Installed, Printed, assert_has};
use crate::support::{
    bucket::{ACCESS_KEY, SECRET_KEY},
    cluster::{self, BUSYBOX_IMAGE, Namespace},
    run::streamjob,
    wait::{self, PATIENCE},
};

/// Tells which attempt last wrote its state, and writes its own number there.
const STATEFUL: &str = r#"trap exit TERM; cd $STREAMJOB_STATE_DIR
    found=$(cat $STREAMJOB_WORKER 2>/dev/null); echo $STREAMJOB_ATTEMPT > .$STREAMJOB_WORKER; mv .$STREAMJOB_WORKER $STREAMJOB_WORKER
    echo "found ${found:-nothing}"; sleep 1000 & wait"#;
const CRASHER: &str = r"printf 'first line\n'; seq 200; printf 'caf\351 \033[2J\302\233last line\n'; exit 3";

struct Plugin<'a> {
    installed: Installed,
    namespace: &'a Namespace,
}

impl Plugin<'_> {
    fn kubectl(&self) -> Command {
        let mut command = cluster::command("kubectl");
        command.env("PATH", self.installed.search_path());
        command
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.kubectl();
        command.args(["streamjob", "-n", &self.namespace.name]).args(line.split(' '));
        command
    }

    #[track_caller]
    fn run(&self, code: i32, line: &str) -> Printed {
        Printed::with_code(code, self.command(line).output().unwrap())
    }

    fn start(&self, line: &str) -> Background {
        let path = self.installed.0.path().join(line);
        Background(self.command(line).stdout(File::create(&path).unwrap()).spawn().unwrap(), path)
    }
}

/// A command that goes on, and the file that it prints to.
struct Background(Child, std::path::PathBuf);

impl Background {
    #[track_caller]
    fn until(&self, part: &str) -> String {
        wait::until(part, PATIENCE, || fs::read_to_string(&self.1).ok().filter(|text| text.contains(part)))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn program(script: &str) -> Value {
    json!({"image": BUSYBOX_IMAGE, "command": ["sh", "-c", script]})
}

#[test]
fn every_verb_does_its_work_through_kubectl() {
    let Some(namespace) = Namespace::new("plugin") else { return };
    let plugin = Plugin { installed: Installed::new(), namespace: &namespace };
    let checkpointing = json!({"interval": "1s", "retain": 100});
    let job = namespace
        .job("keeper", json!({"parallelism": 2, "checkpointing": checkpointing, "program": program(STATEFUL)}));
    let crasher = namespace.job("crasher", json!({"program": program(CRASHER)}));
    // Unlike the crasher, this job never reaches Running before it fails.
    let setup = cluster::busybox("setup", "exit 7");
    let unstartable = namespace
        .job("unstartable", json!({"program": program("true"), "podTemplate": {"spec": {"initContainers": [setup]}}}));
    let (watch, mut follow) = (plugin.start("status keeper --watch"), plugin.start("logs keeper -f"));

    crasher.until_phase(Phase::Failed);
    a_failed_job_tells_why(&plugin);
    unstartable.until_phase(Phase::Failed);
    assert_has(
        &plugin.run(1, "restart unstartable").err,
        &["unstartable did not restart", "container setup exited with code 7"],
    );
    refusals_name_the_way_out(&plugin);

    follow.until("[attempt 1 worker 0] found nothing");
    follow.until("[attempt 1 worker 1] found nothing");
    assert_has(
        &plugin.run(0, "logs keeper").out,
        &["worker 0] found nothing", "worker 1] found", "worker 0 streamjob]"],
    );
    assert!(!plugin.run(0, "logs keeper --worker 1").out.contains("worker 0]"));
    let saved = plugin.run(0, "savepoint keeper --name first -o json").json()["status"].take();
    let keys = [("AWS_ACCESS_KEY_ID", ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", SECRET_KEY)];
    let endpoint = format!("http://{}", cluster::s3_address());
    let inspect = ["inspect", saved["url"].as_str().unwrap(), "--endpoint", &endpoint, "-o", "json"];
    let found = Printed::with_code(0, streamjob().args(inspect).envs(keys).output().unwrap());
    assert_eq!(found.json()["resumesFrom"], saved["checkpoint"]["id"]);
    assert_has(&plugin.run(1, "savepoint keeper --name first").err, &["already exists", "--name"]);

    assert_has(&plugin.run(0, "restart keeper").out, &["keeper: attempt 2 is running on 2 workers, resumed from"]);
    follow.until("[attempt 2 worker 0] found 1");
    follow.until("[attempt 2 worker 1] found 1");
    assert_has(&plugin.run(0, "status keeper").out, &["Running, attempt 2", "Ready: ", "2 of 2 running", "no limit"]);

    assert_has(&plugin.run(0, "suspend keeper").out, &["keeper: suspended at checkpoint"]);
    assert!(wait::until("logs -f to end", PATIENCE, || follow.0.try_wait().unwrap()).success());
    assert_eq!(follow.until("found").matches("] found").count(), 4, "each line comes once");
    watch.until("Suspended, attempt 2");
    assert_has(&plugin.run(1, "restart keeper").err, &["is suspended", "kubectl streamjob resume keeper"]);
    let listed = plugin.run(0, "checkpoints keeper -o json").json();
    assert!(listed.as_array().unwrap().len() > 1, "{listed}");
    assert_eq!(listed.as_array().unwrap().last(), Some(&json!(job.status().last_checkpoint)));

    assert_has(&plugin.run(0, "restore keeper --empty").out, &["restores when it is resumed"]);
    assert_has(&plugin.run(0, "resume keeper").out, &["attempt 3 is running"]);
    let follow = plugin.start("logs keeper --follow");
    follow.until("[attempt 3 worker 0] found nothing");
    assert_has(&plugin.run(1, "restore keeper --checkpoint 9999").err, &["no checkpoint 9999", "--cancel"]);
    plugin.run(0, "restore keeper --cancel");
    assert_eq!(namespace.kubectl(&["get", "streamjob", "keeper", "-o", "jsonpath={.spec.restore}"]), "");
    let attempt = plugin.run(0, "restore keeper --savepoint first -o json").json()["status"]["attempt"].take();
    follow.until(&format!("[attempt {attempt} worker 0] found 1"));
}

fn a_failed_job_tells_why(plugin: &Plugin) {
    let last_line = "\\u001b[2J\\u009blast line";
    let parts = ["Failed, attempt 1", "Stalled (NoRestartStrategy)", "0 of 0 left", "Error (exit code 3)", last_line];
    assert_has(&plugin.run(0, "status crasher").out, &parts);
    let status = plugin.run(0, "status sj/crasher -o json").json();
    assert_eq!((&status["budget"]["left"], &status["workers"][0]["index"]), (&json!(0), &json!(0)));
    assert_has(&plugin.run(0, "logs crasher --failed").out, &["[attempt 1 worker 0] first line", last_line]);
    let line = plugin.run(0, "logs crasher --tail 1 -o json").json();
    assert_eq!(line["text"], "caf\u{fffd} \x1b[2J\u{9b}last line");
    plugin.namespace.kubectl(&["delete", "pods", "--selector", "streamjob.dev/job=crasher"]);
    let tail = plugin.run(0, "logs crasher --failed");
    assert_has(&tail.out, &["[attempt 1 worker 0] 200", last_line]);
    assert_has(&tail.err, &["only the end of its log was kept"]);
}

fn refusals_name_the_way_out(plugin: &Plugin) {
    let name = &plugin.namespace.name;
    assert_has(&plugin.run(1, "status nobody").err, &["there is no nobody", name, "kubectl get streamjobs"]);
    assert_has(&plugin.run(1, "restore keeper --savepoint none").err, &["kubectl get savepoints"]);
    assert_has(&plugin.run(1, "savepoint crasher").err, &["set spec.checkpointing"]);
    let completed =
        crate::support::output(plugin.kubectl().args(["__complete", "streamjob", "status", "-n", name, "ke"]));
    assert_eq!(completed, "keeper\n:4\n");

    // A service account of the test's own, which may read jobs and nothing else.
    for line in [
        "create serviceaccount guest",
        "create role guest --verb get --resource streamjobs",
        &format!("create rolebinding guest --role guest --serviceaccount {name}:guest"),
    ] {
        plugin.namespace.kubectl(&line.split(' ').collect::<Vec<_>>());
    }
    let mut config: Value =
        cluster::kubectl(&["config", "view", "--minify", "--flatten", "-o", "json"]).parse().unwrap();
    config["users"][0]["user"] = json!({"token": plugin.namespace.kubectl(&["create", "token", "guest"]).trim()});
    let file = plugin.installed.0.path().join("guest");
    fs::write(&file, config.to_string()).unwrap();
    let guest = format!("--kubeconfig {} --context {}", file.display(), config["current-context"].as_str().unwrap());
    assert_has(&plugin.run(0, &format!("status crasher {guest}")).out, &["Failed", "cannot list the pods"]);
    assert_has(&plugin.run(1, &format!("suspend keeper {guest}")).err, &["cannot patch", "Ask an administrator"]);
}
