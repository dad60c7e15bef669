//! Requests to a REST catalog about one table. Each is one try.

use std::time::Duration;

use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, StatusCode, redirect::Policy};
use serde_json::{Value, json};
use streamjob_api::IcebergSink;
use streamjob_worker::workload::Context;
use tokio::sync::OnceCell;

use super::{
    error::Error,
    login::Login,
    metadata::{Metadata, PartitionSpec, Schema},
    storage::Storage,
};
use crate::{
    http::{receive, root_cause},
    secret::Credentials,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 128 << 20;
const MAX_MESSAGE_CHARS: usize = 500;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A table as it was when it was loaded.
pub struct Loaded {
    pub metadata: Metadata,
    pub storage: Storage,
}

pub struct Catalog {
    pub spec: IcebergSink,
    pub context: Context,
    login: Login,
    /// It is made anew when the Secret has changed.
    http: Mutex<Option<(Credentials, reqwest::Client)>>,
    config: OnceCell<Config>,
}

/// The catalog's answer to `/v1/config`.
struct Config {
    /// The paths of the namespaces, and of the tables in the table's namespace.
    namespaces: String,
    tables: String,
    answer: Value,
}

struct Answer {
    status: StatusCode,
    json: Value,
}

impl Answer {
    /// `asked` says what for, in words.
    fn success(self, asked: &str) -> Result<Value, Error> {
        let Self { status, json } = self;
        let words = json["error"]["message"].as_str().or(json["message"].as_str()).unwrap_or_default();
        let words: String = words.lines().next().unwrap_or_default().chars().take(MAX_MESSAGE_CHARS).collect();
        Err(match status.as_u16() {
            200..300 => return Ok(json),
            409 => Error::Conflict(words),
            // Not its words, in which some servers repeat the credentials.
            401 | 403 | 419 => Error::Outage(format!(
                "asked {asked}, the catalog answers {status}. Check secretName, and what that login may do"
            )),
            300..500 if words.is_empty() => {
                Error::Outage(format!("asked {asked}, the catalog answers {status}. Check its address"))
            }
            _ => Error::Outage(
                format!("asked {asked}, the catalog answers {status}. {words}").trim_end_matches(['.', ' ']).into(),
            ),
        })
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Catalog {
    pub fn new(spec: &IcebergSink, context: &Context) -> Self {
        let (login, http, config) = Default::default();
        Self { spec: spec.clone(), context: context.clone(), login, http, config }
    }

    fn namespace_and_name(&self) -> (Vec<&str>, &str) {
        let (namespace, name) = self.spec.table.rsplit_once('.').unwrap_or_default();
        (namespace.split('.').collect(), name)
    }

    /// `None` if the table is missing.
    pub async fn load(&self) -> Result<Option<Loaded>, Error> {
        let answer = self.ask(&format!("{}?snapshots=refs", self.table_path().await?), None).await?;
        if answer.status == StatusCode::NOT_FOUND && answer.json.is_object() {
            return Ok(None);
        }
        let mut table = answer.success("to load it")?;
        let metadata = table["metadata"].take();
        if let Some(version) = metadata["format-version"].as_u64().filter(|version| *version != 2) {
            let fix = if version < 2 { "Set its property format-version to 2" } else { "Choose another table" };
            return Err(Error::Unusable(format!("it has format version {version}, and only 2 can be written. {fix}")));
        }
        let metadata = serde_json::from_value(metadata);
        let metadata = metadata.map_err(|error| Error::Outage(format!("its metadata cannot be read: {error}")))?;
        let storage = Storage::new(&self.spec, &self.config().await?.answer, &table, &self.context);
        Ok(Some(Loaded { metadata, storage }))
    }

    /// Creates the table and its namespace, unless they exist.
    pub async fn create(&self, schema: &Schema, spec: &PartitionSpec) -> Result<(), Error> {
        let (Config { namespaces, tables, .. }, (namespace, name)) = (self.config().await?, self.namespace_and_name());
        // A namespace may be there already, also where this login may not create one. If not, the next request says so.
        for depth in 1..=namespace.len() {
            self.ask(namespaces, Some(&json!({"namespace": namespace[..depth], "properties": {}}))).await?;
        }
        let mut table = json!({
            "name": name,
            "schema": schema,
            "partition-spec": spec,
            "stage-create": false,
            "properties": {"format-version": "2"},
        });
        // Other catalogs choose a location themselves, and some allow no other.
        if self.spec.sigv4.as_ref().is_some_and(|it| it.service.as_deref() == Some("glue")) {
            let found =
                self.ask(tables.strip_suffix("/tables").unwrap_or(tables), None).await?.success("for its namespace")?;
            let folder = found["properties"]["location"].as_str().or(found["properties"]["locationUri"].as_str());
            folder.inspect(|folder| table["location"] = json!(format!("{}/{name}", folder.trim_end_matches('/'))));
        }
        self.ask(tables, Some(&table)).await?.success("to create it").map(drop)
    }

    /// Applies all `updates` if all `requirements` hold. After an outage it is unknown whether it did.
    pub async fn commit(&self, requirements: Value, updates: Value) -> Result<(), Error> {
        let (namespace, name) = self.namespace_and_name();
        let identifier = json!({"namespace": namespace, "name": name});
        let commit = json!({"identifier": identifier, "requirements": requirements, "updates": updates});
        self.ask(&self.table_path().await?, Some(&commit)).await?.success("to commit").map(drop)
    }

    async fn table_path(&self) -> Result<String, Error> {
        Ok(format!("{}/{}", self.config().await?.tables, escape(self.namespace_and_name().1)))
    }

    async fn config(&self) -> Result<&Config, Error> {
        let fetch = || async {
            let query = self.spec.warehouse.as_ref().map(|name| format!("?warehouse={}", escape(name)));
            let answer =
                self.ask(&format!("config{}", query.unwrap_or_default()), None).await?.success("for its settings")?;
            if !answer.is_object() {
                return Err(Error::Outage("that is no Iceberg REST catalog. Check its address".into()));
            }
            // Both come ready for a URL.
            let setting = |name: &str| answer["overrides"][name].as_str().or(answer["defaults"][name].as_str());
            let prefix = setting("prefix").unwrap_or_default().trim_matches('/');
            let namespaces = format!("{prefix}/namespaces").trim_start_matches('/').to_owned();
            let levels: Vec<_> = self.namespace_and_name().0.into_iter().map(escape).collect();
            let tables =
                format!("{namespaces}/{}/tables", levels.join(setting("namespace-separator").unwrap_or("%1F")));
            Ok(Config { namespaces, tables, answer })
        };
        self.config.get_or_try_init(fetch).await
    }

    /// A POST if there is a `body`, and otherwise a GET.
    async fn ask(&self, path: &str, body: Option<&Value>) -> Result<Answer, Error> {
        let answer = self.ask_once(path, body).await.map_err(Error::Outage)?;
        // A token may be revoked before its time.
        if matches!(answer.status.as_u16(), 401 | 419) && self.login.forget_token() {
            return self.ask_once(path, body).await.map_err(Error::Outage);
        }
        Ok(answer)
    }

    async fn ask_once(&self, path: &str, body: Option<&Value>) -> Result<Answer, String> {
        let secret = Credentials::read_for_catalog(self.spec.secret_name.as_deref(), &self.context.order.site)?;
        let (http, url) = (self.http(&secret)?, format!("{}/v1/{path}", self.spec.catalog.trim_end_matches('/')));
        let mut request = match body {
            Some(body) => http.request(Method::POST, url).json(body),
            None => http.get(url),
        };
        if self.spec.vended_credentials != Some(false) {
            request = request.header("X-Iceberg-Access-Delegation", "vended-credentials");
        }
        let mut request = request.build().map_err(|error| root_cause(&error))?;
        self.login.authorize(&mut request, &self.spec, &secret).await?;
        let (status, bytes) = receive(http.execute(request), MAX_ANSWER_BYTES).await?;
        Ok(Answer { status, json: serde_json::from_slice(&bytes).unwrap_or_default() })
    }

    fn http(&self, secret: &Credentials) -> Result<reqwest::Client, String> {
        let mut cached = self.http.lock();
        if let Some((_, http)) = cached.as_ref().filter(|(old, _)| old == secret) {
            return Ok(http.clone());
        }
        let http = reqwest::Client::builder().tls_backend_preconfigured(secret.tls_beside_system_roots()?);
        let http = http.redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT).timeout(TIMEOUT).build();
        Ok(cached.insert((secret.clone(), http.map_err(|error| root_cause(&error))?)).1.clone())
    }
}
