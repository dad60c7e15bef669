//! The arguments of `streamjob sql`.

use std::path::PathBuf;

use streamjob_api::Duration;

use crate::cli::{init, output::Output, site::Access};

#[derive(clap::Args)]
pub struct Arguments {
    /// A SELECT, which names a file as in FROM 'orders.csv' [default: a prompt, or the statements on standard input]
    pub query: Option<String>,
    /// A manifest or a script of Flink SQL, whose sources and steps the query may read
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// Read the query as Flink SQL. With --file, the dialect is that of the file
    #[arg(long, conflicts_with = "file")]
    pub flink: bool,
    /// Stop each query after this long, and show what there is
    #[arg(long = "for", value_name = "DURATION")]
    pub time_limit: Option<Duration>,
    #[command(flatten)]
    pub access: Access,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten, next_help_heading = "How the places that a query names are read")]
    pub options: init::Options,
}
