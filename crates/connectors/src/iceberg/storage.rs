//! Reaches a table's files by their URLs, with the settings and the keys that its catalog gave.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use object_store::{ObjectStore, ObjectStoreExt, local::LocalFileSystem, path::Path};
use parking_lot::Mutex;
use serde_json::Value;
use streamjob_api::{self as api, IcebergSink};
use streamjob_checkpoint::{SecretFolder, store};
use streamjob_worker::workload::Context;

use super::error::Error;

/// The catalog's names for an S3 key, and a Secret's.
const KEYS: [(&str, &str); 3] = [
    ("s3.access-key-id", "AWS_ACCESS_KEY_ID"),
    ("s3.secret-access-key", "AWS_SECRET_ACCESS_KEY"),
    ("s3.session-token", "AWS_SESSION_TOKEN"),
];

/// The URL of a bucket, and the prefix that its keys were vended for.
type Scope = (String, Option<String>);

/// It holds secrets, so it must not be printed.
pub struct Storage {
    spec: IcebergSink,
    context: Context,
    /// Objects of settings, of which the first that has a setting wins.
    settings: Vec<Value>,
    /// The settings for the URLs that start with a prefix.
    by_prefix: BTreeMap<String, Value>,
    stores: Mutex<BTreeMap<Scope, Arc<dyn ObjectStore>>>,
}

impl Storage {
    /// `catalog` is the answer to `/v1/config`, and `table` the one that the table was loaded with.
    pub fn new(spec: &IcebergSink, catalog: &Value, table: &Value, context: &Context) -> Self {
        let vended = table["storage-credentials"].as_array().into_iter().flatten();
        Self {
            spec: spec.clone(),
            context: context.clone(),
            settings: [&table["config"], &catalog["overrides"], &catalog["defaults"]].map(Value::clone).into(),
            by_prefix: vended.filter_map(|it| Some((it["prefix"].as_str()?.into(), it["config"].clone()))).collect(),
            stores: Mutex::default(),
        }
    }

    pub async fn get(&self, url: &str) -> Result<Bytes, Error> {
        let (store, path) = self.locate(url)?;
        Ok(store.get(&path).await?.bytes().await?)
    }

    pub async fn put(&self, url: &str, content: Vec<u8>) -> Result<(), Error> {
        let (store, path) = self.locate(url)?;
        Ok(store.put(&path, content.into()).await.map(drop)?)
    }

    /// Iceberg's URLs are not percent-encoded.
    pub fn locate(&self, url: &str) -> Result<(Arc<dyn ObjectStore>, Path), Error> {
        let unusable = || Error::Unusable(format!("{url} is not a file in s3://, gs:// or a folder"));
        let (scheme, rest) = url.split_once(':').unwrap_or(("file", url));
        let (scheme, (bucket, key)) = match scheme {
            "file" if rest.starts_with('/') => {
                let path = Path::parse(rest.trim_start_matches('/')).map_err(|_| unusable())?;
                return Ok((Arc::new(LocalFileSystem::new().with_fsync(true)), path));
            }
            "s3" | "s3a" | "s3n" | "gs" => {
                (&scheme[..2], rest.trim_start_matches('/').split_once('/').ok_or_else(unusable)?)
            }
            _ => return Err(unusable()),
        };
        // Of two prefixes that both match, the longer sorts later.
        let prefix = self.by_prefix.keys().rfind(|prefix| url.starts_with(*prefix));
        let (scope, mut stores) = ((format!("{scheme}://{bucket}"), prefix.cloned()), self.stores.lock());
        let store = match stores.get(&scope) {
            Some(store) => store.clone(),
            None => self.open(&scope)?,
        };
        stores.insert(scope, store.clone());
        Ok((store, Path::parse(key).map_err(|_| unusable())?))
    }

    fn open(&self, (url, prefix): &Scope) -> Result<Arc<dyn ObjectStore>, Error> {
        let (site, is_s3) = (&self.context.order.site, url.starts_with("s3:"));
        let layers = || prefix.iter().map(|prefix| &self.by_prefix[prefix]).chain(&self.settings).filter(|_| is_s3);
        // The signer panics on text that cannot be in a header.
        let text = |layer: &Value, name: &str| {
            let is_word = |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
            layer[name].as_str().filter(is_word).map(String::from)
        };
        let setting = |name: &str| layers().find_map(|layer| text(layer, name));
        let mut storage = api::Storage {
            url: url.clone(),
            endpoint: self.spec.endpoint.clone().or_else(|| setting("s3.endpoint")),
            region: self
                .spec
                .region
                .clone()
                .or_else(|| setting("client.region"))
                .or_else(|| setting("s3.region"))
                .or_else(|| Some(self.spec.sigv4.as_ref()?.region.clone())),
            secret_name: self.spec.secret_name.clone(),
        };
        let vended = layers().find(|layer| KEYS[..2].iter().all(|(name, _)| text(layer, name).is_some()));
        let opened = match vended.filter(|_| self.spec.vended_credentials != Some(false)) {
            Some(layer) => {
                let keys = KEYS.map(|(name, variable)| (variable.into(), text(layer, name).unwrap_or_default()));
                store::open_with_keys(&storage, site, keys.into())
            }
            None => {
                // A Secret may be for the catalog alone.
                let mut names = storage.secret_name.iter().filter_map(|name| SecretFolder::find(site, name));
                let is_key = |name: String| {
                    if is_s3 { KEYS.iter().any(|(_, key)| name == *key) } else { name.starts_with("GOOGLE_") }
                };
                let has_keys = names.any(|secret| secret.keys().any(is_key));
                storage.secret_name.take_if(|_| !has_keys);
                store::open(&storage, site)
            }
        };
        opened.map_err(|failure| Error::Unusable(failure.message))
    }
}
