//! `suspend`: sets `spec.suspend`.

use serde_json::json;

use super::change::{Arguments, Goal};
use crate::cli::error::Error;

pub async fn suspend(arguments: Arguments) -> Result<(), Error> {
    let (cluster, _) = arguments.target.open().await?;
    let patched = arguments.patch(&cluster, "suspend", json!({"spec": {"suspend": true}})).await?;
    arguments.wait_for(&cluster, "suspend", &patched, Goal::Stopped).await
}
