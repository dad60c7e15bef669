//! Starts the workers of an attempt, and plays their driver.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use futures::future::{BoxFuture, join_all};
use serde_json::json;
use streamjob_api as api;
use streamjob_api::{
    Failure, Timestamp,
    protocol::{Ending, JobId, Peer, Report, Site, StartOrder},
};
use streamjob_checkpoint::Part;
use tokio::{runtime::Handle, sync::Notify, task::JoinHandle};

use crate::{
    server::lifecycle::{Control, Ports, bind, serve},
    state::{Identity, WorkerState},
    workload::{Barrier, Context, Halt, Launcher, Workload},
};

pub const TOKEN: &str = "the-token";
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Check,
    Start,
    Snapshot(Barrier),
    Publish(Barrier),
}

/// Runs in each call to the workload. A snapshot is finished if it answers true.
type Script = dyn Fn(Context, Call) -> BoxFuture<'static, Result<bool, Halt>> + Send + Sync;

#[derive(Clone)]
struct Scripted {
    script: Arc<Script>,
    returned: Arc<Mutex<Vec<(u32, Call)>>>,
}

impl Scripted {
    async fn call(&self, context: &Context, call: Call) -> Result<bool, Halt> {
        let answer = (self.script)(context.clone(), call).await?;
        self.returned.lock().unwrap().push((context.worker, call));
        Ok(answer)
    }
}

#[async_trait]
impl Launcher for Scripted {
    async fn start(&self, context: Context) -> Result<Box<dyn Workload>, Halt> {
        self.call(&context, Call::Start).await?;
        Ok(Box::new((self.clone(), context)))
    }

    async fn check(&self, context: Context) -> Result<(), Failure> {
        match self.call(&context, Call::Check).await {
            Err(Halt::Failed(failure)) => Err(failure),
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Workload for (Scripted, Context) {
    async fn snapshot(&mut self, barrier: Barrier) -> Result<Part, Halt> {
        Ok(Part { finished: self.0.call(&self.1, Call::Snapshot(barrier)).await?, ..Part::default() })
    }

    async fn publish(&mut self, barrier: Barrier) -> Result<(), Halt> {
        self.0.call(&self.1, Call::Publish(barrier)).await.map(drop)
    }

    fn drained(&self) -> Arc<Notify> {
        Arc::default()
    }
}

pub struct Harness {
    pub order: StartOrder,
    pub states: Vec<Arc<WorkerState>>,
    pub admin: SocketAddr,
    pub dir: Arc<tempfile::TempDir>,
    scripted: Scripted,
    workers: Vec<JoinHandle<Report>>,
}

impl Harness {
    /// Idle workers of attempt 1, with a log of their own.
    pub async fn new<F>(workers: u32, script: impl Fn(Context, Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool, Halt>> + Send + 'static,
    {
        let script = Arc::new(move |context, call| Box::pin(script(context, call)) as BoxFuture<_>);
        Self::attempt(1, workers, Scripted { script, returned: Arc::default() }, tempfile::tempdir().unwrap().into())
            .await
    }

    /// Idle workers of the next attempt on the same log.
    pub async fn next(&self, workers: u32) -> Self {
        let scripted = Scripted { returned: Arc::default(), ..self.scripted.clone() };
        Self::attempt(self.order.attempt + 1, workers, scripted, self.dir.clone()).await
    }

    async fn attempt(attempt: u32, count: u32, scripted: Scripted, dir: Arc<tempfile::TempDir>) -> Self {
        let any: SocketAddr = "127.0.0.1:0".parse().unwrap();
        let (mut peers, mut states, mut workers, mut admin) = (Vec::new(), Vec::new(), Vec::new(), None);
        for worker in 0..count {
            let (control, data) = (bind(any).await.unwrap(), bind(any).await.unwrap());
            peers.push(Peer { control: control.local_addr().unwrap(), data: data.local_addr().unwrap() });
            let ports = Ports { control: Control::Port(control), data, admin: bind(any).await.ok() };
            admin = admin.or(ports.admin.as_ref().unwrap().local_addr().ok());
            let state = Arc::new(WorkerState::new(Identity { worker, attempt, token: TOKEN.into() }));
            workers.push(tokio::spawn(serve(
                state.clone(),
                ports,
                Handle::current(),
                Some(Arc::new(scripted.clone())),
            )));
            states.push(state);
        }
        let spec = json!({
            "parallelism": count,
            "checkpointing": {"interval": "20ms", "storage": {"url": format!("file://{}", dir.path().display())}},
            "pipeline": {"sources": [], "sinks": []},
        });
        let order = json!({
            "job": JobId { namespace: "default".into(), name: "job".into(), uid: "uid".into() },
            "attempt": attempt,
            "spec": spec,
            "peers": peers,
            "notBefore": Timestamp::UNIX_EPOCH,
            "strategy": "None",
            "silence": api::Duration::from_secs(5),
            "site": Site::default(),
            "checkOnly": false,
        });
        Self { order: serde_json::from_value(order).unwrap(), states, admin: admin.unwrap(), dir, scripted, workers }
    }

    pub fn request(&self, method: reqwest::Method, worker: usize, path: &str) -> reqwest::RequestBuilder {
        client().request(method, format!("http://{}{path}", self.order.peers[worker].control))
    }

    pub async fn post(&self, worker: usize, path: &str, body: &impl serde::Serialize) -> u16 {
        let request = self.request(reqwest::Method::POST, worker, path).bearer_auth(TOKEN).json(body);
        request.send().await.unwrap().status().as_u16()
    }

    pub async fn start(&self) {
        for worker in 0..self.states.len() {
            assert_eq!(self.post(worker, "/start", &self.order).await, 200);
        }
    }

    pub async fn until(&self, worker: usize, reached: impl Fn(&Report) -> bool) -> Report {
        let mut reports = self.states[worker].report.subscribe();
        tokio::time::timeout(TIMEOUT, reports.wait_for(reached)).await.unwrap().unwrap().clone()
    }

    pub async fn checkpointed(&self) {
        self.until(0, |report| report.last_checkpoint.is_some()).await;
    }

    pub async fn endings(&mut self) -> Vec<Ending> {
        let reports = tokio::time::timeout(TIMEOUT, join_all(self.workers.drain(..))).await.unwrap();
        reports.into_iter().map(|report| report.unwrap().ending.unwrap()).collect()
    }

    /// The calls that have returned, in order.
    pub fn calls(&self) -> Vec<(u32, Call)> {
        self.scripted.returned.lock().unwrap().clone()
    }
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}
