//! Makes untrusted text safe for a terminal, and formats numbers, times and paths.

use std::path::Path;
use std::time::Duration;

use proofmark_model::Usage;
use proofmark_secrets::redact;

/// Makes text *inert*: redacts secrets, and removes the control characters that could move the
/// cursor, retitle the window or reorder the text.
pub fn inert(text: &str) -> String {
    let is_active = |letter: char| {
        let is_bidi = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        is_bidi || letter.is_control() && !"\n\t".contains(letter)
    };
    redact(&console::strip_ansi_codes(text)).replace("\r\n", "\n").replace(is_active, "\u{fffd}")
}

/// Like [`inert`], but shows control characters as escapes. Use it for text that the user approves.
pub fn escaped(text: &str) -> String {
    proofmark_gate::report::visible(text).into()
}

/// Like [`inert`], and joins the text into one line.
pub fn line(text: &str) -> String {
    inert(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Like [`line()`], and cuts the text to at most `width` columns.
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

pub fn age(elapsed: Duration) -> String {
    match elapsed.as_secs() / 60 {
        minutes @ ..60 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}

pub fn spent(usage: &Usage) -> String {
    let tokens = tokens(usage.input_tokens.saturating_add(usage.output_tokens));
    match usage.cost {
        Some(cost) => format!("{tokens} tokens, {}", dollars(cost)),
        None => format!("{tokens} tokens"),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        1_000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.2}M", count as f64 / 1e6),
    }
}

pub fn dollars(cost: f64) -> String {
    if cost < 0.1 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}
