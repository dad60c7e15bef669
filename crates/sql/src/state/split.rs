//! Splits fingerprints and definitions into their parts.
//!
//! Neither text escapes anything, so a literal or a column's name may hold what looks like a separator.
//! A cut counts only if it leaves no bracket or quote open, and a text that leaves doubt is not split.

/// The aggregates and the keys of `aggregates by (keys)`.
pub fn halves(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_suffix(')')?;
    if let Some(keys) = text.strip_prefix("by (") {
        return Some(("", keys));
    }
    let mut cuts: Vec<_> = text.match_indices(" by (").map(|(at, by)| (&text[..at], &text[at + by.len()..])).collect();
    if cuts.len() > 1 {
        cuts.retain(|(aggregates, keys)| is_balanced(aggregates) && is_balanced(keys));
    }
    (cuts.len() == 1).then(|| cuts[0])
}

/// The items of a list whose length is unknown. `may_cut` is given the text before and after each comma, and must
/// hold for every comma between two items. `None` if it also holds for one inside brackets or quotes.
pub fn items(list: &str, may_cut: impl Fn(&str, &str) -> bool) -> Option<Vec<&str>> {
    let items = cut(list, may_cut);
    (items.len() < 2 || items.iter().all(|item| is_balanced(item))).then_some(items)
}

/// The items of a list that is known to have `count` of them.
pub fn counted_items(list: &str, count: usize, may_start: impl Fn(&str) -> bool) -> Option<Vec<&str>> {
    let items = cut(list, |before, after| count > 1 && may_start(after) && is_balanced(before));
    (items.len() == count && (count < 2 || items.iter().all(|item| is_balanced(item)))).then_some(items)
}

fn cut(list: &str, may_cut: impl Fn(&str, &str) -> bool) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (at, comma) in list.match_indices(", ") {
        if may_cut(&list[start..at], &list[at + comma.len()..]) {
            items.push(&list[start..at]);
            start = at + comma.len();
        }
    }
    items.extend((!list.is_empty()).then(|| &list[start..]));
    items
}

/// Whether all parentheses and quotes are closed. An apostrophe within a word, as in `'O'Hare'`, is not a quote.
fn is_balanced(text: &str) -> bool {
    let bytes = text.as_bytes();
    let (mut depth, mut is_quoted) = (0_usize, false);
    for (at, byte) in bytes.iter().enumerate() {
        match (byte, is_quoted) {
            (b'\'', false) => is_quoted = at == 0 || b" ([".contains(&bytes[at - 1]),
            (b'\'', true) => is_quoted = bytes.get(at + 1).is_some_and(|next| !b" )],".contains(next)),
            (b'(', false) => depth += 1,
            (b')', false) if depth == 0 => return false,
            (b')', false) => depth -= 1,
            _ => {}
        }
    }
    depth == 0 && !is_quoted
}
