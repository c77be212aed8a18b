//! Substitutes the arguments of a slash command into the text of a skill or custom command.

use regex::{Captures, Regex};

/// Replaces `$ARGUMENTS` with all the arguments, and `$ARGUMENTS[0]` with the first. `$1` is also
/// the first, unless the text has `$0` too, since other agents count from either 0 or 1. If no
/// placeholder is replaced, the arguments are appended to the text.
pub(super) fn substitute(text: &str, arguments: &str) -> String {
    let placeholders =
        Regex::new(r"\$ARGUMENTS(?:\[(\d)\])?|\$(\d)\b").expect("the pattern is valid");
    let words = shlex::split(arguments)
        .unwrap_or_else(|| arguments.split_whitespace().map(Into::into).collect());
    let first = usize::from(!text.contains("$0"));
    let mut is_placed = false;
    let filled = placeholders.replace_all(text, |placeholder: &Captures| {
        let number = |group| placeholder.get(group)?.as_str().parse::<usize>().ok();
        let word = match number(1).or(number(2).map(|number| number.saturating_sub(first))) {
            Some(index) => words.get(index).map(String::as_str),
            None => Some(arguments),
        };
        is_placed |= word.is_some();
        word.unwrap_or(&placeholder[0]).to_owned()
    });
    match is_placed || arguments.is_empty() {
        true => filled.into(),
        false => format!("{filled}\n\n{arguments}"),
    }
}
