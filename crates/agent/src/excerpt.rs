//! Shortens long text, such as a command's output, before it goes into the conversation.

pub(crate) const MAX_BYTES: usize = 32_000;

/// Redacts `text` and, if it is longer than [`MAX_BYTES`], keeps only its start and its end.
pub(crate) fn excerpt(text: String) -> String {
    excerpt_of(MAX_BYTES, text)
}

/// Like [`excerpt`], with a limit of `bytes`.
pub(crate) fn excerpt_of(bytes: usize, mut text: String) -> String {
    // Redact before cutting, or the cut could leave half of a secret that is no longer recognised.
    proofmark_secrets::redact_in_place(&mut text);
    if text.len() > bytes {
        let start = text.floor_char_boundary(bytes / 2);
        let end = text.ceil_char_boundary(text.len() - bytes / 2);
        text.replace_range(start..end, &format!("\n[… {} bytes left out …]\n", end - start));
    }
    text
}
