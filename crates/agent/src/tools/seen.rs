//! Whether the model has seen all that a write would replace.
//!
//! The conversation itself is the record, so the answer is right after a resume or a compaction, for
//! a file that was read in pages or printed by a command, and for one that has changed since.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use proofmark_model::Message;
use serde_json::Value;

/// Lines that the model's edits have made, of which its calls held only a part.
#[derive(Debug, Default)]
pub(crate) struct EditedLines(Mutex<HashSet<String>>);

impl EditedLines {
    /// Both texts are redacted, as the model would see them.
    pub fn note(&self, before: &str, after: &str) {
        let old: HashSet<_> = lines(before).collect();
        let new = lines(after).filter(|line| !old.contains(line)).map(String::from);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(new);
    }
}

/// The number of the first line of `old` that `new` drops, and that the model has not seen. The last
/// reply among `messages` is the one that asks for the write.
pub fn first_unseen(
    old: &str,
    new: &str,
    messages: &[Message],
    edited: &EditedLines,
) -> Option<usize> {
    let mut unseen: HashSet<_> = lines(old).collect();
    let mut strike = |text: &str| {
        for line in lines(text) {
            let number =
                line.split_once('\t').filter(|(number, _)| number.parse::<usize>().is_ok());
            unseen.remove(number.map_or(line, |(_, text)| text.trim()));
            unseen.remove(line);
        }
    };
    strike(new);
    edited.0.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|line| strike(line));
    // The results of the same reply's other calls have yet to reach the model.
    let asking =
        messages.iter().rposition(|it| matches!(it, Message::Assistant(_))).map_or(0, |at| at + 1);
    for message in &messages[..asking] {
        match message {
            Message::User { text } | Message::ToolResult { output: text, .. } => strike(text),
            Message::Assistant(turn) => {
                let arguments =
                    turn.calls.iter().flat_map(|it| serde_json::from_str::<Value>(&it.arguments));
                for call in arguments {
                    ["content", "new", "command"]
                        .iter()
                        .filter_map(|key| call[key].as_str())
                        .for_each(&mut strike);
                }
            }
            _ => {}
        }
    }
    old.lines().position(|line| lines(line).any(|it| unseen.contains(it))).map(|index| index + 1)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
}
