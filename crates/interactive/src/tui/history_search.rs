//! Ctrl-R: searches the user's earlier input as they type.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::editor::LineEditor;
use super::history::InputHistory;
use super::line::{StyledLine, dim, plain};

#[derive(Default)]
pub struct HistorySearch {
    pub query: LineEditor,
    /// How many newer matches the user has passed over.
    skipped: usize,
}

/// How a search ends.
pub enum SearchEnd {
    Taken(String),
    Cancelled,
}

impl HistorySearch {
    pub fn key(&mut self, key: KeyEvent, history: &InputHistory) -> Option<SearchEnd> {
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => {
                return Some(SearchEnd::Cancelled);
            }
            (KeyCode::Enter | KeyCode::Tab | KeyCode::Right, _) => {
                return Some(
                    self.found(history)
                        .map_or(SearchEnd::Cancelled, |it| SearchEnd::Taken(it.into())),
                );
            }
            (KeyCode::Char('r'), true) | (KeyCode::Up, _) => {
                let last = history.matching(&self.query.text).count().saturating_sub(1);
                self.skipped = last.min(self.skipped + 1);
            }
            (KeyCode::Down, _) => self.skipped = self.skipped.saturating_sub(1),
            _ if self.query.key(key) => self.skipped = 0,
            _ => {}
        }
        None
    }

    /// The rows below the query: the match, and the keys.
    pub fn lines(&self, history: &InputHistory) -> Vec<StyledLine> {
        let found = match self.found(history) {
            Some(entry) => StyledLine::new(plain().cyan(), "› ")
                .and(plain(), &entry[..entry.floor_char_boundary(1_000)]),
            None => StyledLine::new(plain().yellow(), "  Nothing matches"),
        };
        vec![
            found,
            StyledLine::new(
                dim(),
                "  History: Ctrl-R for an older one, Enter takes it, Esc cancels",
            ),
        ]
    }

    fn found<'h>(&self, history: &'h InputHistory) -> Option<&'h str> {
        history.matching(&self.query.text).nth(self.skipped)
    }
}
