//! Makes outside text and figures fit to show.

use std::path::Path;
use std::time::Duration;

use proofmark_model::Usage;

/// Text that cannot move the cursor, retitle the window or reorder itself.
pub fn inert(text: &str) -> String {
    let is_active = |letter: char| {
        let is_bidi = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        is_bidi || letter.is_control() && !"\n\t".contains(letter)
    };
    console::strip_ansi_codes(text).replace("\r\n", "\n").replace(is_active, "\u{fffd}")
}

/// Inert, and on one line.
pub fn line(text: &str) -> String {
    inert(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// One line of at most `width` columns.
pub fn clipped(text: &str, width: usize) -> String {
    console::truncate_str(&line(text), width, "…").into_owned()
}

/// A path as it would be typed in a shell.
pub fn path(path: &Path) -> String {
    let text = inert(&path.to_string_lossy());
    shlex::try_quote(&text).map_or_else(|_| text.clone(), Into::into)
}

pub fn clock(elapsed: Duration) -> String {
    format!("{}:{:02}", elapsed.as_secs() / 60, elapsed.as_secs() % 60)
}

pub fn spent(usage: &Usage) -> String {
    let tokens = match usage.input_tokens.saturating_add(usage.output_tokens) {
        count @ ..1_000 => format!("{count} tokens"),
        count @ ..1_000_000 => format!("{:.1}k tokens", count as f64 / 1e3),
        count => format!("{:.2}M tokens", count as f64 / 1e6),
    };
    match usage.cost {
        Some(cost) if cost < 0.1 => format!("{tokens}, ${cost:.4}"),
        Some(cost) => format!("{tokens}, ${cost:.2}"),
        None => tokens,
    }
}
