//! Works out which sources wait for the first snapshot of which.
//!
//! `waitFor` always holds, and its validation has refused cycles. A wait that lowering added for a join is dropped
//! where it would close one, as when two sources each look up the other.

use std::mem::take;

use crate::plan::{Plan, SourcePlan};

pub fn run(plan: &mut Plan) {
    let sources = &mut plan.sources;
    let mut waits = Vec::new();
    for (waiting, source) in sources.iter().enumerate() {
        let named = source.spec.wait_for.iter().flat_map(|names| names.iter());
        let awaited = named.filter_map(|name| sources.iter().position(|it| it.spec.name.eq_ignore_ascii_case(name)));
        waits.extend(awaited.map(|awaited| (waiting, awaited)));
    }
    for (waiting, source) in sources.iter_mut().enumerate() {
        waits.extend(take(&mut source.waits_for).into_iter().map(|awaited| (waiting, awaited)));
    }
    for (waiting, awaited) in waits {
        if !depends_on(sources, awaited, waiting) && !sources[waiting].waits_for.contains(&awaited) {
            sources[waiting].waits_for.push(awaited);
        }
    }
}

/// Whether `source` is `other`, or waits for it by any way.
fn depends_on(sources: &[SourcePlan], source: usize, other: usize) -> bool {
    let (mut next, mut is_seen) = (vec![source], vec![false; sources.len()]);
    while let Some(source) = next.pop() {
        if !std::mem::replace(&mut is_seen[source], true) {
            next.extend(&sources[source].waits_for);
        }
    }
    is_seen[other]
}
