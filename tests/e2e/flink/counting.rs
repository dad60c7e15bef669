//! The job in `tests/flink/Counting.java`, with a folder that the test and all pods share.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};
use streamjob::api::Status;
use tempfile::TempDir;

use crate::support::{
    cluster::{Job, Namespace, busybox, merged, try_kubectl},
    wait,
};

/// Two JVMs take their time to start on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(150);
const IMAGE: &str = "localhost/flink:test";
pub const ENDLESS: &str = "1000000000";

pub struct Counting {
    pub namespace: Namespace,
    folder: TempDir,
}

/// What the task that counts key 0 last wrote. The job throws if a count is ever wrong.
#[derive(Debug)]
pub struct Count {
    pub now: u64,
    pub began_with: u64,
    pub parallelism: u32,
}

impl Counting {
    /// The folder is a PersistentVolume, so that the namespace stays `restricted`.
    pub fn new(name: &str) -> Option<Self> {
        let namespace = Namespace::alone(name)?;
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let (name, size) = (&namespace.name, json!({"storage": "1Gi"}));
        let common = json!({"accessModes": ["ReadWriteMany"], "storageClassName": ""});
        // Each names the other, or binding would wait for the controller's next pass.
        let owner = json!({"namespace": name, "name": name});
        let volume = json!({"capacity": size, "hostPath": {"path": folder.path()}, "claimRef": owner});
        let claim = json!({"resources": {"requests": size}, "volumeName": name});
        for (kind, spec) in [("PersistentVolume", volume), ("PersistentVolumeClaim", claim)] {
            let spec = merged(common.clone(), spec);
            namespace.apply(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}));
        }
        Some(Self { namespace, folder })
    }

    pub fn apply(&self, changes: Value) -> Job<'_> {
        self.namespace.job("counting", merged(self.spec(), changes))
    }

    pub fn spec(&self) -> Value {
        let mounts = json!([{"name": "data", "mountPath": "/data"}]);
        json!({
            "flink": {
                "image": IMAGE,
                "jar": "/opt/flink/opt/counting.jar",
                "entryClass": "Counting",
                "args": ["/data", ENDLESS],
                "slots": 2,
                "jobManager": {"memory": "800m"},
                "taskManager": {"memory": "1Gi"},
            },
            "podTemplate": {"spec": {
                "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": self.namespace.name}}],
                "containers": [{"name": "worker", "volumeMounts": mounts}, {"name": "streamjob", "volumeMounts": mounts}],
            }},
        })
    }

    /// A change to the spec that replaces a folder of the image with `files`, which are read-only.
    pub fn with_folder(&self, folder: &str, files: Value) -> Value {
        let name = format!("files-{}", fastrand::u32(..));
        self.namespace
            .apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": files}));
        let mut pod = self.spec()["podTemplate"]["spec"].take();
        pod["volumes"].as_array_mut().unwrap().push(json!({"name": name, "configMap": {"name": name}}));
        pod["containers"][0]["volumeMounts"].as_array_mut().unwrap().push(json!({"name": name, "mountPath": folder}));
        json!({"podTemplate": {"spec": pod}})
    }

    /// A change to the spec that gives Flink `files` for its configuration, as if they were in the image.
    pub fn with_writable_conf(&self, files: Value) -> Value {
        let mut changes = self.with_folder("/files", files);
        let pod = &mut changes["podTemplate"]["spec"];
        pod["volumes"].as_array_mut().unwrap().push(json!({"name": "conf", "emptyDir": {}}));
        let mounts = &mut pod["containers"][0]["volumeMounts"];
        mounts.as_array_mut().unwrap().push(json!({"name": "conf", "mountPath": "/opt/flink/conf"}));
        let copy = busybox("copy", "cp -L /files/* /opt/flink/conf && chmod a+w /opt/flink/conf/*");
        pod["initContainers"] = json!([merged(copy, json!({"volumeMounts": mounts}))]);
        changes
    }

    /// Serves the image's jar from a pod, and returns its URL.
    pub fn serve_jar(&self) -> String {
        let server = merged(busybox("jars", "exec httpd -f -p 8080 -h /opt/flink/opt"), json!({"image": IMAGE}));
        let user = json!({"runAsNonRoot": true, "runAsUser": 9999, "seccompProfile": {"type": "RuntimeDefault"}});
        let spec = json!({"containers": [server], "securityContext": user, "terminationGracePeriodSeconds": 0});
        let metadata = json!({"name": "jars", "labels": {"app": "jars"}});
        self.namespace.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
        wait::until("the jar to be served", PATIENCE, || {
            let url = url(&self.namespace.pods("app=jars").pop()?, "8080/counting.jar")?;
            fetch(&url).map(|_| url)
        })
    }

    /// The job's arguments for a FileSink that reaches the bucket under `scheme`.
    pub fn with_sink(&self, scheme: &str) -> Value {
        json!(["/data", ENDLESS, self.namespace.bucket.url(&self.namespace.key("out")).replacen("s3", scheme, 1)])
    }

    /// Waits for that sink to publish what has been counted by now, and shows that each number is there once.
    #[track_caller]
    pub fn assert_published_once(&self) {
        let (counted, bucket) = (self.until_count("counting", |_| true).now * 4, &self.namespace.bucket);
        let numbers = wait::until("the sink to catch up", PATIENCE, || {
            let files = bucket.list(&self.namespace.key("out")).into_iter().filter(|key| key.contains("/part-"));
            let text = String::from_utf8(files.flat_map(|key| bucket.get(&key).unwrap()).collect()).unwrap();
            let mut numbers: Vec<u64> = text.lines().map(|line| line.parse().unwrap()).collect();
            numbers.sort();
            (numbers.last() >= Some(&counted)).then_some(numbers)
        });
        assert_eq!(numbers, Vec::from_iter(0..numbers.len() as u64));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The folders of the job's runs, oldest first.
    pub fn runs(&self) -> Vec<PathBuf> {
        let prefix = self.path(&format!("checkpoints/{}/counting", self.namespace.name));
        let mut runs: Vec<_> = fs::read_dir(prefix).unwrap().map(|run| run.unwrap().path()).collect();
        runs.sort();
        runs
    }

    /// Waits for the bucket to hold files of one run only. Hadoop's plugin leaves markers for its empty folders.
    #[track_caller]
    pub fn until_collected(&self, job: &Job) {
        wait::until("earlier runs to be collected", PATIENCE, || {
            let keys = self.namespace.bucket.list(&job.checkpoint_prefix());
            let files = keys.iter().filter(|key| key.ends_with("/run.json") || key.split('/').count() > 5);
            let runs: BTreeSet<_> = files.map(|key| key.split('/').nth(3)).collect();
            (runs.len() == 1).then_some(())
        });
    }

    /// Has Flink take a Savepoint, and returns its URL.
    #[track_caller]
    pub fn savepoint(&self) -> String {
        let kind = json!({"apiVersion": "streamjob.dev/v1alpha1", "kind": "Savepoint"});
        self.namespace.apply(merged(kind, json!({"metadata": {"name": "kept"}, "spec": {"job": "counting"}})));
        let url = wait::until("the savepoint", PATIENCE, || {
            let url = self.namespace.kubectl(&["get", "savepoint", "kept", "-o", "jsonpath={.status.url}"]);
            (!url.is_empty()).then_some(url)
        });
        assert!(!url.ends_with("savepoint-copy"), "Flink did not take {url}");
        url
    }

    #[track_caller]
    pub fn until_count(&self, what: &str, holds: impl Fn(&Count) -> bool) -> Count {
        wait::until(what, PATIENCE, || {
            let text = fs::read_to_string(self.path("count-0")).ok()?;
            let numbers: Vec<u64> = text.split(' ').map(|number| number.parse().unwrap()).collect();
            Some(Count { now: numbers[0], began_with: numbers[1], parallelism: numbers[2] as u32 }).filter(&holds)
        })
    }

    pub fn throw(&self) {
        fs::write(self.path("throw"), "").unwrap();
    }

    pub fn hang(&self) {
        fs::write(self.path("hang"), "").unwrap();
        wait::until("a task to hang", PATIENCE, || (!self.path("hang").exists()).then_some(()));
    }

    /// Does `disturb` once a checkpoint holds a new count, and shows that counting goes on from it.
    #[track_caller]
    pub fn carries_on(&self, job: &Job, disturb: impl FnOnce()) -> Count {
        let before = self.until_count("counting", |count| count.now > count.began_with + 1);
        // One checkpoint may have been under way, and status may lag by more.
        let asked = streamjob::api::Duration::from_secs(1).after(streamjob::api::Timestamp::now());
        until(job, "a checkpoint", |status| {
            status.last_checkpoint.is_some_and(|last| last.time > last.duration.after(asked))
        });
        disturb();
        let after = self.until_count("new tasks to count", |count| count.began_with != before.began_with);
        assert!(after.began_with >= before.now, "{before:?}, then {after:?}");
        after
    }

    pub fn delete_pod(&self, job: &Job, role: &str) {
        let pod = job.pods(&format!("streamjob.dev/role={role}")).pop().unwrap();
        self.namespace.kubectl(&["delete", "pod", &pod.name_any(), "--wait=false"]);
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        let _ = try_kubectl(&["delete", "persistentvolume", &self.namespace.name, "--wait=false"], "");
    }
}

/// The version of Flink in the image, as in `tests/flink/root`.
pub fn version() -> String {
    std::env::var("STREAMJOB_TEST_FLINK").unwrap_or("2.3.0".into())
}

/// The URL of a port and a path in a pod, once that has an address.
pub fn url(pod: &Pod, port_and_path: &str) -> Option<String> {
    Some(format!("http://{}:{port_and_path}", pod.status.as_ref()?.pod_ip.as_ref()?))
}

pub fn fetch(url: &str) -> Option<Vec<u8>> {
    let output = Command::new("curl").args(["--silent", "--fail", "--max-time", "10", url]).output().unwrap();
    output.status.success().then_some(output.stdout)
}

#[track_caller]
pub fn until(job: &Job, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
    wait::until(what, PATIENCE, || job.try_status().filter(&holds))
}
