//! The names of a file sink's files: `<lineage>-<claim>-<checkpoint>-<sink>-<worker>-<file>.<extension>`.
//!
//! No two attempts share a claim, so a fenced one can only write names that no checkpoint will ever hold.

use streamjob_worker::workload::Context;

/// A sink's name as part of a file's name, without the `-` that separates the parts.
fn escape(name: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    name.bytes().map(|byte| if plain(byte) { char::from(byte).into() } else { format!(".{byte:02x}") }).collect()
}

/// How the names of this attempt's files start.
pub fn attempt_prefix(context: &Context) -> String {
    format!("{}-{:010}-", context.lineage, context.claim)
}

pub fn stem(sink: &str, checkpoint: u64, context: &Context) -> String {
    format!("{}{checkpoint:010}-{}-{:02}", attempt_prefix(context), escape(sink), context.worker)
}

pub fn lineage_of(stem: &str) -> &str {
    stem.split('-').next().unwrap_or_default()
}

pub fn file_name(stem: &str, index: u32, extension: &str) -> String {
    format!("{stem}-{index:06}.{extension}")
}

/// Whether `sink` wrote `name` under an earlier claim than this attempt's.
pub fn is_of_earlier_attempt(name: &str, sink: &str, context: &Context) -> bool {
    match name.split('-').collect::<Vec<_>>()[..] {
        [_, claim, _, own, _, _] => own == escape(sink) && claim.parse().is_ok_and(|claim: u64| claim < context.claim),
        _ => false,
    }
}
