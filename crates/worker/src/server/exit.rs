//! What a worker leaves when it exits: a log line, the report file and the exit code.

use std::process::ExitCode;

use streamjob_api::{
    compact,
    protocol::{BYSTANDER_EXIT, Ending, Report, env},
};
use tracing::{error, info, warn};

/// The most that the kubelet keeps of a termination message.
const LONGEST_REPORT: usize = 4096;

pub(crate) fn write_report(report: &Report) {
    // In place: in a pod the file is a mount of its own, which cannot be renamed over.
    if let Some(file) = std::env::var_os(env::REPORT_FILE)
        && let Err(error) = std::fs::write(&file, abridged(report))
    {
        warn!("cannot write {}: {error}", file.display());
    }
}

pub(crate) fn finish(report: &Report) -> ExitCode {
    write_report(report);
    match &report.ending {
        Some(Ending::Failed(failure)) => {
            error!("{failure}");
            ExitCode::FAILURE
        }
        Some(Ending::Bystander { message, .. }) => {
            warn!("stopping, since {message}");
            ExitCode::from(BYSTANDER_EXIT as u8)
        }
        ending => {
            ending.iter().for_each(|ending| info!("ended: {ending:?}"));
            ExitCode::SUCCESS
        }
    }
}

/// The report as JSON that fits the limit which the driver has set.
pub(crate) fn abridged(report: &Report) -> String {
    let limit = std::env::var(env::REPORT_LIMIT).ok().and_then(|bytes| bytes.parse().ok());
    abridged_to(limit.unwrap_or(LONGEST_REPORT), report)
}

/// Gives up what matters least first. A long message loses its middle, as it ends with the way out.
pub(crate) fn abridged_to(limit: usize, report: &Report) -> String {
    let mut report = Report { hold: None, load: None, ..report.clone() };
    loop {
        let json = compact(&report).to_string();
        if json.len() <= limit {
            return json;
        }
        let (message, note) = match &mut report.ending {
            Some(Ending::Failed(failure)) => (Some(&mut failure.message), Some(&mut failure.note)),
            Some(Ending::Bystander { message, .. } | Ending::GaveUp { message }) => (Some(message), None),
            _ => (None, None),
        };
        let longest = message.into_iter().chain(&mut report.inner_failure).max_by_key(|text| text.len());
        match (longest, note) {
            _ if report.checkpoints.is_some() => report.checkpoints = None,
            _ if !report.notices.is_empty() => drop(report.notices.pop()),
            _ if report.warning.is_some() => report.warning = None,
            (Some(text), _) if text.len() > 100 => shorten(text),
            (_, Some(note)) if note.is_some() => *note = None,
            _ if report.records.is_some() => report.records = None,
            _ => return json,
        }
    }
}

fn shorten(message: &mut String) {
    let end = (message.len() * 2 / 5).min(LONGEST_REPORT);
    message.replace_range(message.floor_char_boundary(end)..message.ceil_char_boundary(message.len() - end), " … ");
}
