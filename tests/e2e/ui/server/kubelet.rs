//! A kubelet that serves logs and nothing else, for the API server to pass on.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::json;

use super::api::{Api, at};

pub const NODE: &str = "node1";

/// By pod, each line with its time.
type Logs = HashMap<String, Vec<(String, String)>>;

pub struct Kubelet(Arc<Mutex<Logs>>);

impl Kubelet {
    pub fn start(api: &Api) -> Self {
        let chain = vec![CertificateDer::from_pem_file(api.server.path("public.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(api.server.path("private.key")).unwrap();
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = Arc::new(config.with_single_cert(chain, key).unwrap());
        let (listener, logs) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Logs>>::default());
        let port = listener.local_addr().unwrap().port();
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        });
        let node = api.create("/api/v1/nodes", &json!({"metadata": {"name": NODE}, "status": status}));
        assert_eq!(node["status"]["daemonEndpoints"], status["daemonEndpoints"]);
        let kubelet = Self(logs.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (config, logs) = (config.clone(), logs.clone());
                std::thread::spawn(move || {
                    let mut stream = StreamOwned::new(ServerConnection::new(config).unwrap(), socket);
                    let head = BufReader::new(&mut stream).lines().map_while(Result::ok);
                    let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
                    let body = read(&logs.lock().unwrap(), head.first()?.split(' ').nth(1)?);
                    let head =
                        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
                    stream.write_all((head + &body).as_bytes()).and_then(|()| stream.flush()).ok()
                });
            }
        });
        kubelet
    }

    /// All of `lines` have the same time.
    pub fn log(&self, pod: &str, seconds: i64, lines: impl IntoIterator<Item = String>) {
        self.0.lock().unwrap().entry(pod.into()).or_default().extend(lines.into_iter().map(|line| (at(seconds), line)));
    }
}

/// `target` is `/containerLogs/NAMESPACE/POD/CONTAINER?QUERY`.
fn read(logs: &Logs, target: &str) -> String {
    let (path, query) = target.split_once('?').unwrap();
    let query: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let Some(lines) = logs.get(path.split('/').nth(3).unwrap()) else {
        return "unable to retrieve container logs".into();
    };
    let skipped = query.get("tailLines").map_or(0, |tail| lines.len().saturating_sub(tail.parse().unwrap()));
    let lines = lines[skipped..].iter().filter(|(time, _)| Some(time) >= query.get("sinceTime"));
    lines.map(|(time, text)| format!("{time} {text}\n")).collect()
}
