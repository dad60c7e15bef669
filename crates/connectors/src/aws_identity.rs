//! The pod's own AWS keys, for services other than S3. `object_store` finds them as it does for a bucket.

use std::{sync::Arc, time::Duration};

use object_store::{
    RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AwsCredential},
};
use tokio::sync::OnceCell;

use crate::http::root_cause;

/// Only the client's credentials are used.
#[derive(Default)]
pub struct AwsIdentity(OnceCell<AmazonS3>);

impl AwsIdentity {
    pub async fn keys(&self, region: &str) -> Result<Arc<AwsCredential>, String> {
        let keys = async {
            let retry = RetryConfig { max_retries: 1, retry_timeout: Duration::from_secs(1), ..RetryConfig::default() };
            let builder = AmazonS3Builder::from_env().with_bucket_name("unused").with_region(region);
            let client = self.0.get_or_try_init(|| async { builder.with_retry(retry).build() }).await?;
            client.credentials().get_credential().await
        };
        keys.await.map_err(|error| root_cause(&error))
    }
}
