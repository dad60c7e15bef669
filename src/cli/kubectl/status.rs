//! `status`: one screen, once or as it changes.

use std::io::IsTerminal;

use serde_json::json;
use streamjob_api::Timestamp;

use super::{
    job::{Job, Target},
    screen,
    wait::{PERIOD, retry_outages},
    worker::Worker,
};
use crate::cli::{error::Error, output::print_more};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Keep showing it as it changes
    #[arg(short, long)]
    watch: bool,
}

pub async fn status(Arguments { target, watch }: Arguments) -> Result<(), Error> {
    let (cluster, mut job) = target.open().await?;
    let redraw = watch && !target.output.is_json() && std::io::stdout().is_terminal();
    let mut shown = None;
    loop {
        // Someone who may not list pods still learns all the rest.
        let workers = Worker::list(&cluster, &job).await.map_err(|error| error.to_string());
        let seen = (job, workers);
        if redraw || shown.as_ref() != Some(&seen) {
            let ((job, workers), now) = (&seen, Timestamp::now());
            let mut value = job.json();
            value["budget"] = json!(screen::budget(&job.status, now));
            value["workers"] = json!(workers.as_ref().ok());
            let text = screen::screen(job, workers, now) + if watch { "\n" } else { "" };
            print_more(if redraw { CLEAR_SCREEN } else { "" }, &target.output.choose(&value, &text))?;
        }
        if !watch {
            return Ok(());
        }
        shown = Some(seen);
        tokio::time::sleep(PERIOD).await;
        job = retry_outages(async || Job::get(&cluster, &target.job).await).await?;
    }
}
