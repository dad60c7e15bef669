//! The files that a source is to read, out of those at its path.

use std::path::Path;

use streamjob_api::{Failure, FileSource, Hold, NoticeKind, Pipeline, is_bucket, protocol::StartOrder};
use streamjob_checkpoint::store::unreachable_key;
use streamjob_worker::{outage::wait_out, workload::Context};

use super::{
    listing::{File, Location},
    local,
    partition_columns::below_partitions,
    sink::is_output,
};

pub fn locate(spec: &FileSource, context: &Context) -> Result<Location, Failure> {
    let StartOrder { spec: job, site, .. } = &*context.order;
    // Validation compared the paths only as they are written. Here links are resolved too.
    job.pipeline.iter().try_for_each(|pipeline| pipeline.refuse_feedback(|path| local::resolve(site, path)))?;
    Location::new(spec, site)
}

/// Without `watch`, a sink's folder may be inside the source's. Each attempt lists the source again, and
/// must not read what earlier attempts wrote.
fn exclude_own_output(files: &mut Vec<File>, spec: &FileSource, context: &Context) {
    let StartOrder { spec: job, site, .. } = &*context.order;
    let sinks = job.pipeline.iter().flat_map(Pipeline::all_sinks).filter_map(|(_, sink)| sink.file.as_ref());
    let is_written = |name: &Path| is_output(below_partitions(&name.to_string_lossy()).as_ref());
    for folder in sinks.filter_map(|sink| spec.path_to(sink, |path| local::resolve(site, path))) {
        files.retain(|file| !Path::new(&file.name).strip_prefix(&folder).is_ok_and(is_written));
    }
}

/// Waits until something is at the path, unless it `may_be_gone`: a mistyped path must not look
/// like a job that is done.
pub async fn list(
    location: &Location,
    spec: &FileSource,
    who: &str,
    context: &Context,
    may_be_gone: bool,
) -> Vec<File> {
    let may_be_gone = may_be_gone || spec.watch == Some(true) && is_bucket(&spec.path);
    let list = || async {
        let files = location.list().await.map_err(|error| format!("{}: {error}", spec.path))?;
        let hint = if spec.path.contains('*') { " Wildcards are not expanded, so name the folder." } else { "" };
        let missing = || format!("there is no file or folder {}. Create it, or correct the path.{hint}", spec.path);
        files.or(may_be_gone.then(Vec::new)).ok_or_else(missing)
    };
    let mut files = wait_out(&*context.host, who, Hold::SOURCE_UNAVAILABLE, list).await;
    let left_out: Vec<_> = files.iter().filter_map(|file| unreachable_key(&file.name)).collect();
    let message = left_out.first().map(|first| {
        format!(
            "{who}: a key that starts with `/`, or has a control character or a part `.` or `..`, cannot be read. \
             Rename it. There are {} below {}, such as {first}",
            left_out.len(),
            spec.path
        )
    });
    context.host.notice(NoticeKind::FilesLeftOut, who, message);
    files.retain(|file| unreachable_key(&file.name).is_none());
    exclude_own_output(&mut files, spec, context);
    files
}
