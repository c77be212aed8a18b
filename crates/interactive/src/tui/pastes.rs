//! Long pastes, each of which the editor shows as a label of one line.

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
            lines if lines > MAX_LINES => format!("{lines} lines"),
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
    pub fn folded(&self, message: &str) -> String {
        let pastes = self.0.iter().rev().filter(|(_, paste)| !paste.trim().is_empty());
        pastes.fold(message.into(), |text, (label, paste)| {
            text.replace(paste, label).replace(paste.trim(), label)
        })
    }

    /// The label with which `text` ends, if any.
    pub fn label_ending(&self, text: &str) -> Option<&str> {
        self.0.iter().map(|(label, _)| &**label).find(|label| text.ends_with(label))
    }
}
