//! Works out, for each source, the period at whose multiples the windows over it can end.
//!
//! A watermark closes a window only when it passes such a multiple. The folders of a sink with a `successFile` count as
//! windows, so that a partition which keeps them open is named too.

use std::collections::BTreeSet;

use crate::{
    plan::{Op, Plan},
    types::MICROS_PER_DAY,
    window::Window,
};

pub fn run(plan: &mut Plan) {
    // For each node so far, the sources that its rows come from.
    let mut upstream: Vec<BTreeSet<usize>> = Vec::new();
    for node in &plan.nodes {
        let sources = match &node.op {
            Op::Source(source) => BTreeSet::from([*source]),
            Op::ProcessingTime(..) => BTreeSet::new(),
            op => op.inputs().iter().flat_map(|&input| &upstream[input]).copied().collect(),
        };
        for &source in &sources {
            let period = &mut plan.sources[source].window_period;
            *period = match &node.op {
                Op::AssignWindows(_, assigned) => assigned.windows.common_period(*period),
                Op::GroupBy(_, group_by) => match &group_by.window {
                    Some(own) if own.window != Window::INSTANT => own.window.common_period(*period),
                    _ => *period,
                },
                _ => *period,
            };
        }
        upstream.push(sources);
    }
    for (node, sink) in &plan.sinks {
        let Some(folders) = sink.spec.file.as_ref().and_then(|file| file.success_file.as_ref()) else { continue };
        let size = folders.length.and_then(|it| it.std().as_micros().try_into().ok()).unwrap_or(MICROS_PER_DAY);
        // Folders start at a midnight or a full hour, which in a zone may be any quarter of an hour.
        let slide = if folders.time_zone.is_some() { MICROS_PER_DAY / 96 } else { MICROS_PER_DAY };
        for &source in &upstream[*node] {
            let period = &mut plan.sources[source].window_period;
            *period = Window { slide, size }.common_period(*period);
        }
    }
}
