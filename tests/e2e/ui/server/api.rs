//! An API server with the CRDs and no operator, so that the test writes each status.

use std::{fs, net::SocketAddr, path::PathBuf};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{api_server::ApiServer, wait};

pub struct Api {
    pub server: ApiServer,
    client: Client,
    runtime: Runtime,
}

pub fn jobs(namespace: &str) -> String {
    format!("/apis/streamjob.dev/v1alpha1/namespaces/{namespace}/streamjobs")
}

/// This many seconds after noon.
pub fn at(seconds: i64) -> String {
    streamjob::api::Timestamp::constant(1_767_268_800 + seconds, 0).to_string()
}

pub fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": at(0)})
}

pub fn running() -> Value {
    let ready = condition("Ready", "True", "Running", "attempt 1 is running");
    json!({"phase": "Running", "attempt": 1, "workers": 1, "observedGeneration": 1, "conditions": [ready]})
}

pub fn program() -> Value {
    json!({"program": {"image": "counter"}})
}

impl Api {
    pub fn start() -> Option<Self> {
        let (server, runtime) = (ApiServer::start("1.34")?, Runtime::new().unwrap());
        let client = runtime.block_on(async {
            let file = Kubeconfig::read_from(server.path("admin")).unwrap();
            Client::try_from(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap())
                .unwrap()
        });
        let api = Self { server, client, runtime };
        for crd in streamjob::api::crds() {
            api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
        }
        api.server.kubectl(&["wait", "--for", "condition=Established", "crd", "--all"], "").unwrap();
        Some(api)
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = axum::http::Request::builder().method(method).uri(path).header("content-type", kind);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.runtime.block_on(self.client.request(request.body(body).unwrap())).unwrap()
    }

    #[track_caller]
    pub fn create(&self, path: &str, object: &Value) -> Value {
        self.send("POST", path, object)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, &Value::Null)
    }

    pub fn namespace(&self, name: &str) {
        self.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
    }

    /// Returns its UID.
    #[track_caller]
    pub fn job(&self, namespace: &str, name: &str, spec: Value, status: Value) -> Value {
        let job = json!({"apiVersion": "streamjob.dev/v1alpha1", "kind": "StreamJob", "metadata": {"name": name}, "spec": spec});
        let mut job = self.create(&jobs(namespace), &job);
        self.set_status(namespace, name, status);
        job["metadata"]["uid"].take()
    }

    #[track_caller]
    pub fn set_status(&self, namespace: &str, name: &str, status: Value) {
        self.send("PATCH", &format!("{}/{name}/status", jobs(namespace)), &json!({"status": status}));
    }

    /// The kubeconfig of someone who may do only this, and only in `namespace`, which is the context's.
    pub fn user(&self, namespace: &str, name: &str, verbs: &[&str], resources: &[&str]) -> PathBuf {
        let (rbac, metadata) =
            (format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}"), json!({"name": name}));
        let rule = json!({"apiGroups": ["", "streamjob.dev"], "verbs": verbs, "resources": resources});
        self.create(&format!("{rbac}/roles"), &json!({"metadata": metadata, "rules": [rule]}));
        let (role, subject) = (json!({"kind": "Role", "name": name}), json!({"kind": "ServiceAccount", "name": name}));
        self.create(
            &format!("{rbac}/rolebindings"),
            &json!({"metadata": metadata, "roleRef": role, "subjects": [subject]}),
        );
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        self.create(&accounts, &json!({"metadata": metadata}));
        let token = self.create(&format!("{accounts}/{name}/token"), &json!({"spec": {}}));
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{namespace}:{name}"),
            "resourceAttributes": {"namespace": namespace, "verb": verbs[0], "resource": resources[0]},
        }});
        let is_allowed =
            || self.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"] == true;
        wait::until("the role to apply", wait::PATIENCE, || is_allowed().then_some(()));
        self.kubeconfig(name, |config| {
            config["users"][0]["user"]["token"] = token["status"]["token"].clone();
            config["contexts"][0]["context"]["namespace"] = namespace.into();
        })
    }

    /// The administrator's, but for what `change` does.
    pub fn kubeconfig(&self, name: &str, change: impl FnOnce(&mut Value)) -> PathBuf {
        let mut config = self.admin();
        change(&mut config);
        fs::write(self.server.path(name), config.to_string()).unwrap();
        self.server.path(name)
    }

    pub fn address(&self) -> SocketAddr {
        self.admin()["clusters"][0]["cluster"]["server"].as_str().unwrap()["https://".len()..].parse().unwrap()
    }

    fn admin(&self) -> Value {
        fs::read_to_string(self.server.path("admin")).unwrap().parse().unwrap()
    }
}
