//! `streamjob sql`.

mod places;
mod prompt;
mod session;

use std::path::PathBuf;

use streamjob_api::{Dialect, Duration};

use self::session::Session;
use super::{error::Error, init, output::Output, site::Access};

#[derive(clap::Args)]
pub struct Arguments {
    /// A SELECT, which names a file as in FROM 'orders.csv' [default: a prompt, or the statements on standard input]
    query: Option<String>,
    /// A manifest or a script of Flink SQL, whose sources and steps the query may read
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Read the query as Flink SQL. With --file, the dialect is that of the file
    #[arg(long, conflicts_with = "file")]
    flink: bool,
    /// Stop each query after this long, and show what there is
    #[arg(long = "for", value_name = "DURATION")]
    time_limit: Option<Duration>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    output: Output,
    #[command(flatten, next_help_heading = "How the places that a query names are read")]
    options: init::Options,
}

pub async fn sql(arguments: Arguments) -> Result<(), Error> {
    let mut session = Session::open(&arguments, arguments.flink.then_some(Dialect::Flink))?;
    match &arguments.query {
        Some(query) => session.execute(query).await.map(drop),
        None => prompt::run(&mut session).await,
    }
}
