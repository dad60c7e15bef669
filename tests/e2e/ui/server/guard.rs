//! Who gets past the guard. The cluster is a closed port, so a request that would reach it is `unreachable`.

use serde_json::json;
use tempfile::NamedTempFile;

use super::served::{Served, assert_error, ok};
use crate::support::{
    http::{Reply, Request},
    port::Port,
    run::streamjob,
};

const ACTIONS: &str = "api/jobs/shop/orders/actions";
const SUSPEND: &str = r#"{"action":"suspend"}"#;

fn start() -> (Served, NamedTempFile, Port) {
    let (file, closed) = (NamedTempFile::new().unwrap(), Port::reserve("127.0.0.1:0"));
    let config = json!({
        "clusters": [{"name": "closed", "cluster": {"server": format!("http://{}", closed.address)}}],
        "contexts": [{"name": "prod", "context": {"cluster": "closed"}}],
        "current-context": "prod",
    });
    std::fs::write(&file, config.to_string()).unwrap();
    (Served::start(file.path(), &[]), file, closed)
}

/// An empty value removes the header.
fn send_with(served: &Served, mut request: Request, headers: &[(&str, &str)]) -> Reply {
    request.headers.extend(headers.iter().map(|&(name, value)| (name.into(), value.into())));
    request.headers.retain(|_, value| !value.is_empty());
    request.send(served.address).unwrap()
}

#[test]
fn every_route_needs_the_token_of_this_run() {
    let ((served, _file, _closed), (other, ..)) = (start(), start());
    assert_eq!(served.json("api/session"), json!({"mode": "cluster", "name": "prod"}));
    let token = &served.token;
    for wrong in [&other.token, &token[..31], &format!("{token}0"), "", &format!("x/{token}")] {
        for (method, path) in [("GET", ""), ("GET", "app.js"), ("GET", "api/jobs"), ("POST", ACTIONS)] {
            let request = Request { target: format!("/{wrong}/{path}"), ..served.request(method, path, "") };
            let reply = send_with(&served, request, &[]);
            assert!(!String::from_utf8_lossy(&reply.body).contains(token));
            assert_error(reply, 404, "notFound", "token");
        }
    }
    let reply = send_with(&served, Request { target: format!("/{token}"), ..served.request("GET", "", "") }, &[]);
    assert_eq!((reply.status, &reply.headers["location"]), (307, &format!("/{token}/")));
}

#[test]
fn only_a_loopback_host_and_its_own_origin_are_answered() {
    let (served, _file, _closed) = start();
    let get = |headers: &[(&str, &str)]| send_with(&served, served.request("GET", "api/session", ""), headers);
    for host in ["127.0.0.1", "localhost:8080", "LOCALHOST", "[::1]:9000", "[::1]"] {
        ok(get(&[("host", host), ("origin", &format!("http://{host}"))]));
    }
    for host in ["", "a.example", "localhost.a.example", "127.0.0.1.a.example:80", "localhost:80@a.example"] {
        assert_error(get(&[("host", host)]), 403, "forbidden", "answers only as");
    }
    let post = |headers: &[(&str, &str)]| send_with(&served, served.request("POST", ACTIONS, SUSPEND), headers);
    for origin in ["null", "http://a.example", "http://127.0.0.1:1", &format!("https://{}", served.address)] {
        assert_error(get(&[("origin", origin)]), 403, "forbidden", "must come from the page");
        assert_error(post(&[("origin", origin)]), 403, "forbidden", "must come from the page");
    }
    assert_error(post(&[("origin", "")]), 403, "forbidden", "must come from the page");
    assert_error(post(&[]), 502, "unreachable", "Connection refused");
}

#[test]
fn every_answer_forbids_foreign_content_frames_and_caches() {
    let (served, _file, _closed) = start();
    let refused = send_with(&served, served.request("GET", "", ""), &[("host", "a.example")]);
    let replies = ["", "app.js", "app.css", "api/session", "api/jobs", "nothing"].map(|path| served.get(path));
    assert_eq!(replies.each_ref().map(|reply| reply.status), [200, 200, 200, 200, 502, 404]);
    for Reply { headers, .. } in replies.iter().chain([&refused]) {
        let policy = &headers["content-security-policy"];
        assert!(policy.starts_with("default-src 'none'; script-src 'self';"), "{policy}");
        assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"), "{policy}");
        let values = ["referrer-policy", "x-content-type-options", "cache-control"].map(|name| &headers[name]);
        assert_eq!(values, ["no-referrer", "nosniff", "no-store"]);
    }
}

#[test]
fn a_path_that_holds_no_names_never_reaches_the_cluster() {
    let (served, _file, _closed) = start();
    for job in ["shop/..", "shop/a%2F..%2Fb", "%2E%2E/orders", "shop/a%3Fwatch=1", "shop/a,b", "Shop/orders"] {
        assert_error(served.get(&format!("api/jobs/{job}/logs")), 400, "other", "is not a name");
    }
    assert_error(served.get(&format!("api/jobs/shop/{}", "a".repeat(254))), 400, "other", "at most 253");
}

#[test]
fn the_port_can_be_chosen_and_a_taken_one_is_named() {
    let (_, file, _closed) = start();
    let reserved = Port::reserve("127.0.0.1:0");
    let port = reserved.address.port().to_string();
    let served = Served::start(file.path(), &["--port", &port]);
    assert_eq!(served.address, reserved.address);
    let second = streamjob().args(["ui", "--port", &port, "--kubeconfig"]).arg(file.path()).output().unwrap();
    let error = String::from_utf8_lossy(&second.stderr);
    assert!(
        second.status.code() == Some(1) && error.contains(&format!("cannot listen on 127.0.0.1:{port}")),
        "{error}"
    );
}
