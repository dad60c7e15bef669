//! The connector `print`.

use streamjob_api::{Sink, SinkEnvelope, StdoutSink};

use super::site::Site;
use crate::script::{remark::Result, syntax::Entry};

pub fn sink(site: &mut Site, updates: bool) -> Result<Sink> {
    if let Some(entry) = site.options.take("standard-error")
        && Entry::flag(&entry)?
    {
        site.options.note(&entry, "is left out, so rows go to standard output, apart from the log");
    }
    let prefix = site.options.text("print-identifier").map(|name| format!("{name}> ")).unwrap_or_default();
    let stdout = Some(StdoutSink { flink_prefix: Some(prefix) });
    Ok(Sink { stdout, envelope: updates.then_some(SinkEnvelope::Debezium), ..Sink::default() })
}
