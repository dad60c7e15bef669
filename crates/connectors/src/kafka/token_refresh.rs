//! Keeps a client supplied with tokens for SASL OAUTHBEARER.
//!
//! The `rdkafka` crate renews a token only while the client is polled, which a source under
//! backpressure and an idle sink are not, and it cannot send SASL extensions.

use std::{
    ffi::{CStr, CString},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use rdkafka::bindings;
use streamjob_api::{KafkaOauth, KafkaSink, protocol::StartOrder};
use streamjob_worker::workload::Context;
use tokio::runtime::Handle;

use super::{
    client::{AnyClient, Connection},
    error::Outage,
    msk::Signer,
};
use crate::{oauth, secret::Credentials, token::Token};

/// How long one token is reused for new clients. That spares the token server while the brokers are down,
/// and still soon replaces a token that they refuse.
const REUSE: Duration = Duration::from_secs(30);
const CHECK_EVERY: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(5);

enum Issuer {
    Oauth(KafkaOauth),
    Msk(Signer),
}

pub struct Tokens {
    issuer: Issuer,
    brokers: String,
    secret: Option<String>,
    order: Arc<StartOrder>,
    runtime: Handle,
    last: Mutex<Option<(Credentials, Token)>>,
}

impl Tokens {
    /// `None` if `spec` logs in without tokens.
    pub fn new(spec: &KafkaSink, context: &Context) -> Option<Self> {
        let KafkaSink { brokers, secret_name: secret, oauth, msk_iam, .. } = spec.clone();
        let issuer = oauth.map(Issuer::Oauth).or(msk_iam.map(|iam| Issuer::Msk(Signer::new(iam.region))))?;
        let (brokers, order) = (brokers.join(","), context.order.clone());
        Some(Self { issuer, brokers, secret, order, runtime: Handle::current(), last: Mutex::default() })
    }

    /// Gives `client` a token, and new ones for as long as it lives.
    pub fn supply<T: AnyClient>(self: &Arc<Self>, client: &Arc<Connection<T>>) -> Result<(), Outage> {
        let token = self.renew(client)?;
        let (tokens, client) = (self.clone(), Arc::downgrade(client));
        let thread = std::thread::Builder::new().name("kafka-token".into());
        thread.spawn(move || tokens.keep_renewing(token, &client)).map(drop).map_err(unreachable)
    }

    fn keep_renewing<T: AnyClient>(self: Arc<Self>, mut token: Token, client: &Weak<Connection<T>>) {
        let mut pause = CHECK_EVERY;
        loop {
            std::thread::sleep(std::mem::replace(&mut pause, CHECK_EVERY));
            let Some(client) = client.upgrade() else { return };
            if token.age() < token.lifetime * 2 / 3 {
                continue;
            }
            match self.renew(&client) {
                Ok(new) => token = new,
                Err(outage) => {
                    tracing::warn!("cannot renew the token for {}: {outage}", self.brokers);
                    client.events().set_cause(&outage.to_string());
                    pause = RETRY_AFTER;
                }
            }
        }
    }

    fn renew<T: AnyClient>(self: &Arc<Self>, client: &Connection<T>) -> Result<Token, Outage> {
        let token = self.get()?;
        let extensions = match &self.issuer {
            Issuer::Oauth(spec) => spec.extensions.as_ref(),
            Issuer::Msk(_) => None,
        };
        let extensions = extensions.into_iter().flatten().flat_map(|(name, value)| [name.as_str(), value.as_str()]);
        let extensions = extensions.map(CString::new).collect::<Result<Vec<_>, _>>().map_err(unreachable)?;
        let mut extensions: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();
        let value = CString::new(token.value.as_str()).map_err(unreachable)?;
        let expires = token.issued.as_millisecond() + token.lifetime.as_millis() as i64;
        let mut problem = [0; 512];
        // SAFETY: the client is alive, every string outlives the call, and `problem` stays terminated.
        unsafe {
            let outcome = bindings::rd_kafka_oauthbearer_set_token(
                client.base().native_ptr(),
                value.as_ptr(),
                expires,
                c"streamjob".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                problem.as_mut_ptr(),
                problem.len(),
            );
            match outcome {
                bindings::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(token),
                _ => Err(unreachable(CStr::from_ptr(problem.as_ptr()).to_string_lossy())),
            }
        }
    }

    fn get(self: &Arc<Self>) -> Result<Token, Outage> {
        let credentials = Credentials::read(self.secret.as_deref(), &self.order.site).map_err(unreachable)?;
        let mut last = self.last.lock();
        if let Some((_, token)) = last.as_ref().filter(|(its, _)| *its == credentials)
            && token.age() < REUSE.min(token.lifetime / 3)
        {
            return Ok(token.clone());
        }
        let (tokens, secret) = (self.clone(), credentials.clone());
        // As a task, since the runtime's timers panic in other threads once the worker has ended.
        let request = self.runtime.spawn(async move {
            match &tokens.issuer {
                Issuer::Oauth(spec) => {
                    let (url, scope, audience) = (spec.token_url.clone(), spec.scope.clone(), spec.audience.clone());
                    // The certificate is for the brokers.
                    let secret = Credentials { certificate: None, key: None, ..secret.clone() };
                    oauth::request_token(&oauth::Grant { url, scope, audience, is_client_in_form: false }, &secret)
                        .await
                }
                Issuer::Msk(signer) => signer.token().await,
            }
        });
        let token = futures::executor::block_on(request).map_err(unreachable)?.map_err(unreachable)?;
        Ok(last.insert((credentials, token)).1.clone())
    }
}

fn unreachable(cause: impl ToString) -> Outage {
    Outage::Unreachable(cause.to_string())
}
