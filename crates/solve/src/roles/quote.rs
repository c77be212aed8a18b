//! Looks up a model's quote in the task. Models often drop or add Markdown marks when they quote.

use std::collections::HashSet;
use std::sync::LazyLock;

use proofmark_gate::review::find_quote;
use regex::Regex;

/// Emphasis, code and escape marks, a link's brackets and address, and what starts a heading, a
/// block quote or a list item.
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t]*(?:[#>]+|[-+*]|\d{1,3}[.)])[ \t]|\]\([^)\s]*\)|[*_`~\\\[\]]")
        .expect("the pattern is valid")
});

/// Returns the task's own words for `quote`, which the verdict's exact lookup will find. If the task
/// has none, returns what to tell the model.
pub fn locate(task: &str, quote: &str) -> Result<String, String> {
    if !find_quote(task, quote).is_empty() {
        return Ok(quote.into());
    }
    let (plain, offsets) = without_marks(task);
    let found = find_quote(&plain, &without_marks(quote).0).into_iter();
    let mut spans = found.map(|range| &task[offsets[range.start]..=offsets[range.end - 1]]);
    spans.find(|span| !find_quote(task, span).is_empty()).map(Into::into).ok_or_else(|| {
        let nearest = nearest(task, quote).map(|it| format!(" Its nearest words are {it:?}."));
        format!("The task does not say {quote:?}.{}", nearest.unwrap_or_default())
    })
}

/// Returns `text` without Markdown marks, and for each byte that is left, its offset in `text`.
fn without_marks(text: &str) -> (String, Vec<usize>) {
    let (mut plain, mut offsets, mut start) = (String::new(), Vec::new(), 0);
    for mark in MARKS.find_iter(text).map(|it| it.range()).chain(Some(text.len()..text.len())) {
        plain += &text[start..mark.start];
        offsets.extend(start..mark.start);
        start = mark.end;
    }
    (plain, offsets)
}

/// The stretch of the task, as long as the quote, that has most of its words. It must have half.
fn nearest(task: &str, quote: &str) -> Option<String> {
    let bare = |word: &str| word.replace(|it: char| !it.is_alphanumeric(), "").to_lowercase();
    let wanted: HashSet<_> = quote.split_whitespace().map(bare).collect();
    let words: Vec<_> =
        task.split_whitespace().map(|it| (it, wanted.contains(&bare(it)))).collect();
    let length = quote.split_whitespace().count().min(words.len()).max(1);
    let shared =
        |window: &&[(&str, bool)]| window.iter().filter(|(_, is_shared)| *is_shared).count();
    let best =
        words.windows(length).rev().max_by_key(shared).filter(|it| shared(it) * 2 >= length)?;
    Some(best.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASK: &str = "## Bug\n`total()` must **never** round é, as [the docs](https://example.org) say.\n\
                        > It fails for\n> empty\\_carts too.";

    #[test]
    fn a_quote_may_differ_in_markdown_marks() {
        for (quote, words) in [
            ("must **never** round", "must **never** round"),
            ("total() must never round é", "total()` must **never** round é"),
            ("*round* é, as the docs say", "round é, as [the docs](https://example.org) say"),
            ("It fails for `empty_carts`", "It fails for\n> empty\\_carts"),
        ] {
            assert_eq!(locate(TASK, quote).as_deref(), Ok(words));
        }
    }

    #[test]
    fn other_words_are_refused_with_the_nearest() {
        let nearest = r#"The task does not say "total() must always round". Its nearest words are "`total()` must **never** round"."#;
        for (quote, problem) in [
            ("total() must always round", nearest),
            ("Log every call", r#"The task does not say "Log every call"."#),
        ] {
            assert_eq!(locate(TASK, quote), Err(problem.into()));
        }
    }
}
