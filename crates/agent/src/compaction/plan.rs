//! Computes the shorter list of messages that replaces a conversation when it is compacted.

use proofmark_model::{Conversation, Message, ModelReply};

use crate::excerpt::excerpt_of;
use crate::history::{History, bytes, message_bytes, messages_bytes};

const PRUNED: &str = include_str!("pruned.md");
const SUMMARIZE: &str = include_str!("summarize.md");
const SUMMARY: &str = include_str!("summary.md");

/// A summary of fewer bytes than this would be no shorter than the messages that it replaces.
const MIN_WORK_BYTES: usize = 500;
const MAX_SUMMARY_BYTES: usize = 16_000;
/// In the transcript that is summarized, each call and each result is cut to this many bytes.
const EXCERPT_BYTES: usize = 1_000;
const BYTES_PER_WORD: usize = 8;

/// The input and the size target of one compaction.
pub(super) struct CompactionPlan {
    messages: Vec<Message>,
    user_messages: Vec<String>,
    /// How many bytes the messages may take after compaction, not counting the user's own messages.
    allowance: usize,
}

impl CompactionPlan {
    /// Plans a compaction for a conversation that may take `limit` bytes. The system prompt, tools
    /// and user messages always stay. The other messages get half of the remaining space, so that
    /// the next compaction is not needed soon. Returns `None` if too little space remains.
    pub fn within(limit: usize, history: &History) -> Option<Self> {
        let Conversation { messages, .. } = history.conversation();
        let user_messages = history.user_messages().to_vec();
        let fixed = history.bytes() - messages_bytes(messages)
            + messages_bytes(&as_user_messages(&user_messages));
        let room = limit.checked_sub(fixed).filter(|&room| room >= MIN_WORK_BYTES)?;
        let messages = messages.clone();
        Some(CompactionPlan { messages, user_messages, allowance: room / 2 })
    }

    /// The messages with their oldest tool output and images removed, or `None` if that does not reach the
    /// target. The latest step's output always stays, because the model has not read it yet.
    pub fn pruned(&self) -> Option<Vec<Message>> {
        let target = self.allowance + messages_bytes(&as_user_messages(&self.user_messages));
        let mut messages = self.messages.clone();
        let mut size = messages_bytes(&messages);
        for message in &mut messages[..self.latest_step()] {
            if size > target
                && let Message::ToolResult { output, .. } = message
                && output.len() > PRUNED.len()
            {
                size -= bytes(output) - bytes(PRUNED.trim());
                *output = PRUNED.trim().into();
            } else if size > target && matches!(message, Message::Image(_)) {
                let before = message_bytes(message);
                message.leave_out_image();
                size = size + message_bytes(message) - before;
            }
        }
        (size <= target).then_some(messages)
    }

    /// Requests for a summary, each with half as much of the transcript as the one before. Unlike a
    /// conversation, a plain-text transcript can be cut anywhere, so it can fit a context window
    /// that the conversation has outgrown.
    pub fn summary_requests(&self) -> impl Iterator<Item = Message> {
        let words = self.summary_bytes() / BYTES_PER_WORD;
        let instruction = SUMMARIZE.replace("{words}", &words.to_string());
        let transcript = self.transcript();
        let room = self.allowance * 3 / 2 + bytes(&self.user_messages);
        let halve = |bytes: &usize| Some(bytes / 2).filter(|&half| half >= MIN_WORK_BYTES);
        std::iter::successors(Some(transcript.len().min(room)), halve).map(move |bytes| {
            Message::User { text: instruction.clone() + &excerpt_of(bytes, transcript.clone()) }
        })
    }

    /// The user's messages, then `summary`, then the latest step if it fits. If `summary` is empty,
    /// an excerpt of the transcript takes its place.
    pub fn summarized(&self, summary: &str) -> Vec<Message> {
        let notes = if summary.trim().is_empty() { self.transcript() } else { summary.into() };
        let text = SUMMARY.to_owned() + &excerpt_of(self.summary_bytes(), notes);

        let latest = &self.messages[self.latest_step()..];
        let is_users = |it: &&Message| matches!(it, Message::User { text } if self.user_messages.contains(text));
        let unanswered = latest.iter().filter(is_users).count().min(self.user_messages.len());
        let (earlier, later) = self.user_messages.split_at(self.user_messages.len() - unanswered);

        let mut messages = as_user_messages(earlier);
        messages.push(Message::User { text });
        messages.extend(step_within(latest, self.allowance / 2).unwrap_or_default());
        messages.extend(as_user_messages(later));
        messages
    }

    fn summary_bytes(&self) -> usize {
        MAX_SUMMARY_BYTES.min(self.allowance / 2)
    }

    /// The index of the model's last reply, or the number of messages if there is no reply.
    fn latest_step(&self) -> usize {
        let reply = self.messages.iter().rposition(|it| matches!(it, Message::Assistant(_)));
        reply.unwrap_or(self.messages.len())
    }

    fn transcript(&self) -> String {
        let shortened = |text: &String| excerpt_of(EXCERPT_BYTES, text.clone());
        let mut entries = Vec::new();
        for message in &self.messages {
            match message {
                Message::User { text } => entries.push(format!("[told] {text}")),
                Message::Image(image) => entries.push(image.placeholder()),
                Message::Assistant(ModelReply { text, calls, .. }) => {
                    entries.extend((!text.is_empty()).then(|| format!("[you] {text}")));
                    for call in calls {
                        entries.push(format!("[{}] {}", call.name, shortened(&call.arguments)));
                    }
                }
                Message::ToolResult { output, .. } => {
                    entries.push(format!("[result] {}", shortened(output)));
                }
            }
        }
        entries.join("\n")
    }
}

/// One reply and its tool results within `limit` bytes, with each result cut to an equal share if
/// needed. Returns `None` if they still do not fit.
fn step_within(step: &[Message], limit: usize) -> Option<Vec<Message>> {
    let mut step = step.to_vec();
    step.retain(|message| !matches!(message, Message::User { .. }));
    if messages_bytes(&step) > limit {
        let share = limit / step.len().max(1);
        for message in &mut step {
            if let Message::ToolResult { output, .. } = message {
                *output = excerpt_of(share, std::mem::take(output));
            }
        }
    }
    // A request must not end with the model's own message, so a reply with no results is dropped.
    let has_results = step.len() > 1;
    (has_results && messages_bytes(&step) <= limit).then_some(step)
}

fn as_user_messages(words: &[String]) -> Vec<Message> {
    words.iter().map(|text| Message::User { text: text.clone() }).collect()
}
