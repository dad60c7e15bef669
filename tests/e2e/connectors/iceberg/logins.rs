//! Logging in to the catalog, and the keys that it vends for the bucket.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::job::{Job, until_held};
use crate::support::{
    bucket::{ACCESS_KEY, SECRET_KEY},
    http::{Reply, Request},
    http_proxy::{HttpProxy, forward},
    minio::Minio,
    run::Run,
};

/// Some catalogs repeat what they refuse.
fn refusal(request: &Request) -> Option<Reply> {
    let message = format!("{} is not valid", request.header("authorization"));
    let error = json!({"message": message, "type": "NotAuthorizedException", "code": 401});
    Some(Reply::new(401, &json!({"error": error})))
}

/// Stops the job, which must have all rows in the table, and none of `secrets` in its log, status or checkpoints.
#[track_caller]
fn stop_and_search(job: &Job, mut run: Run, secrets: &[&str]) {
    assert_eq!((&run.stop()["restarts"], job.table.python_rows()), (&json!(0), job.ids()));
    let mut grep = std::process::Command::new("grep");
    grep.args(["-rlF", "--exclude-dir=secret"]).args(secrets.iter().flat_map(|secret| ["-e", secret]));
    let found = grep.arg(job.project.dir()).output().unwrap();
    assert_eq!((found.status.code(), String::from_utf8_lossy(&found.stdout)), (Some(1), "".into()));
}

#[test]
fn a_refused_token_holds_the_job_until_the_secret_has_the_right_one() {
    let Some(job) = Job::new("id INT") else { return };
    job.set_secret("token", "hidden-0");
    let mut run = job.start();
    for token in ["hidden-1", "hidden-2"] {
        job.catalog.answer(move |request, server| match request.header("authorization").strip_prefix("Bearer ") {
            Some(given) if given == token => forward(request, server),
            _ => refusal(request),
        });
        job.send_ids();
        let status = until_held(&mut run, &["401", "secretName"]);
        assert!(!status.to_string().contains("hidden-"));
        job.set_secret("token", &format!("{token}\n"));
        job.until_appended(&mut run, 0);
    }
    stop_and_search(&job, run, &["hidden-"]);
}

#[test]
fn oauth_tokens_are_replaced_when_they_expire_or_are_revoked() {
    const CLIENT_SECRET: &str = "hidden-s&c=r+t é";
    for (oauth, path, asked) in [
        (false, "/v1/oauth/tokens", vec![("scope", "catalog")]),
        (true, "/idp/token", vec![("scope", "read write"), ("audience", "lake")]),
    ] {
        let Some(job) = Job::new("id INT") else { return };
        if oauth {
            let url = job.catalog.endpoint() + path;
            job.edit_sink(json!({"oauth": {"tokenUrl": url, "scope": "read write", "audience": "lake"}}));
        }
        job.set_secret("clientId", "app");
        job.set_secret("clientSecret", CLIENT_SECRET);
        let client = [("grant_type", "client_credentials"), ("client_id", "app"), ("client_secret", CLIENT_SECRET)];
        let form =
            BTreeMap::from_iter(client.into_iter().chain(asked).map(|(name, value)| (name.into(), value.into())));
        // Tokens of the catalog's own expire. The others last until the test revokes them.
        let lifetime = if oauth { 3600 } else { 2 };
        let expiries = Arc::new(Mutex::new(Vec::new()));
        let issued = expiries.clone();
        job.catalog.answer(move |request, server| {
            let mut expiries = issued.lock().unwrap();
            if request.target == path && BTreeMap::from_iter(url::form_urlencoded::parse(&request.body)) == form {
                let token = format!("hidden-{}", expiries.len());
                expiries.push(Instant::now() + Duration::from_secs(lifetime));
                return Some(Reply::new(
                    200,
                    &json!({"access_token": token, "token_type": "bearer", "expires_in": lifetime}),
                ));
            }
            let number = request.header("authorization").strip_prefix("Bearer hidden-");
            let is_valid = number.is_some_and(|number| Instant::now() < expiries[number.parse::<usize>().unwrap()]);
            if is_valid { forward(request, server) } else { refusal(request) }
        });

        job.send_ids();
        let mut run = job.start();
        job.until_appended(&mut run, 0);
        let first = expiries.lock().unwrap().len();
        job.send_ids();
        job.until_appended(&mut run, 0);
        if oauth {
            assert_eq!(expiries.lock().unwrap().len(), first, "a token serves more than one commit");
            expiries.lock().unwrap().fill(Instant::now());
        }
        let last = *expiries.lock().unwrap().last().unwrap();
        run.until("the tokens to expire", |_| Instant::now() > last);
        job.send_ids();
        job.until_appended(&mut run, 0);
        stop_and_search(&job, run, &["hidden-"]);
    }
}

