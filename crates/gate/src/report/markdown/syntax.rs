//! Writes GitHub Flavored Markdown so that untrusted content cannot break out of its markup.
//!
//! GitHub acts on a mention or a link even after a backslash, but not inside code. Anything that is
//! not certainly a plain word is therefore written as code.

use crate::report::text;

const LONGEST_CODE: usize = 300;

pub fn code(content: &str) -> String {
    let content = text::line(content, LONGEST_CODE);
    let ticks = longer_than_any_in(&content, 1);
    let pad = if content.is_empty() || content.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{content}{pad}{ticks}")
}

/// Inline code for a table cell, where an unescaped `|` ends the cell even between backticks.
pub fn cell(content: &str) -> String {
    // Parsers disagree about a backslash before an escaped pipe, so a word joiner separates the
    // two.
    code(content).replace("\\|", "\\\u{2060}|").replace('|', "\\|")
}

pub fn sentence(sentence: &str) -> String {
    let word = |word: text::SentenceToken| {
        (if word.is_code { code(&word.text) } else { word.text }) + &word.ending
    };
    text::words(sentence).into_iter().map(word).collect::<String>().trim_end().to_owned()
}

pub fn fenced(language: &str, content: &str) -> String {
    let fence = longer_than_any_in(content, 3);
    format!("{fence}{language}\n{}\n{fence}\n\n", content.trim_end_matches('\n'))
}

/// A collapsed `<details>` block. `summary` is not escaped, so it must not hold untrusted text.
pub fn folded(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{}\n\n</details>\n\n", body.trim_end())
}

fn longer_than_any_in(content: &str, least: usize) -> String {
    let longest = content.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
