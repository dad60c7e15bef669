//! `streamjob init`: samples a source, and prints a manifest that reads it.

mod event_time;
mod location;
mod manifest;
mod path;
mod read;
mod sample;
mod sql;
mod yaml;

use std::path::Path;

use streamjob_api::{Duration, protocol::Site};

use self::location::name_for;
pub use self::{location::Options, sample::Sampled};
use super::{
    error::Error,
    output::{print, print_stderr},
    site::Access,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file or folder, s3://BUCKET/PREFIX (or gs://, az://), kafka://BROKERS/TOPIC or
    /// postgres://USER@HOST/DATABASE/TABLE
    source: String,
    /// The column that holds a record's time [default: the likeliest]
    #[arg(long, value_name = "COLUMN")]
    event_time: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    access: Access,
}

pub async fn init(Arguments { source, event_time, options, access }: Arguments) -> Result<(), Error> {
    let site = access.site(Path::new("."))?;
    let source = location::parse(&source, &name_for(&source), options, &site)?;
    if let Some((name, _)) = access.secrets.iter().find(|(name, _)| !location::names_secret(&source, name)) {
        let problem = "a source has one Secret, its registry has the one that --registry-secret names, and a file none";
        return Err(Error::Input(format!("--secret {name} would not be used: {problem}")));
    }
    let mut sampled = sample::sample(source, event_time.as_deref(), &site, access.wait).await?;
    if let Some(file) = &mut sampled.source.file {
        file.path = path::from_manifest(&file.path)?;
    }
    let text = manifest::write(&sampled)?;
    sampled.notes.iter().for_each(|note| print_stderr(&format!("note: {note}")));
    print(&text)
}

/// The source at `location`, with the format, the columns and the event time that a sample of it shows.
pub async fn source(location: &str, options: Options, site: &Site, wait: Duration) -> Result<Sampled, Error> {
    let sampled =
        sample::sample(location::parse(location, &name_for(location), options, site)?, None, site, wait).await?;
    sampled.notes.iter().for_each(|note| print_stderr(&format!("note: {note}")));
    Ok(sampled)
}
