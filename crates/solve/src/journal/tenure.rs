//! Lists the conversations of a run's role sessions in the order that they began, for its
//! trajectory.

use proofmark_model::Usage;
use serde::Deserialize;

use super::{JournalEntry, StepKey};
use crate::Role;

/// One backend's conversation in one role session. Changing the backend starts a new record.
#[derive(Clone, Default)]
pub(crate) struct SessionRecord {
    pub seat: String,
    /// `None` for a shell command backend, as is `conversation_id`.
    pub player: Option<String>,
    pub session: Option<String>,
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

pub(super) fn follow(tenures: &mut Vec<SessionRecord>, entry: &JournalEntry) {
    match entry {
        JournalEntry::Session { seat, session } => tenures.push(SessionRecord {
            seat: seat.clone(),
            player: Some(session.player.clone()),
            session: Some(session.id.clone()),
            ..SessionRecord::default()
        }),
        JournalEntry::Spent { seat, role, player, usage } => {
            let tenure = latest(tenures, seat);
            (tenure.role, tenure.player) = (Some(role.clone()), Some(player.clone()));
            tenure.usage += *usage;
        }
        JournalEntry::Step { key: StepKey::Turn { session, .. }, result } => {
            if let Ok(TurnAnswer { answer }) = serde_json::from_str(result.get()) {
                latest(tenures, session).answers.push(answer);
            }
        }
        _ => {}
    }
}

fn latest<'a>(tenures: &'a mut Vec<SessionRecord>, seat: &str) -> &'a mut SessionRecord {
    match tenures.iter().rposition(|tenure| tenure.seat == seat) {
        Some(known) => &mut tenures[known],
        None => tenures.push_mut(SessionRecord { seat: seat.into(), ..SessionRecord::default() }),
    }
}
