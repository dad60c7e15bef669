//! Makes librdkafka's clients, and keeps the reasons that they give only as events.

use std::{collections::BTreeMap, mem::ManuallyDrop, ops::Deref, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    admin::AdminClient,
    client::Client,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    consumer::{BaseConsumer, Consumer as _, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode},
    producer::{BaseProducer, DeliveryResult, Producer as _, ProducerContext},
};
use streamjob_api::{Invalid, KafkaSink, KafkaSource, Names};
use streamjob_worker::workload::Context;
use tokio::runtime::Handle;

use super::{
    advice::advice,
    error::{Outage, describe, without_timings},
    token::Tokens,
};
use crate::secret::Credentials;

/// How long the brokers may take to answer before it counts as an outage.
pub const PATIENCE: Duration = Duration::from_secs(5);

pub type Properties = BTreeMap<String, String>;
pub type Consumer = Connection<BaseConsumer<Events>>;
pub type Producer = Connection<BaseProducer<Events>>;
pub type Admin = Connection<AdminClient<Events>>;

/// How to reach the brokers.
#[derive(Clone)]
pub struct Access {
    pub brokers: Names,
    pub context: Context,
    pub runtime: Handle,
    secret: Option<String>,
    tokens: Option<Arc<Tokens>>,
    /// The user's.
    properties: Properties,
}

impl Access {
    pub fn for_source(spec: &KafkaSource, context: &Context) -> Self {
        let KafkaSource { brokers, secret_name, oauth, msk_iam, properties, .. } = spec.clone();
        Self::for_sink(&KafkaSink { brokers, secret_name, oauth, msk_iam, properties, ..Default::default() }, context)
    }

    pub fn for_sink(spec: &KafkaSink, context: &Context) -> Self {
        let KafkaSink { brokers, secret_name: secret, oauth, msk_iam, properties, .. } = spec.clone();
        let (tokens, properties) = (Tokens::new(oauth, msk_iam).map(Arc::new), properties.unwrap_or_default());
        Self { brokers, context: context.clone(), runtime: Handle::current(), secret, tokens, properties }
    }

    /// The Secret as it is now.
    pub fn credentials(&self) -> Result<Credentials, Outage> {
        Credentials::read(self.secret.as_deref(), &self.context.order.site).map_err(Outage::Unreachable)
    }

    /// A number among the user's properties.
    pub fn number(&self, name: &str) -> Option<usize> {
        self.properties.get(name)?.trim().parse().ok()
    }

    /// A new client. The user's properties go over `defaults`, and `fixed` over those.
    pub fn connect<T: AnyClient>(
        &self,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
    ) -> Result<Arc<Connection<T>>, Outage> {
        let credentials = self.credentials()?;
        let rest = Credentials { client_id: None, client_secret: None, ..credentials.clone() };
        if self.tokens.is_none() && self.secret.is_some() && rest == Credentials::default() {
            return Err(Outage::Unreachable("the Secret has only an OAuth client. Set oauth.tokenUrl".into()));
        }
        let owned = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
        let ours = self.security(credentials.clone()).into_iter().chain(defaults.iter().map(owned));
        let config: ClientConfig = ours.chain(self.properties.clone()).chain(fixed.iter().map(owned)).collect();
        let client = ManuallyDrop::new(config.create_with_context(Events::default())?);
        let connection = Arc::new(Connection { client, credentials });
        if let Some(tokens) = &self.tokens {
            tokens.supply(&connection, self)?;
        }
        Ok(connection)
    }

