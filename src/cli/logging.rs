//! The binary's own log.

use tracing_subscriber::EnvFilter;

use super::output::Format;

/// The log targets that users write in `RUST_LOG`, and the modules that they stand for. A target comes before any
/// that contains it.
const TARGETS: &[(&str, &str)] = &[
    ("streamjob::checkpoint", "streamjob_checkpoint"),
    ("streamjob::local", "streamjob_control::local"),
    ("streamjob::operator", "streamjob_control::operator"),
    ("streamjob::pipeline::connector", "streamjob_connectors"),
    ("streamjob::pipeline::flow", "streamjob_engine::dataflow"),
    ("streamjob::pipeline::function", "streamjob_engine::operator::function"),
    ("streamjob::pipeline::plan", "streamjob_sql"),
    ("streamjob::pipeline::rows", "streamjob_batch"),
    ("streamjob::pipeline::state", "streamjob_state"),
    ("streamjob::pipeline", "streamjob_engine"),
    ("streamjob::recovery", "streamjob_control::recovery"),
    ("streamjob::worker::flink", "streamjob_worker::workloads::flink"),
    ("streamjob::worker::process", "streamjob_worker::workloads::process"),
    ("streamjob::worker::program", "streamjob_worker::workloads::program"),
    ("streamjob::worker", "streamjob_worker"),
];

/// Logs to standard error. `default_filter` applies if `RUST_LOG` is unset or invalid.
pub fn init(format: Format, default_filter: &str) {
    let chosen = std::env::var(EnvFilter::DEFAULT_ENV).ok().and_then(|text| EnvFilter::try_new(translate(&text)).ok());
    let filter = chosen.unwrap_or_else(|| EnvFilter::new(default_filter));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(false);
    match format {
        Format::Text => logs.with_target(false).init(),
        Format::Json => logs.json().flatten_event(true).init(),
    }
}

/// Rewrites each `streamjob::…` target of a filter as the modules that it stands for.
fn translate(filter: &str) -> String {
    let (mut implied, mut written) = (Vec::new(), Vec::new());
    for directive in filter.split(',') {
        let (target, rest) = directive.split_at(directive.find(['[', '=']).unwrap_or(directive.len()));
        // As in `EnvFilter`, a target selects every target that starts with it.
        if target.starts_with("streamjob::") {
            let contained = TARGETS.iter().filter(|(name, _)| *name != target && name.starts_with(target));
            implied.extend(contained.map(|(_, module)| format!("{module}{rest}")));
        }
        let moved =
            TARGETS.iter().find_map(|(name, module)| Some(format!("{module}{}", directive.strip_prefix(name)?)));
        written.push(moved.unwrap_or_else(|| directive.into()));
    }
    // Of two directives for one target the later wins, and that must be the one that names it.
    [implied, written].concat().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_targets_select_the_crates_that_hold_their_code() {
        for (filter, translated) in [
            ("warn,streamjob::operator=debug", "warn,streamjob_control::operator=debug"),
            ("streamjob::operator::lease[span]=trace", "streamjob_control::operator::lease[span]=trace"),
            ("streamjob::local,streamjob::checkpoint=trace", "streamjob_control::local,streamjob_checkpoint=trace"),
            ("streamjob::worker::flink=debug", "streamjob_worker::workloads::flink=debug"),
            ("streamjob::pipeline::connector::kafka=debug", "streamjob_connectors::kafka=debug"),
            (
                "streamjob::pipeline=debug",
                "streamjob_connectors=debug,streamjob_engine::dataflow=debug,streamjob_engine::operator::function=debug,\
                 streamjob_sql=debug,streamjob_batch=debug,streamjob_state=debug,streamjob_engine=debug",
            ),
        ] {
            assert_eq!(translate(filter), translated);
        }
    }

    #[test]
    fn other_directives_are_left_as_they_are() {
        for filter in ["", "info", "warn,streamjob=info,kube=debug", "streamjob_worker=debug", "streamjob::cli=off"] {
            assert_eq!(translate(filter), filter);
        }
    }

    #[test]
    fn the_narrower_target_wins_in_either_order() {
        let (wide, narrow) = ("streamjob::pipeline=debug", "streamjob::pipeline::connector=warn");
        for filter in [format!("{wide},{narrow}"), format!("{narrow},{wide}")] {
            let parsed = EnvFilter::try_new(translate(&filter)).unwrap().to_string();
            assert!(parsed.contains("streamjob_connectors=warn") && !parsed.contains("connectors=debug"), "{parsed}");
        }
    }
}
