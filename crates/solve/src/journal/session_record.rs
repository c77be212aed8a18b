//! Lists the conversations of a run's role sessions in the order that they began, for its
//! trajectory.

use proofmark_model::Usage;
use serde::Deserialize;

use super::{JournalEntry, StepKey};
use crate::Role;

/// One backend's conversation in one role session. Changing the backend starts a new record.
#[derive(Clone, Default)]
pub(crate) struct SessionRecord {
    pub session_name: String,
    /// `None` for a shell command backend, as is `conversation_id`.
    pub backend: Option<String>,
    pub conversation_id: Option<String>,
    /// `None` until usage is first recorded.
    pub role: Option<Role>,
    pub usage: Usage,
    pub answers: Vec<String>,
}

/// The part of a turn's stored result that is needed here.
#[derive(Deserialize)]
struct TurnAnswer {
    answer: String,
}

pub(super) fn apply(records: &mut Vec<SessionRecord>, entry: &JournalEntry) {
    match entry {
        JournalEntry::Session { session_name, conversation } => records.push(SessionRecord {
            session_name: session_name.clone(),
            backend: Some(conversation.backend.clone()),
            conversation_id: Some(conversation.id.clone()),
            ..SessionRecord::default()
        }),
        JournalEntry::Spent { session_name, role, backend, usage } => {
            let record = latest(records, session_name);
            (record.role, record.backend) = (Some(role.clone()), Some(backend.clone()));
            record.usage += *usage;
        }
        JournalEntry::Step { key: StepKey::Turn { session, .. }, result } => {
            if let Ok(TurnAnswer { answer }) = serde_json::from_str(result.get()) {
                latest(records, session).answers.push(answer);
            }
        }
        _ => {}
    }
}

fn latest<'a>(records: &'a mut Vec<SessionRecord>, session_name: &str) -> &'a mut SessionRecord {
    match records.iter().rposition(|record| record.session_name == session_name) {
        Some(known) => &mut records[known],
        None => records.push_mut(SessionRecord {
            session_name: session_name.into(),
            ..SessionRecord::default()
        }),
    }
}
