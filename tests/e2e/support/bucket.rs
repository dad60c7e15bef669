//! A blocking S3 client for one bucket of a test server.

use futures::TryStreamExt;
use object_store::{
    Certificate, ClientOptions, ObjectStore, ObjectStoreExt,
    aws::{AmazonS3, AmazonS3Builder},
    path::Path,
};
use tokio::runtime::{Builder, Runtime};

/// The bucket that every test server has.
pub const BUCKET: &str = "checkpoints";
pub const ACCESS_KEY: &str = "minioadmin";
pub const SECRET_KEY: &str = "minioadmin";

pub struct Bucket {
    store: AmazonS3,
    runtime: Runtime,
}

impl Bucket {
    pub fn open(endpoint: &str, ca: Option<&str>) -> Self {
        let mut options = ClientOptions::new().with_allow_http(true);
        if let Some(ca) = ca {
            options = options.with_root_certificate(Certificate::from_pem(ca.as_bytes()).unwrap());
        }
        let store = AmazonS3Builder::new()
            .with_client_options(options)
            .with_endpoint(endpoint)
            .with_bucket_name(BUCKET)
            .with_access_key_id(ACCESS_KEY)
            .with_secret_access_key(SECRET_KEY)
            .build()
            .unwrap();
        Self { store, runtime: Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap() }
    }

    /// The `s3://` URL of a key or a prefix.
    pub fn url(&self, key: &str) -> String {
        format!("s3://{BUCKET}/{key}")
    }

    pub fn put(&self, key: &str, bytes: impl Into<Vec<u8>>) {
        self.runtime.block_on(self.store.put(&path(key), bytes.into().into())).unwrap();
    }

    /// The object, unless there is none.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        match self.runtime.block_on(async { self.store.get(&path(key)).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => None,
            other => Some(other.unwrap().into()),
        }
    }

    /// The keys below a folder-like prefix, at any depth, in order.
    pub fn list(&self, prefix: &str) -> Vec<String> {
        let listing = self.store.list(Some(&path(prefix))).map_ok(|object| object.location.to_string());
        let mut keys: Vec<String> = self.runtime.block_on(listing.try_collect()).unwrap();
        keys.sort();
        keys
    }

    pub fn delete(&self, key: &str) {
        self.runtime.block_on(self.store.delete(&path(key))).unwrap();
    }

    /// The rows that a file sink has published under `prefix`, in commit order.
    pub fn published(&self, prefix: &str) -> Vec<serde_json::Value> {
        let is_published = |key: &String| key.ends_with(".jsonl") && !key.contains("/_");
        let files = self.list(prefix).into_iter().filter(is_published).map(|key| self.get(&key).unwrap());
        let bytes = files.collect::<Vec<_>>().concat();
        serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
    }
}

fn path(key: &str) -> Path {
    Path::parse(key).unwrap()
}
