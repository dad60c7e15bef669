//! Each way of logging in, and of trusting a broker.

use std::{
    collections::BTreeMap,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};
use streamjob::{api::Timestamp, pipeline::connector::Positions};
use url::Url;

use super::{exactly_once, open, spec, with_secret};
use crate::{
    connectors::harness::{Harness, assert_has, finish, ids, ids_of},
    support::{
        kafka::{Api, Brokers, Fault, Kafka, KafkaProxy, Listener, PASSWORD},
        output, program, repository,
        run::{Project, condition},
        wait,
    },
};

fn through(listener: Listener, mut more: Value) -> Value {
    (more["brokers"], more["secretName"]) = (json!(brokers().address(listener).to_string()), json!("keys"));
    more
}

fn brokers() -> &'static Brokers {
    Brokers::shared("127.0.0.1").unwrap()
}

/// Writes exactly once, which takes every kind of client, and reads the rows back.
#[track_caller]
fn assert_works(harness: &Harness, more: &Value) {
    let (kafka, harness) = (Kafka::start(1).unwrap(), &Harness { host: Arc::default(), ..harness.clone() });
    for (checkpoint, harness) in [(0, harness.clone()), (1, harness.next_attempt())] {
        harness
            .sink(exactly_once(&kafka, more.clone()), "id INT")
            .commit(2 + checkpoint, ids(checkpoint..checkpoint + 1));
    }
    assert_eq!(ids_of(&open(harness, &kafka, more.clone(), &Positions::new()).until_rows(2).rows), [0, 1]);
}

/// Holds with `text` until `repair` has changed the Secret.
#[track_caller]
fn assert_holds(harness: &Harness, more: &Value, text: &str, repair: &[(&str, &str)]) {
    let kafka = Kafka::start(1).unwrap();
    let mut input = open(harness, &kafka, more.clone(), &Positions::new());
    harness.until_hold(text);
    repair.iter().for_each(|(name, text)| harness.project.write(&format!("secret/{name}"), text));
    input.until(|seen| seen.announced).unwrap();
}

/// Answers every request, with the test's `answer` to its headers and body. Returns its URL.
fn serve(answer: impl Fn(HeaderMap, String) -> (StatusCode, Value) + Clone + Send + Sync + 'static) -> String {
    let handler = move |headers, body| {
        let (status, value) = answer(headers, body);
        async move { (status, Json(value)) }
    };
    finish(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/token", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        url
    })
}

/// A job that writes one row to `sink`, and ends.
fn one_row(mut sink: Value) -> Project {
    sink["name"] = json!("out");
    let source = json!({"name": "in", "schema": "id INT", "file": {"path": "in.csv"}});
    let project = Project::new(&json!({"pipeline": {"sources": [source], "sinks": [sink]}}).to_string());
    project.write("in.csv", "id\n1\n");
    project
}

#[test]
fn plain_and_scram_log_in_over_tls_and_a_corrected_password_is_picked_up() {
    let Some(brokers) = Brokers::shared("127.0.0.1") else { return };
    let harness = with_secret(&[("username", "app\n"), ("password", "wrong"), ("ca.crt", &brokers.ca.certificate)]);
    let plain = through(Listener::SaslTls, json!({}));
    assert_holds(&harness, &plain, "Invalid username or password", &[("password", PASSWORD)]);
    assert_works(&harness, &plain);
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        assert_works(&harness, &through(Listener::SaslTls, json!({"properties": {"sasl.mechanism": mechanism}})));
    }
}

#[test]
fn the_broker_and_the_client_verify_each_others_certificates() {
    let Some(Brokers { ca, .. }) = Brokers::shared("127.0.0.1") else { return };
    let (client, more) = (ca.issue("app", "extendedKeyUsage=clientAuth"), through(Listener::MutualTls, json!({})));
    let identity = [("tls.crt", &*client.certificate), ("tls.key", &*client.key)];
    let harness =
        with_secret(&[identity[0], identity[1], ("ca.crt", &ca.issue("other", "keyUsage=keyCertSign").certificate)]);
    assert_holds(&harness, &more, "certificate verify failed", &[("ca.crt", &ca.certificate)]);
    let harness = with_secret(&[("ca.crt", &ca.certificate)]);
    assert_holds(&harness, &more, "certificate", &identity);
    assert_works(&harness, &more);
}

