//! Finds the name that was probably meant.

/// How many names a message lists.
const MAX_LISTED: usize = 20;

/// The one of `names` that `name` is most like, unless it takes over three edits, or a third of its letters.
/// Letter case is ignored.
#[doc(hidden)]
pub fn nearest<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let score = |known: &'a str| {
        let lengths = [&name, known].map(|it| it.chars().count());
        let longer = lengths[0].max(lengths[1]).max(1);
        let most = ((longer + 1) / 3).min(3);
        // Comparing takes the product of the lengths.
        let is_worth_comparing = longer <= 256 && lengths[0].abs_diff(lengths[1]) <= most;
        let edits = is_worth_comparing.then(|| strsim::osa_distance(&name, &known.to_lowercase()))?;
        (edits <= most).then_some((edits * 1000 / longer, known))
    };
    names.into_iter().filter_map(score).min_by_key(|(share, _)| *share).map(|(_, known)| known)
}

/// What to write for the unknown `name`: the nearest of `names`, or else any of them.
#[doc(hidden)]
pub fn suggestion<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let mut seen = std::collections::BTreeSet::new();
    let names: Vec<_> = names.into_iter().filter(|name| seen.insert(*name)).collect();
    match (nearest(name, names.iter().copied()), names.split_at_checked(MAX_LISTED)) {
        (Some(near), _) => format!("did you mean `{near}`?"),
        (None, _) if names.is_empty() => "there are none here".into(),
        (None, Some((first, more @ [_, ..]))) => format!("write one of: {} and {} more", first.join(", "), more.len()),
        (None, _) => format!("write one of: {}", names.join(", ")),
    }
}
