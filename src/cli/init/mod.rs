//! `streamjob init`.

use super::error::Error;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn init(_: Arguments) -> Result<(), Error> {
    Err(Error::other("not written yet"))
}
