//! Checks which sources wait for which.

use super::{Invalid, Source, require};

/// Refuses a `waitFor` that names no stream, or by which a source would wait for itself.
pub(super) fn validate(sources: &[Source]) -> Result<(), Invalid> {
    let field = |index: usize| format!("spec.pipeline.sources[{index}].waitFor");
    let mut awaited = vec![Vec::new(); sources.len()];
    for (index, source) in sources.iter().enumerate() {
        for name in source.wait_for.iter().flat_map(|names| names.iter()) {
            let other = sources.iter().position(|other| other.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
                let names = Vec::from_iter(sources.iter().map(|source| source.name.as_str())).join(", ");
                Invalid::new(field(index), format!("no source is named `{name}`; the sources are: {names}"))
            })?;
            let problem = format!("`{name}` is a lookup table, for which a join waits by itself; remove it");
            require(sources[other].lookup.is_none(), field(index), problem)?;
            awaited[index].push(other);
        }
    }
    for first in 0..sources.len() {
        let (mut paths, mut is_seen) = (vec![vec![first]], vec![false; sources.len()]);
        while let Some(path) = paths.pop() {
            for &next in &awaited[path[path.len() - 1]] {
                let path = [&path[..], &[next]].concat();
                if next == first {
                    let cycle =
                        Vec::from_iter(path.iter().map(|&it| format!("`{}`", sources[it].name))).join(" waits for ");
                    return Err(Invalid::new(
                        field(first),
                        format!("{cycle}, so it would never be read; remove one of these"),
                    ));
                }
                paths.extend((!std::mem::replace(&mut is_seen[next], true)).then_some(path));
            }
        }
    }
    Ok(())
}
