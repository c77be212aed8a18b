//! The bound on any one text that goes into the conversation.

pub(crate) const MAX_BYTES: usize = 32_000;

/// The text itself if it is within the bound, or else its start and its end.
pub(crate) fn excerpt(text: String) -> String {
    excerpt_of(MAX_BYTES, text)
}

pub(crate) fn excerpt_of(bytes: usize, mut text: String) -> String {
    // First, or the cut could leave half of a secret.
    proofmark_secrets::redact_in_place(&mut text);
    if text.len() > bytes {
        let start = text.floor_char_boundary(bytes / 2);
        let end = text.ceil_char_boundary(text.len() - bytes / 2);
        text.replace_range(start..end, &format!("\n[… {} bytes left out …]\n", end - start));
    }
    text
}
