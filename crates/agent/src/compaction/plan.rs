//! What a conversation looks like once it is compacted.

use proofmark_model::{Conversation, Message, Turn};

use crate::excerpt::excerpt_of;
use crate::history::{History, bytes};

const PRUNED: &str = include_str!("pruned.md");
const SUMMARIZE: &str = include_str!("summarize.md");
const SUMMARY: &str = include_str!("summary.md");

/// Less work than this cannot be summarized into anything smaller.
const MIN_WORK_BYTES: usize = 500;
const MAX_SUMMARY_BYTES: usize = 16_000;
/// For each call and each result in the transcript that is summarized.
const PASSAGE_BYTES: usize = 1_000;
const BYTES_PER_WORD: usize = 8;

/// One shrinking of a conversation.
pub(super) struct Plan {
    messages: Vec<Message>,
    user_words: Vec<String>,
    /// The bytes that all but the user's words may take afterwards.
    allowance: usize,
}

impl Plan {
    /// Aims at half of the room that a conversation of `limit` bytes has for work, so that the
    /// next compaction is far off. `None` if there is no such room.
    pub fn within(limit: usize, history: &History) -> Option<Self> {
        let Conversation { messages, .. } = history.conversation();
        let user_words = history.user_words().to_vec();
        let fixed = history.bytes() - bytes(messages) + bytes(&said_by_user(&user_words));
        let room = limit.checked_sub(fixed).filter(|&room| room >= MIN_WORK_BYTES)?;
        let messages = messages.clone();
        Some(Plan { messages, user_words, allowance: room / 2 })
    }

    /// The messages less their oldest tool output, if that is enough. The model has not yet seen
    /// the latest step's.
    pub fn pruned(&self) -> Option<Vec<Message>> {
        let target = self.allowance + bytes(&said_by_user(&self.user_words));
        let mut messages = self.messages.clone();
        let mut size = bytes(&messages);
        for message in &mut messages[..self.latest_step()] {
            if size > target
                && let Message::ToolResult { output, .. } = message
                && output.len() > PRUNED.len()
            {
                size -= bytes(output) - bytes(PRUNED.trim());
                *output = PRUNED.trim().into();
            }
        }
        (size <= target).then_some(messages)
    }

    /// What to ask for a summary, in order of falling size. A transcript can be cut anywhere, and
    /// so be made to fit a window that the conversation itself has outgrown.
    pub fn summary_requests(&self) -> impl Iterator<Item = Message> {
        let words = self.summary_bytes() / BYTES_PER_WORD;
        let instruction = SUMMARIZE.replace("{words}", &words.to_string());
        let transcript = self.transcript();
        let room = self.allowance * 3 / 2 + bytes(&self.user_words);
        let halve = |bytes: &usize| Some(bytes / 2).filter(|&half| half >= MIN_WORK_BYTES);
        std::iter::successors(Some(transcript.len().min(room)), halve).map(move |bytes| {
            Message::User { text: instruction.clone() + &excerpt_of(bytes, transcript.clone()) }
        })
    }

    /// The user's words, then `summary`, then the latest step if it fits. A model that wrote no
    /// summary gets what fits of the transcript.
    pub fn summarized(&self, summary: &str) -> Vec<Message> {
        let notes = if summary.trim().is_empty() { self.transcript() } else { summary.into() };
        let text = SUMMARY.to_owned() + &excerpt_of(self.summary_bytes(), notes);

        let latest = &self.messages[self.latest_step()..];
        let is_users =
            |it: &&Message| matches!(it, Message::User { text } if self.user_words.contains(text));
        let unanswered = latest.iter().filter(is_users).count().min(self.user_words.len());
        let (earlier, later) = self.user_words.split_at(self.user_words.len() - unanswered);

        let mut messages = said_by_user(earlier);
        messages.push(Message::User { text });
        messages.extend(fitted(latest, self.allowance / 2).unwrap_or_default());
        messages.extend(said_by_user(later));
        messages
    }

    fn summary_bytes(&self) -> usize {
        MAX_SUMMARY_BYTES.min(self.allowance / 2)
    }

    /// Where the model's last reply is, or else the end.
    fn latest_step(&self) -> usize {
        let reply = self.messages.iter().rposition(|it| matches!(it, Message::Assistant(_)));
        reply.unwrap_or(self.messages.len())
    }

    fn transcript(&self) -> String {
        let passage = |text: &String| excerpt_of(PASSAGE_BYTES, text.clone());
        let mut entries = Vec::new();
        for message in &self.messages {
            match message {
                Message::User { text } => entries.push(format!("[told] {text}")),
                Message::Assistant(Turn { text, calls, .. }) => {
                    entries.extend((!text.is_empty()).then(|| format!("[you] {text}")));
                    for call in calls {
                        entries.push(format!("[{}] {}", call.name, passage(&call.arguments)));
                    }
                }
                Message::ToolResult { output, .. } => {
                    entries.push(format!("[result] {}", passage(output)));
                }
                _ => {}
            }
        }
        entries.join("\n")
    }
}

/// A reply and its results, with each cut to its share of `limit` if need be.
fn fitted(step: &[Message], limit: usize) -> Option<Vec<Message>> {
    let mut step = step.to_vec();
    step.retain(|message| !matches!(message, Message::User { .. }));
    if bytes(&step) > limit {
        let share = limit / step.len().max(1);
        for message in &mut step {
            if let Message::ToolResult { output, .. } = message {
                *output = excerpt_of(share, std::mem::take(output));
            }
        }
    }
    // A request must not end on the model's own words.
    let has_results = step.len() > 1;
    (has_results && bytes(&step) <= limit).then_some(step)
}

fn said_by_user(words: &[String]) -> Vec<Message> {
    words.iter().map(|text| Message::User { text: text.clone() }).collect()
}
