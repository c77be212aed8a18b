//! Sanitizes untrusted text, so that it cannot control the terminal or page that displays it.

use std::borrow::Cow;
use std::sync::LazyLock;

use proofmark_secrets::redact;
use regex::{Captures, Regex};

use crate::text::pattern;

/// Redacts secrets, and writes out as `⟨U+…⟩` each character that moves the cursor, reorders a line
/// or is invisible.
pub fn visible(text: &str) -> Cow<'_, str> {
    // Zero-width joiners and non-joiners are kept, since emoji and several scripts need them.
    static UNSEEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}--[\n\t\u{200C}\u{200D}]]"));
    let spelled = |found: &Captures| {
        found[0].chars().map(|it| format!("⟨U+{:04X}⟩", u32::from(it))).collect::<String>()
    };
    match redact(text) {
        Cow::Borrowed(text) => UNSEEN.replace_all(text, spelled),
        Cow::Owned(text) => UNSEEN.replace_all(&text, spelled).into_owned().into(),
    }
}

/// Sanitizes `text`, puts it on one line and clips it to `limit` characters.
pub fn line(text: &str, limit: usize) -> String {
    visible(&clipped(&redact(text), limit)).replace('\n', "↵")
}

/// Sanitizes a command's output and removes its ANSI colour codes.
pub fn output(text: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m"));
    visible(&COLOUR.replace_all(text, "").replace("\r\n", "\n")).into_owned()
}

pub fn clipped(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The last `limit` characters of `text`. A failing command usually says why at its end.
pub fn last(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth_back(limit) {
        Some((before, letter)) => format!("…{}", &text[before + letter.len_utf8()..]).into(),
        None => text.into(),
    }
}

/// One word of a sentence, or one span in backticks.
pub struct SentenceToken {
    pub text: String,
    /// Whether to show it as code: it was in backticks, or is a path, test id or anything else that
    /// is not a plain word.
    pub is_code: bool,
    /// The punctuation and space that follow it.
    pub ending: String,
}

/// Splits one of our messages, which may quote untrusted text, into plain words and code.
pub fn words(sentence: &str) -> Vec<SentenceToken> {
    const LONGEST: usize = 2_000;
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:`(?<quoted>[^`]+)`|(?<bare>\S+?))(?<stop>[.,:;?]?)(?: |$)"));
    static PROSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\(?[\pL\pN]+(['-]\pL+)*\)?$"));
    let sentence = line(&sentence.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST);
    let word = |found: Captures| {
        let text = found.name("quoted").map_or_else(|| &found["bare"], |it| it.as_str());
        SentenceToken {
            is_code: found.name("quoted").is_some() || !PROSE.is_match(text),
            text: text.to_owned(),
            ending: format!("{} ", &found["stop"]),
        }
    };
    WORD.captures_iter(&sentence).map(word).collect()
}

/// A count with its noun, such as "1 test" or "2 tests".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out_and_writing_is_left_alone() {
        assert_eq!(visible("a\u{202e}b\x1b[2J\r"), "a⟨U+202E⟩b⟨U+001B⟩[2J⟨U+000D⟩");
        assert_eq!(visible("שלום\t👩‍💻\n"), "שלום\t👩‍💻\n");
    }

    #[test]
    fn output_loses_its_colours_only() {
        assert_eq!(output("\x1b[1;31mno\x1b[0m\r\n\x1b[A"), "no\n⟨U+001B⟩[A");
    }

    #[test]
    fn whatever_is_not_a_plain_word_is_code() {
        let words = words("`make test` (exit 1), per-test\n a/b.py, @you GH-1 www.a.org *x* it's.");
        let code: Vec<_> = words.iter().filter(|it| it.is_code).map(|it| &it.text).collect();
        assert_eq!(code, ["make test", "a/b.py", "@you", "GH-1", "www.a.org", "*x*"]);
    }
}
