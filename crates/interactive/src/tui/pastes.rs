//! Long pastes, each of which the editor shows as a label of one line.

use std::ops::Range;

use proofmark_agent::{UserMessage, may_name_an_image};
use proofmark_app::display::text;

use super::editor::normalized;

const MAX_LINES: usize = 8;
const MAX_BYTES: usize = 1_000;

/// The label and the text of each long paste of this session.
#[derive(Default)]
pub struct Pastes(Vec<(String, String)>);

impl Pastes {
    /// What the editor should hold for `pasted`: the text itself, or a label if it is long.
    pub fn add(&mut self, pasted: &str) -> String {
        let pasted = normalized(pasted);
        let size = match pasted.lines().count() {
            lines if lines > MAX_LINES || lines > 1 && could_act(&pasted) => {
                format!("{lines} lines")
            }
            _ if pasted.len() > MAX_BYTES => {
                format!("{} characters", text::tokens(pasted.chars().count() as u64))
            }
            _ => return pasted,
        };
        let label = format!("[Paste {}: {size}]", self.0.len() + 1);
        self.0.push((label.clone(), pasted));
        label
    }

    /// `draft` with each label replaced by its paste.
    pub fn expanded(&self, draft: &str) -> String {
        let found =
            self.0.iter().filter_map(|(label, paste)| Some((draft.find(label)?, label, paste)));
        // The paste itself is not searched again, since it may quote a label.
        match found.min_by_key(|(at, ..)| *at) {
            Some((at, label, paste)) => {
                [&draft[..at], paste, &self.expanded(&draft[at + label.len()..])].concat()
            }
            None => draft.into(),
        }
    }

    /// `message` with each paste replaced by its label.
    fn folded(&self, message: &str) -> String {
        let pastes = self.0.iter().rev().filter(|(_, paste)| !paste.trim().is_empty());
        pastes.fold(message.into(), |text, (label, paste)| {
            text.replace(paste, label).replace(paste.trim(), label)
        })
    }

    /// What the editor should hold for an entry of the history, which has its pastes in full.
    pub fn recalled(&mut self, entry: &str) -> String {
        let draft = self.folded(entry);
        if draft.contains('\n') && could_act(&draft) {
            self.add(&self.expanded(&draft))
        } else {
            draft
        }
    }

    pub fn message(&self, draft: &str) -> UserMessage {
        UserMessage { text: self.expanded(draft).trim().into(), typed: draft.into() }
    }

    /// Where the labels are in `draft`.
    pub fn spans(&self, draft: &str) -> Vec<Range<usize>> {
        let found = self.0.iter().flat_map(|(label, _)| draft.match_indices(label));
        found.map(|(at, label)| at..at + label.len()).collect()
    }
}

/// Whether `text`, if the user had typed it, could run a command or send an image. A log may do
/// either by chance.
fn could_act(text: &str) -> bool {
    text.trim_start().starts_with('!') || may_name_an_image(text)
}