#[test]
fn without_a_ca_in_the_secret_the_systems_roots_are_trusted() {
    let Some(kafka) = Kafka::start(1) else { return };
    let project = one_row(spec(&kafka, through(Listener::SaslTls, json!({}))));
    project.write("secret/username", "app");
    project.write("secret/password", PASSWORD);
    project.write("ssl/certs/ca-certificates.crt", &brokers().ca.certificate);
    let secret = ["--secret", "keys=secret"];
    let is_refused = |status: &Value| condition(status, "Ready").to_string().contains("certificate verify failed");
    project.start(&secret).until("the refusal", is_refused);

    let roots = project.path("ssl/certs/ca-certificates.crt");
    project.start_with(&secret, &[("SSL_CERT_FILE", roots.to_str().unwrap())]).finish(0);
    std::fs::remove_dir_all(project.path(".streamjob")).unwrap();
    // In a mount namespace of its own, where the system's roots are the test's.
    let script = r#"mount --bind ssl /etc/ssl && exec timeout 90 "$0" run job.yaml --secret keys=secret"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_streamjob")]);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("STREAMJOB_SILENCE", "30s");
    output(command.current_dir(project.dir()));
    assert_eq!(ids_of(&kafka.rows()), [1, 1]);
}

#[test]
fn oauth_gets_a_token_with_the_client_credentials_and_renews_it_while_the_sink_is_idle() {
    let Some(kafka) = Kafka::start(1) else { return };
    let forms = Arc::new(Mutex::new(Vec::new()));
    let seen = forms.clone();
    let url = serve(move |headers, form| {
        if headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode("my+app:s%3A%2B%C3%A9")) {
            return (StatusCode::UNAUTHORIZED, json!({"error": "invalid_client", "error_description": "hunter2"}));
        }
        seen.lock().unwrap().push(form);
        let claims = json!({"sub": "app", "exp": Timestamp::now().as_second() + 7});
        let [header, claims] = [json!({"alg": "none"}), claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()));
        (StatusCode::OK, json!({"access_token": format!("{header}.{claims}."), "expires_in": "6"}))
    });
    let oauth = json!({"tokenUrl": url, "scope": "read write", "audience": "kafka", "extensions": {"pool": "p-1"}});
    let harness =
        with_secret(&[("clientId", "my app"), ("clientSecret", "hunter2"), ("ca.crt", &brokers().ca.certificate)]);
    let mut more = through(Listener::SaslTls, json!({"oauth": oauth}));
    assert_holds(&harness, &more, "401 Unauthorized, invalid_client\"", &[("clientSecret", "s:+é\r\n")]);
    assert_works(&harness, &more);
    assert_eq!(forms.lock().unwrap()[0], "grant_type=client_credentials&scope=read+write&audience=kafka");

    let proxy = KafkaProxy::start(brokers().address(Listener::Sasl));
    (more["brokers"], more["properties"]) = (json!(proxy.address()), json!({"security.protocol": "SASL_PLAINTEXT"}));
    more["oauth"]["scope"] = json!("idle");
    proxy.inject(Api::SaslAuthenticate, "", Fault::LoseReply);
    let mut sink = harness.sink(spec(&kafka, more), "id INT");
    assert_has(String::from_utf8_lossy(&proxy.until_injected("the login")), "\x01pool=p-1\x01");
    let issued = || forms.lock().unwrap().iter().filter(|form| form.contains("idle")).count();
    let before = issued();
    wait::until("the first token to expire", wait::PATIENCE, || (issued() >= before + 2).then_some(()));
    sink.write(ids(0..1));
    assert_eq!(ids_of(&kafka.rows()), [0]);
}

