//! Keeps `write_file` from overwriting text that the model has never read.
//!
//! The check searches the conversation itself, not a list of files that were read. So it stays
//! right after a resume or a compaction, for a file that was read in pages or printed by a command,
//! and for a file that has changed since it was read.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use proofmark_model::Message;
use serde_json::Value;

/// The lines that `edit_file` has produced. They count as seen, although the conversation may hold
/// only the part of a line that was replaced.
#[derive(Debug, Default)]
pub(crate) struct EditedLines(Mutex<HashSet<String>>);

impl EditedLines {
    /// Records the lines that an edit added. Both texts must be redacted, as the model would see
    /// them.
    pub fn note(&self, before: &str, after: &str) {
        let old: HashSet<_> = lines(before).collect();
        let new = lines(after).filter(|line| !old.contains(line)).map(String::from);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(new);
    }
}

/// The number of the first line of `old` that is missing from `new` and that the model has not
/// seen. The last reply in `messages` must be the one that asks for the write.
pub fn first_unseen(
    old: &str,
    new: &str,
    messages: &[Message],
    edited: &EditedLines,
) -> Option<usize> {
    let mut unseen: HashSet<_> = lines(old).collect();
    let mut mark_seen = |text: &str| {
        for line in lines(text) {
            let number =
                line.split_once('\t').filter(|(number, _)| number.parse::<usize>().is_ok());
            unseen.remove(number.map_or(line, |(_, text)| text.trim()));
            unseen.remove(line);
        }
    };
    mark_seen(new);
    edited.0.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|line| mark_seen(line));
    // Skip the results of this reply's other calls, since the model has not read them yet.
    let asking =
        messages.iter().rposition(|it| matches!(it, Message::Assistant(_))).map_or(0, |at| at + 1);
    for message in &messages[..asking] {
        match message {
            Message::User { text } | Message::ToolResult { output: text, .. } => mark_seen(text),
            Message::Image(_) => {}
            Message::Assistant(reply) => {
                let arguments =
                    reply.calls.iter().flat_map(|it| serde_json::from_str::<Value>(&it.arguments));
                for call in arguments {
                    ["content", "new", "command"]
                        .iter()
                        .filter_map(|key| call[key].as_str())
                        .for_each(&mut mark_seen);
                }
            }
        }
    }
    old.lines().position(|line| lines(line).any(|it| unseen.contains(it))).map(|index| index + 1)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
}