#[test]
fn every_request_has_the_signature_that_botocore_gives_it() {
    let Some(mut job) = Job::new("id INT") else { return };
    // Such names are escaped in the path, and then once more for the signature.
    job.table.name = job.table.name.replace(".t", ".inner.café:1");
    let warehouse = "arn:aws:s3tables:eu-west-1:111122223333:bucket/lake";
    let sigv4 = json!({"region": "eu-west-1", "service": "s3tables"});
    job.edit_sink(json!({"table": job.table.name, "warehouse": warehouse, "sigv4": sigv4}));
    job.set_secret("AWS_SECRET_ACCESS_KEY", "hidden-key");
    job.set_secret("AWS_SESSION_TOKEN", "hidden-session");
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    job.catalog.answer(move |request, server| {
        seen.lock().unwrap().push(request.clone());
        forward(request, server)
    });
    job.send_ids();
    let mut run = job.start();
    job.until_appended(&mut run, 0);
    stop_and_search(&job, run, &["hidden-"]);

    let requests = requests.lock().unwrap();
    let (path, query) = requests[0].target.split_once('?').unwrap();
    let query = Vec::from_iter(url::form_urlencoded::parse(query.as_bytes()));
    assert_eq!((path, query), ("/v1/config", vec![("warehouse".into(), warehouse.into())]));
    for request in requests.iter() {
        assert_eq!(request.header("x-amz-security-token"), "hidden-session");
        let (Request { method, target, headers, .. }, body) = (request, request.text());
        let request = json!({"method": method, "target": target, "headers": headers, "body": body});
        let check = format!("result = aws.is_signed({request}, '{ACCESS_KEY}', 'hidden-key', 'eu-west-1', 's3tables')");
        assert_eq!(job.table.python(&check), true, "{request}");
    }
}

/// Has the catalog add `additions` to each table that it returns to a client that asks for keys.
fn vend(job: &Job, additions: Value) {
    job.catalog.answer(move |request, server| {
        let reply = forward(request, server)?;
        let mut table = reply.json();
        if table["metadata"].is_object() && request.header("x-iceberg-access-delegation").contains("vended-credentials")
        {
            table.as_object_mut().unwrap().extend(additions.as_object().unwrap().clone());
            return Some(Reply::new(reply.status, &table));
        }
        Some(reply)
    });
}

#[test]
fn files_are_written_with_the_newest_keys_that_the_catalog_vends() {
    let Some((mut job, minio)) = Job::new("id INT").zip(Minio::start()) else { return };
    job.table.keep_in(minio.address(), &minio.url("tables"));
    job.set_secret("AWS_SECRET_ACCESS_KEY", "hidden-and-wrong");
    let bucket = HttpProxy::start(minio.address());
    job.edit_sink(json!({"endpoint": bucket.endpoint()}));
    let ask = format!("result = aws.temporary_keys('{}', '{ACCESS_KEY}', '{SECRET_KEY}')", minio.endpoint());
    let [first, second] = [(); 2].map(|()| job.table.python(&ask));
    let wrong = json!({"s3.access-key-id": "wrong", "s3.secret-access-key": "hidden-and-wrong"});
    // The longest prefix that fits the table counts.
    let by_prefix = json!([
        {"prefix": "s3://", "config": wrong},
        {"prefix": minio.url("tables"), "config": second},
        {"prefix": minio.url("tables-of-somebody-else"), "config": wrong},
    ]);
    let steps =
        [(&first, json!({"config": first})), (&second, json!({"config": wrong, "storage-credentials": by_prefix}))];

    vend(&job, steps[0].1.clone());
    let mut run = job.start();
    for (keys, additions) in steps {
        vend(&job, additions);
        let credential = format!("Credential={}/", keys["s3.access-key-id"].as_str().unwrap());
        bucket.answer(move |request, server| match request.header("authorization").contains(&credential) {
            true => forward(request, server),
            false => Some(Reply::new(403, &Value::Null)),
        });
        job.send_ids();
        job.until_appended(&mut run, 0);
    }
    let secrets = [&first, &second]
        .map(|keys| ["s3.secret-access-key", "s3.session-token"].map(|name| keys[name].as_str().unwrap()));
    stop_and_search(&job, run, &[secrets.as_flattened(), &["hidden-"]].concat());
}

#[test]
fn without_vended_credentials_the_secrets_keys_go_to_the_endpoint_that_the_catalog_names() {
    let Some((mut job, minio)) = Job::new("id INT").zip(Minio::start()) else { return };
    job.table.keep_in(minio.address(), &minio.url("tables"));
    job.edit_sink(json!({"vendedCredentials": false, "endpoint": null}));
    let config = json!({"s3.endpoint": minio.endpoint(), "s3.access-key-id": "wrong", "s3.secret-access-key": "wrong"});
    job.catalog.answer(move |request, server| {
        let reply = forward(request, server).filter(|_| request.header("x-iceberg-access-delegation").is_empty())?;
        let mut body = reply.json();
        if body["metadata"].is_object() {
            body["config"] = config.clone();
        }
        Some(Reply::new(reply.status, &body))
    });
    job.set_secret("AWS_SECRET_ACCESS_KEY", "hidden-and-wrong");
    job.send_ids();
    let mut run = job.start();
    until_held(&mut run, &["SignatureDoesNotMatch"]);
    job.set_secret("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
    job.until_appended(&mut run, 0);
    stop_and_search(&job, run, &["hidden-"]);
}
