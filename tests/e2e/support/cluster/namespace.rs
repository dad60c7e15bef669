//! A test's own namespace, and its own prefix in the shared bucket.

use std::sync::{PoisonError, RwLock};

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams};
use serde_json::{Value, json};

use super::{CLIENT, Job, RUNTIME, merged, nodes, s3_address, try_kubectl};
use crate::support::{
    bucket::{ACCESS_KEY, Bucket, SECRET_KEY},
    skip,
};

static TURN: RwLock<()> = RwLock::new(());

/// Enforces Pod Security `restricted`, and holds the Secret `s3`. The operator's default storage is
/// the shared bucket. If the test fails, its jobs, pods, events and logs are printed.
pub struct Namespace {
    pub name: String,
    pub bucket: Bucket,
    _turn: Box<dyn Held>,
}

trait Held: Sync {}
impl<T: Sync> Held for T {}

impl Namespace {
    /// `None`, after a skip, without a cluster.
    pub fn new(name: &str) -> Option<Self> {
        Self::create(name, Box::new(TURN.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// For a test that signals containers or connects to pods.
    pub fn with_nodes(name: &str) -> Option<Self> {
        nodes::are_ours().then(|| Self::new(name))?
    }

    /// For a test that disturbs nodes or the operator. It must leave them as it found them.
    pub fn alone(name: &str) -> Option<Self> {
        nodes::are_ours().then(|| Self::create(name, Box::new(TURN.write().unwrap_or_else(PoisonError::into_inner))))?
    }

    fn create(name: &str, turn: Box<dyn Held>) -> Option<Self> {
        if std::env::var_os(super::KUBECONFIG).is_none() {
            skip("a cluster test", "run it through tests/run");
            return None;
        }
        let name = format!("{name}-{:05x}", fastrand::u32(..1 << 20));
        let bucket = Bucket::open(&format!("http://{}", s3_address()), None);
        let namespace = Self { name, bucket, _turn: turn };
        let labels = json!({"streamjob.dev/test": "true", "pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": namespace.name, "labels": labels});
        namespace.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        namespace.s3_secret("s3", json!({}));
        Some(namespace)
    }

    /// Lifts Pod Security, for a hostPath volume.
    pub fn privileged(self) -> Self {
        self.kubectl(&["label", "namespace", &self.name, "pod-security.kubernetes.io/enforce-"]);
        self
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        super::kubectl(&[&["--namespace", &self.name], args].concat())
    }

    pub fn try_kubectl(&self, args: &[&str]) -> Result<String, String> {
        try_kubectl(&[&["--namespace", &self.name], args].concat(), "")
    }

    /// Applies a manifest, given as YAML text or as a JSON value.
    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        self.try_apply(manifest).unwrap();
    }

    pub fn try_apply(&self, manifest: impl ToString) -> Result<String, String> {
        try_kubectl(&["--namespace", &self.name, "apply", "--filename", "-"], &manifest.to_string())
    }

    pub fn secret(&self, name: &str, keys: Value) {
        self.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys}));
    }

    /// A Secret with the test servers' keys, after `changes`.
    pub fn s3_secret(&self, name: &str, changes: Value) {
        self.secret(
            name,
            merged(json!({"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}), changes),
        );
    }

    /// Applies a StreamJob.
    #[track_caller]
    pub fn job(&self, name: &str, spec: Value) -> Job<'_> {
        self.try_job(name, spec).unwrap()
    }

    pub fn try_job(&self, name: &str, spec: Value) -> Result<Job<'_>, String> {
        let kind = json!({"apiVersion": "streamjob.dev/v1alpha1", "kind": "StreamJob"});
        self.try_apply(merged(kind, json!({"metadata": {"name": name}, "spec": spec})))?;
        Ok(self.existing_job(name))
    }

    pub fn existing_job(&self, name: &str) -> Job<'_> {
        Job { namespace: self, name: name.to_owned() }
    }

    pub fn pods(&self, selector: &str) -> Vec<Pod> {
        let pods = Api::<Pod>::namespaced(CLIENT.clone(), &self.name);
        RUNTIME.block_on(pods.list(&ListParams::default().labels(selector))).unwrap().items
    }

    /// The key in the shared bucket of a path of this test's.
    pub fn key(&self, path: &str) -> String {
        format!("data/{}/{path}", self.name)
    }

    /// The `file` of a source or a sink at [`Self::key`].
    pub fn file(&self, path: &str) -> Value {
        let endpoint = format!("http://{}", s3_address());
        json!({"path": self.bucket.url(&self.key(path)), "endpoint": endpoint, "secretName": "s3"})
    }

    /// A `storage` like the operator's default, but reached at `endpoint`.
    pub fn storage(&self, endpoint: &str) -> Value {
        json!({"url": self.bucket.url("default"), "endpoint": endpoint, "secretName": "s3"})
    }

    fn print_evidence(&self) {
        let show = |args: &[&str]| println!("--- {args:?}\n{}", self.try_kubectl(args).unwrap_or_else(|error| error));
        show(&[
            "get",
            "streamjobs,savepoints",
            "-o",
            r#"jsonpath={range .items[*]}{.metadata.name} {.status}{"\n"}{end}"#,
        ]);
        show(&["get", "pods", "-o", "wide"]);
        show(&["events", "--types", "Warning"]);
        show(&["logs", "-l", "streamjob.dev/job", "--all-containers", "--prefix", "--tail", "15", "--ignore-errors"]);
        let log = super::operator::log();
        let lines: Vec<_> = log.lines().filter(|line| line.contains(&self.name)).collect();
        println!("--- the operator\n{}", lines[lines.len().saturating_sub(40)..].join("\n"));
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_evidence();
        }
        // Jobs first: the namespace controller takes a while, and their workers would run on.
        let _ = self.try_kubectl(&["delete", "streamjobs", "--all", "--wait=false"]);
        let _ = self.try_kubectl(&["delete", "namespace", &self.name, "--wait=false"]);
    }
}
