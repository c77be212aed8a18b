//! The bound on any one text that goes into the conversation.

pub(crate) const MAX_BYTES: usize = 32_000;

/// The text itself if it is within the bound, or else its start and its end.
pub(crate) fn excerpt(mut text: String) -> String {
    if text.len() > MAX_BYTES {
        let start = text.floor_char_boundary(MAX_BYTES / 2);
        let end = text.ceil_char_boundary(text.len() - MAX_BYTES / 2);
        text.replace_range(start..end, &format!("\n[… {} bytes left out …]\n", end - start));
    }
    text
}
