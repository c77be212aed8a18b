//! What each key does.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use proofmark_app::exit;
use signal_hook::consts::SIGTSTP;

use super::dialog::DialogAnswer;
use super::editor::LineEditor;
use super::history_search::{HistorySearch, SearchEnd};
use super::state::ScreenState;

pub const KEYS: &str = "\
Enter sends. Alt-Enter, Ctrl-J, or \\ before Enter starts a new line.
Up and Down go through the history, and Ctrl-R searches it.
@ completes a file, and Tab takes it. An image that you name is sent along.
!COMMAND runs a command, and the model sees its output.
Esc interrupts. What you send during a turn steers it.
Shift-Tab changes the mode. Ctrl-O unfolds. Ctrl-D quits.";

const AGAIN: &str = "Press Ctrl-C again to quit";
const MAX_INPUT_BYTES: usize = 1 << 20;

impl ScreenState {
    pub fn paste(&mut self, text: &str) {
        let is_asking = self.is_asking();
        match &mut self.dialog {
            _ if self.pastes.expanded(&self.editor.text).len() + text.len() > MAX_INPUT_BYTES => {
                self.hint = Some("Not pasted: the limit is 1 MiB. Name a file instead");
            }
            Some(dialog) if is_asking => dialog.paste(text),
            _ if let Some(search) = &mut self.search => search.query.insert(text),
            _ => self.editor.insert(&self.pastes.add(text)),
        }
    }

    pub fn key(&mut self, key: KeyEvent) {
        let was_warned = self.hint.take() == Some(AGAIN);
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            _ if self.search.is_some() => self.search_key(key),
            (KeyCode::Char('c'), true) => self.control_c(was_warned),
            (KeyCode::Char('z'), true) => self.suspend(),
            (KeyCode::Char('o'), true) => self.print(self.folded.clone()),
            (KeyCode::BackTab, _) => {
                self.status_line.iter().for_each(|status_line| status_line.mode.cycle())
            }
            (KeyCode::Esc, _) if self.completion.is_open() && !self.is_asking() => {
                self.completion.close()
            }
            (KeyCode::Esc, _) => self.interrupt(),
            _ if self.is_asking() => {
                let answer = self.dialog.as_mut().and_then(|dialog| dialog.key(key));
                answer.into_iter().for_each(|answer| self.close_dialog(answer));
            }
            (KeyCode::Char('d'), true) if self.editor.text.is_empty() => self.quit(exit::SUCCESS),
            (KeyCode::Char('r'), true) => {
                self.completion.close();
                self.search = Some(HistorySearch::default());
            }
            _ => self.edit(key),
        }
    }

    pub fn quit(&mut self, exit: u8) {
        self.interrupt();
        self.exit.get_or_insert(exit);
    }

    /// Ctrl-C stops the first of these that applies: the running turn or open question, then the
    /// draft. With neither, a second press quits.
    fn control_c(&mut self, was_warned: bool) {
        if was_warned {
            self.quit(exit::INTERRUPTED);
        } else if self.work.as_ref().is_some_and(|it| !it.cancel.is_cancelled())
            || self.dialog.is_some()
        {
            self.interrupt();
        } else if self.editor.text.is_empty() {
            self.hint = Some(AGAIN);
        } else {
            self.editor = LineEditor::default();
            self.completion.close();
            self.history.leave();
        }
    }

    fn interrupt(&mut self) {
        self.work.iter().for_each(|work| work.cancel.cancel());
        self.close_dialog(DialogAnswer::Dismissed);
    }

    fn close_dialog(&mut self, answer: DialogAnswer) {
        if self.dialog.take().is_some() {
            self.answer = Some(answer);
        }
    }

    fn suspend(&mut self) {
        self.region.release();
        let _ = signal_hook::low_level::raise(SIGTSTP);
        if self.region.hold().is_err() {
            self.quit(exit::FAILURE);
        }
    }

    fn search_key(&mut self, key: KeyEvent) {
        self.last_typed = Some(Instant::now());
        let Some(end) = self.search.as_mut().and_then(|it| it.key(key, &self.history)) else {
            return;
        };
        self.search = None;
        if let SearchEnd::Taken(entry) = end {
            self.editor = LineEditor::with_text(&self.pastes.recalled(&entry));
        }
    }

    fn edit(&mut self, key: KeyEvent) {
        self.last_typed = Some(Instant::now());
        let is_enter = key.code == KeyCode::Enter && key.modifiers.is_empty();
        match key.code {
            KeyCode::Up | KeyCode::Down if self.completion.is_open() => {
                self.completion.step(key.code == KeyCode::Down);
            }
            _ if self.completion.is_open() && (is_enter || key.code == KeyCode::Tab) => {
                self.completion.accept(&mut self.editor);
            }
            _ if is_enter => self.enter(),
            _ if self.editor.key_around(key, self.pastes.spans(&self.editor.text)) => {
                self.completion.follow(&self.editor)
            }
            KeyCode::Up => self.recall(true),
            KeyCode::Down => self.recall(false),
            _ => {}
        }
    }

    fn enter(&mut self) {
        if !self.editor.continue_line() && !self.editor.text.trim().is_empty() {
            let line = std::mem::take(&mut self.editor).text.trim().to_owned();
            self.history.add(&self.pastes.message(&line).text);
            self.queue.push_back(line);
        }
    }

    fn recall(&mut self, is_earlier: bool) {
        let entry =
            if is_earlier { self.history.earlier(&self.editor.text) } else { self.history.later() };
        if let Some(entry) = entry {
            self.editor = LineEditor::with_text(&self.pastes.recalled(entry));
        }
    }
}
