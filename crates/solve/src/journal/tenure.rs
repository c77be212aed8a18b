//! Who held each seat, in the order in which they took it.

use proofmark_model::Usage;
use serde::Deserialize;

use super::{JournalEntry, StepKey};
use crate::Role;

/// One player's time in one seat.
#[derive(Clone, Default)]
pub(crate) struct SessionRecord {
    pub seat: String,
    /// A command has neither a recorded name nor a conversation.
    pub player: Option<String>,
    pub session: Option<String>,
    /// Known once something was paid for.
    pub role: Option<Role>,
    pub usage: Usage,
    pub answers: Vec<String>,
}

/// The part of a step's result that only a seat's turn has.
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
