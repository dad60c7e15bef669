//! Works out, for each source, the period at whose multiples the windows over it can end.
//!
//! A watermark closes a window only when it passes such a multiple.

use std::collections::BTreeSet;

use crate::plan::{Op, Plan};

pub fn run(plan: &mut Plan) {
    // For each node so far, the sources that its rows come from.
    let mut upstream: Vec<BTreeSet<usize>> = Vec::new();
    for node in &plan.nodes {
        let sources = match &node.op {
            Op::Source(source) => BTreeSet::from([*source]),
            op => op.inputs().iter().flat_map(|&input| &upstream[input]).copied().collect(),
        };
        if let Op::GroupBy(_, group_by) = &node.op
            && let Some(group_window) = &group_by.window
        {
            for &source in &sources {
                let period = &mut plan.sources[source].window_period;
                *period = group_window.window.common_period(*period);
            }
        }
        upstream.push(sources);
    }
}
