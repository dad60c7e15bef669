//! `suspend`: sets `spec.suspend`.

use serde_json::{Value, json};

use super::change::{Arguments, Goal};
use crate::cli::error::Error;

pub async fn suspend(arguments: Arguments) -> Result<(), Error> {
    let (cluster, _) = arguments.target.open().await?;
    let patched = arguments.patch(&cluster, "suspend", patch()).await?;
    arguments.wait_for(&cluster, "suspend", &patched, Goal::Stopped).await
}

pub fn patch() -> Value {
    json!({"spec": {"suspend": true}})
}
