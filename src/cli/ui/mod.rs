//! `streamjob ui`.

use super::error::Error;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn ui(_: Arguments) -> Result<(), Error> {
    Err(Error::other("not written yet"))
}