#[test]
fn the_msk_token_is_the_one_that_the_signer_of_aws_makes_of_the_pods_identity() {
    let Some((kafka, python)) = Kafka::start(1).zip(program("msk-signer-python", "use tests/run")) else { return };
    let keys = [
        ("AWS_ACCESS_KEY_ID", "ASIATESTTESTTESTTEST"),
        ("AWS_SECRET_ACCESS_KEY", "not/a+real=secret"),
        ("AWS_SESSION_TOKEN", "a+b/c==~*_-."),
    ];
    // As the agent of EKS Pod Identity answers.
    let agent = serve(move |headers, _| {
        assert_eq!(headers["authorization"], "the-pods-token");
        let [id, secret, token] = keys.map(|(_, value)| value);
        let expires = "2100-01-01T00:00:00Z";
        (StatusCode::OK, json!({"AccessKeyId": id, "SecretAccessKey": secret, "Token": token, "Expiration": expires}))
    });
    let proxy = KafkaProxy::start(brokers().address(Listener::Sasl));
    let properties = json!({"security.protocol": "SASL_PLAINTEXT"});
    let more = json!({"brokers": proxy.address(), "mskIam": {"region": "eu-west-1"}, "properties": properties});
    let project = one_row(spec(&kafka, more));
    let lacks_identity = |status: &Value| condition(status, "Ready").to_string().contains("no AWS identity");
    project.start(&[]).until("the refusal", lacks_identity);

    project.write("token", "the-pods-token");
    let file = project.path("token");
    let of_pod = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file.to_str().unwrap()),
    ];
    for (environment, keys) in [(&of_pod[..], &keys[..]), (&keys[..2], &keys[..2])] {
        // Kafka's own validator refuses such a token, so it is taken from the proxy.
        proxy.inject(Api::SaslAuthenticate, "", Fault::LoseReply);
        let run = project.start_with(&[], environment);
        let login = String::from_utf8_lossy(&proxy.until_injected("the login")).into_owned();
        let token = login.split_once("auth=Bearer ").unwrap().1.split('\x01').next().unwrap();
        assert!(!run.stderr().contains(token));
        let parts = |token: &str| {
            let url = Url::parse(&String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap()).unwrap();
            let query = url.query_pairs().into_owned().filter(|(name, _)| name != "User-Agent");
            (url[..url::Position::AfterPath].to_owned(), query.collect::<BTreeMap<_, _>>())
        };
        let ours = parts(token);
        let mut signer = Command::new(&python);
        signer.arg(repository("tests/kafka/msk_token.py")).args(["eu-west-1", &ours.1["X-Amz-Date"]]);
        signer.env_clear().envs(keys.iter().copied()).env("AWS_EC2_METADATA_DISABLED", "true");
        assert_eq!(ours, parts(output(signer.env("HOME", project.dir())).trim()));
        run.kill_worker(0);
    }
}

#[test]
fn a_login_that_is_set_up_wrongly_is_told_the_fix() {
    let Some(kafka) = Kafka::start(1) else { return };
    let login = [("username", "app"), ("password", PASSWORD)];
    let plain = |mechanism| json!({"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": mechanism});
    let cases: [(_, &[_], _, _); 7] = [
        (Listener::Sasl, &[("clientId", "app"), ("clientSecret", "hunter2")], json!({}), "Set oauth.tokenUrl"),
        (Listener::Sasl, &[], json!({"security.protocol": "SASL_PLAINTEXT"}), "Put username and password"),
        (Listener::Sasl, &login[1..], plain("SCRAM-SHA-512"), "Put username and password"),
        (Listener::Sasl, &login, plain("SCRAM-SHA512"), "SCRAM-SHA-256 or SCRAM-SHA-512"),
        (Listener::Sasl, &login, json!({}), "security.protocol: SASL_PLAINTEXT"),
        (Listener::SaslTls, &login, json!({}), "add its ca.crt"),
        (Listener::SaslTls, &[], json!({}), "ask for TLS or a login"),
    ];
    let waiting = cases.map(|(listener, files, properties, advice)| {
        let (harness, mut more) = (with_secret(files), through(listener, json!({"properties": properties})));
        more["secretName"] = json!((!files.is_empty()).then_some("keys"));
        (open(&harness, &kafka, more, &Positions::new()), harness, advice)
    });
    waiting.iter().for_each(|(_, harness, advice)| harness.until_hold(advice));
}
