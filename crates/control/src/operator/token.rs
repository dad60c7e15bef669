//! Jobs' tokens. Each is derived from one key, so the operator knows them without reading any
//! Secret but its own.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::{ByteString, api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};

use super::{
    Config,
    error::{Error, tolerate},
};

/// The entry of a job's Secret that holds its token.
pub const ENTRY: &str = "token";

pub struct Key(hmac::Key);

impl Key {
    /// Reads the key, which the first replica ever to start makes.
    pub async fn load(client: &Client, config: &Config) -> Result<Self, Error> {
        let api = Api::<Secret>::namespaced(client.clone(), &config.namespace);
        let mut fresh = vec![0; 32];
        getrandom::fill(&mut fresh).map_err(std::io::Error::other)?;
        tolerate(api.create(&PostParams::default(), &secret(&config.lease, None, "key", fresh)).await, &[409])?;
        let stored = api.get(&config.lease).await?.data.and_then(|mut data| data.remove("key"));
        let key = stored.ok_or_else(|| Error::NoKey(config.lease.clone()))?;
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &key.0)))
    }

    pub fn token(&self, job_uid: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.0, format!("token {job_uid}").as_bytes()))
    }

    /// The name of the job's Secret. It depends on the key, so that a new key is never paired with an old Secret.
    pub fn secret_name(&self, job_uid: &str) -> String {
        let tag = hmac::sign(&self.0, format!("name {job_uid}").as_bytes());
        format!("streamjob-token-{:016x}", xxhash_rust::xxh3::xxh3_64(tag.as_ref()))
    }

    /// Makes sure that the Secret from which the job's pods get their token exists.
    pub async fn provide(&self, api: &Api<Secret>, job: &OwnerReference) -> kube::Result<()> {
        let secret = secret(&self.secret_name(&job.uid), Some(job), ENTRY, self.token(&job.uid).into_bytes());
        tolerate(api.create(&PostParams::default(), &secret).await, &[409])
    }
}

fn secret(name: &str, owner: Option<&OwnerReference>, entry: &str, value: Vec<u8>) -> Secret {
    Secret {
        metadata: ObjectMeta {
            name: Some(name.into()),
            owner_references: owner.map(|owner| vec![owner.clone()]),
            ..ObjectMeta::default()
        },
        immutable: Some(true),
        data: Some([(entry.into(), ByteString(value))].into()),
        ..Secret::default()
    }
}