    fn security(&self, credentials: Credentials) -> Properties {
        let Credentials { username, password, ca, certificate, key, .. } = credentials;
        let mechanism = if self.tokens.is_some() { Some("OAUTHBEARER") } else { password.as_ref().map(|_| "PLAIN") };
        let protocol = mechanism.map(|_| "SASL_SSL").or(ca.as_ref().or(certificate.as_ref()).map(|_| "SSL"));
        // `sasl.mechanism` is another name for it, and which of two would win is not defined.
        let mechanism = mechanism.filter(|_| !self.properties.contains_key("sasl.mechanism"));
        // The OpenSSL that is built in follows these variables, but otherwise looks in its build folder.
        let knows_roots = ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| std::env::var_os(name).is_some());
        let settings = [
            ("bootstrap.servers", Some(self.brokers.join(","))),
            ("client.id", Some("streamjob".into())),
            ("allow.auto.create.topics", Some("false".into())),
            ("security.protocol", protocol.map(Into::into)),
            ("sasl.mechanisms", mechanism.map(Into::into)),
            ("sasl.username", username),
            ("sasl.password", password),
            ("ssl.ca.location", (ca.is_none() && !knows_roots).then(|| "probe".into())),
            ("ssl.ca.pem", ca),
            ("ssl.certificate.pem", certificate),
            ("ssl.key.pem", key),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    /// `topics` is what the connector reads or writes: `topic orders`.
    pub fn explain(&self, topics: &str, outage: &Outage) -> String {
        let advice = advice(&outage.to_string(), &self.brokers).map(|advice| format!(". {advice}"));
        format!("{topics} at {}: {outage}{}", self.brokers.join(","), advice.unwrap_or_default())
    }
}

/// Refuses a name or a value that librdkafka does not know.
pub fn check_properties(properties: Option<&Properties>, field: &str) -> Result<(), Invalid> {
    properties.into_iter().flatten().try_for_each(|(name, value)| {
        let config = ClientConfig::new().set(name, value).create_native_config();
        config.map(drop).map_err(|error| {
            let way_out = match name.starts_with("sasl.oauthbearer.") {
                true => "set oauth instead",
                false => "properties are librdkafka's, not the Java client's",
            };
            Invalid::new(format!("{field}.properties[{name}]"), format!("{}; {way_out}", describe(error)))
        })
    })
}

pub trait AnyClient: FromClientConfigAndContext<Events> + Send + Sync + 'static {
    fn base(&self) -> &Client<Events>;

    /// Hands the events that wait to [`Events`]. A consumer loses the messages among them.
    fn drain_events(&self) {}
}

impl AnyClient for BaseConsumer<Events> {
    fn base(&self) -> &Client<Events> {
        self.client()
    }

    fn drain_events(&self) {
        (0..100).map_while(|_| self.poll(Duration::from_millis(1))).for_each(drop);
    }
}

impl AnyClient for BaseProducer<Events> {
    fn base(&self) -> &Client<Events> {
        self.client()
    }

    fn drain_events(&self) {
        self.poll(Duration::from_millis(5));
    }
}

impl AnyClient for AdminClient<Events> {
    fn base(&self) -> &Client<Events> {
        self.inner()
    }
}

/// A client that closes in the background, since closing waits up to 45 s for a broker that does not answer.
pub struct Connection<T: AnyClient> {
    client: ManuallyDrop<T>,
    /// The Secret when the client was made.
    pub credentials: Credentials,
}

impl<T: AnyClient> Connection<T> {
    pub fn events(&self) -> &Events {
        self.base().context()
    }

    /// `outage` with its cause: a request that reaches no broker only ever says that it timed out.
    pub fn diagnose(&self, outage: Outage) -> Outage {
        let Outage::Unreachable(symptom) = outage else { return outage };
        self.drain_events();
        Outage::Unreachable(self.events().take_cause().unwrap_or(symptom))
    }
}

impl<T: AnyClient> Deref for Connection<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.client
    }
}

impl<T: AnyClient> Drop for Connection<T> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let client = unsafe { ManuallyDrop::take(&mut self.client) };
        std::thread::Builder::new().spawn(move || drop(client)).ok();
    }
}

/// What a client reported while it was polled.
#[derive(Default)]
pub struct Events {
    /// The last reason why a connection failed.
    cause: Mutex<Option<String>>,
    /// The messages that were not delivered, by their index among those sent.
    pub undelivered: Mutex<Vec<(usize, KafkaError)>>,
}

impl Events {
    pub fn take_cause(&self) -> Option<String> {
        self.cause.lock().take()
    }

    pub fn set_cause(&self, cause: &str) {
        *self.cause.lock() = Some(cause.into());
    }
}

impl ClientContext for Events {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka: {facility} {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, GroupAuthorizationFailed, PartitionEOF};
        tracing::debug!("librdkafka: {error}: {reason}");
        if !matches!(error.rdkafka_error_code(), Some(AllBrokersDown | GroupAuthorizationFailed | PartitionEOF)) {
            // Which connection noticed first would change the job's status with every try.
            let reason = without_timings(reason);
            self.set_cause(reason.split_once("Coordinator: ").map_or(reason, |(_, reason)| reason));
        }
    }
}

impl ConsumerContext for Events {}

impl ProducerContext for Events {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        if let Err((error, _)) = result {
            self.undelivered.lock().push((index, error.clone()));
        }
    }
}
