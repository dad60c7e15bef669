//! A running `streamjob ui`, and requests as its page makes them.

use std::{
    io::{BufRead, BufReader},
    net::SocketAddr,
    path::Path,
    process::{Child, Stdio},
};

use serde_json::Value;

use crate::support::{
    http::{Reply, Request},
    run::streamjob,
    wait,
};

pub struct Served {
    child: Child,
    pub address: SocketAddr,
    pub token: String,
}

impl Served {
    pub fn start(kubeconfig: &Path, arguments: &[&str]) -> Self {
        let mut command = streamjob();
        command.args(["ui", "--kubeconfig"]).arg(kubeconfig).args(arguments);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (address, token) =
            line.strip_prefix("http://").unwrap().strip_suffix('/').unwrap().split_once('/').unwrap();
        Self { child, address: address.parse().unwrap(), token: token.into() }
    }

    /// `path` is relative to the page.
    pub fn request(&self, method: &str, path: &str, body: &str) -> Request {
        let mut request = Request::new(method, &format!("/{}/{path}", self.token), body);
        request.headers.insert("host".into(), self.address.to_string());
        if method == "POST" {
            request.headers.insert("origin".into(), format!("http://{}", self.address));
            request.headers.insert("content-type".into(), "application/json".into());
        }
        request
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, "").send(self.address).unwrap()
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.request("POST", path, &body.to_string()).send(self.address).unwrap()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        ok(self.get(path))
    }

    #[track_caller]
    pub fn until(&self, path: &str, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        wait::until(what, wait::PATIENCE, || Some(self.get(path).json()).filter(&test))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[track_caller]
pub fn ok(reply: Reply) -> Value {
    assert_eq!(reply.status, 200, "{}", String::from_utf8_lossy(&reply.body));
    reply.json()
}

#[track_caller]
pub fn assert_error(reply: Reply, status: u16, kind: &str, words: &str) {
    let error = reply.json();
    assert_eq!((reply.status, error["kind"].as_str()), (status, Some(kind)), "{error}");
    assert!(error["message"].as_str().unwrap().contains(words), "{error}");
}

/// One field of each item of a list.
pub fn each(items: &Value, field: &str) -> Value {
    items.as_array().into_iter().flatten().map(|item| item[field].clone()).collect()
}
