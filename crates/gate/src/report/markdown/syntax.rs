//! GitHub Flavored Markdown that no content can break out of.
//!
//! Backslashes do not stop GitHub from acting on a mention or a link. Code does, so whatever is
//! not surely prose is written as code.

use crate::report::text;

const LONGEST_CODE: usize = 300;

pub fn code(content: &str) -> String {
    let content = text::line(content, LONGEST_CODE);
    let ticks = longer_than_any_in(&content, 1);
    let pad = if content.is_empty() || content.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{content}{pad}{ticks}")
}

/// Code in a table, where a pipe ends the cell even between backticks.
pub fn cell(content: &str) -> String {
    // Parsers disagree on a backslash before an escaped pipe, so a word joiner parts them.
    code(content).replace("\\|", "\\\u{2060}|").replace('|', "\\|")
}

pub fn sentence(sentence: &str) -> String {
    let word =
        |word: text::Word| (if word.is_code { code(&word.text) } else { word.text }) + &word.ending;
    text::words(sentence).into_iter().map(word).collect::<String>().trim_end().to_owned()
}

pub fn fenced(language: &str, content: &str) -> String {
    let fence = longer_than_any_in(content, 3);
    format!("{fence}{language}\n{}\n{fence}\n\n", content.trim_end_matches('\n'))
}

/// `summary` is HTML, so it must be our own words.
pub fn folded(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{}\n\n</details>\n\n", body.trim_end())
}

fn longer_than_any_in(content: &str, least: usize) -> String {
    let longest = content.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
