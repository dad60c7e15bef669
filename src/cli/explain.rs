//! `streamjob explain`.

use super::error::Error;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn explain(_: Arguments) -> Result<(), Error> {
    Err(Error::other("not written yet"))
}
