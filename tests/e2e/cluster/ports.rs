//! A worker's ports serve only holders of the job's token.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use streamjob::api::protocol::{CONTROL_PORT, Report};

use super::*;
use crate::support::{
    cluster::{Counter, Namespace},
    wait::PATIENCE,
};

/// What the other side sends until it hangs up.
fn exchange(ip: &str, port: u16, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect((ip, port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes).unwrap();
    let mut reply = Vec::new();
    if let Err(error) = stream.read_to_end(&mut reply) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&reply).into_owned()
}

#[test]
fn connections_without_the_token_or_with_garbage_are_refused_and_disturb_nothing() {
    let Some(ns) = Namespace::with_nodes("ports") else { return };
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({})));
    counter.assert_exact();
    let token =
        ns.kubectl(&["get", "secrets", "--field-selector", "metadata.name!=s3", "-o", "jsonpath={.items[0].data.*}"]);
    let token = String::from_utf8(BASE64_STANDARD.decode(token).unwrap()).unwrap();
    let garbage: Vec<u8> = (0..=255).cycle().take(1024).collect();

    for worker in 0..2 {
        let ip = job.pod(1, worker).status.unwrap().pod_ip.unwrap();
        let request = |line: &str, header: &str| {
            let body = r#"{"finished":false}"#;
            let head = format!("Content-Type: application/json\r\nContent-Length: {}\r\n{header}", body.len());
            exchange(&ip, CONTROL_PORT, format!("{line} HTTP/1.0\r\n{head}\r\n{body}").as_bytes())
        };
        for line in ["GET /report", "POST /start", "POST /stop"] {
            for header in ["", "Authorization: Bearer wrong\r\n"] {
                assert!(request(line, header).contains(" 401 "), "{line} with {header:?}");
            }
        }
        assert!(!exchange(&ip, CONTROL_PORT, &garbage).contains(" 200 "));
        let reply = request("GET /report", &format!("Authorization: Bearer {token}\r\n"));
        let report: Report = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
        assert_eq!(exchange(&ip, report.data_port, &garbage), "");
    }
    counter.assert_carries_on();
    assert_eq!(assert_unharmed(&job).attempt, 1);
}
