//! Users' values and text, cut to fit a message.

/// A value in quotes, cut to a length that fits a message.
pub fn quoted(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &value[..end]),
        None => format!("{value:?}"),
    }
}

/// An error's text, short enough to leave room in a worker's report for the way out.
pub fn shorten(text: &str) -> String {
    const MAX_BYTES: usize = 800;
    let kept = &text[..text.floor_char_boundary(MAX_BYTES)];
    if kept.len() < text.len() { format!("{kept}...") } else { kept.to_owned() }
}
