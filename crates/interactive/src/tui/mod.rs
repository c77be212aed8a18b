//! The interactive agent's terminal UI.
//!
//! Finished output goes into the terminal's own scrollback, and only the last few rows are redrawn.
//! A separate thread reads the keyboard, so that typing never waits for the agent.

mod completion;
mod dialog;
mod editor;
mod frontend;
mod history;
mod history_search;
mod keyboard;
mod line;
mod markdown;
mod pastes;
mod region;
mod state;
mod status_line;
mod transcript;

use std::fmt;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEventKind};
use proofmark_agent::{SuspendedConversation, UserMessage, VisibleMessage};
use proofmark_app::{CommandError, Result, exit, signals};
use proofmark_exec::Cancel;
use proofmark_model::Client;

use crate::session::commands::SlashCommand;
use crate::session::mode::ModeSwitch;
use dialog::{Dialog, DialogAnswer};
use editor::LineEditor;
use history::InputHistory;
pub use keyboard::KEYS;
use line::{StyledLine, plain};
use state::{RunningTurn, ScreenState};
use status_line::StatusLine;

const FRAME: Duration = Duration::from_millis(40);

/// Controls the terminal in raw mode. Dropping it restores the terminal.
pub struct Screen(Arc<SharedScreenState>);

#[derive(Default)]
struct SharedScreenState {
    state: Mutex<ScreenState>,
    has_input: Condvar,
}

impl Screen {
    pub fn open(history: PathBuf) -> Result<Self> {
        // Catch signals first, so that none can end the process while the terminal is in raw mode.
        signals::listen();
        let screen = Self(Arc::default());
        screen.state().history = InputHistory::read(history);
        let held = screen.state().region.hold();
        held.map_err(|error| CommandError::new(format!("the terminal: {error}")))?;
        let shared = Arc::clone(&screen.0);
        std::thread::spawn(move || shared.read_keyboard());
        Ok(screen)
    }

    pub fn set_status(&self, client: &Client, mode: &ModeSwitch) {
        let mut state = self.state();
        let status_line = state.status_line.get_or_insert_with(|| StatusLine::new(mode.clone()));
        (status_line.model, status_line.window) = (client.name().into(), client.context_window());
    }

    pub fn quit(&self) {
        self.state().quit(exit::SUCCESS);
    }

    /// The exit code, once the user has quit.
    pub fn exit(&self) -> Option<u8> {
        self.state().exit
    }

    pub fn set_completions(&self, commands: Vec<SlashCommand>, files: Vec<String>) {
        let state = &mut *self.state();
        (state.completion.commands, state.completion.files) = (commands, files);
        state.completion.follow(&state.editor);
    }

    /// Waits for the user's next line. If the user quits instead, the error is the exit code.
    pub fn next_line(&self) -> std::result::Result<UserMessage, u8> {
        let mut state = self.wait_until(|state| !state.queue.is_empty());
        let line = state.queue.pop_front().filter(|_| state.exit.is_none());
        line.iter().for_each(|line| state.print(transcript::user_message(line)));
        line.map(|it| state.pastes.message(&it)).ok_or(state.exit.unwrap_or_default())
    }

    /// Runs `work` with a spinner, and lets Esc cancel it. After a cancellation, queued messages
    /// that the agent never read go back into the editor.
    pub fn run_cancellable<T>(&self, work: impl FnOnce(&Cancel) -> T) -> T {
        let cancel = signals::listen().until(None);
        let (activity, started) = ("starting".into(), Instant::now());
        self.state().work = Some(RunningTurn { cancel: cancel.clone(), activity, started });
        let result = work(&cancel);
        let mut state = self.state();
        (state.work, state.running_output) = (None, Vec::new());
        if cancel.is_cancelled() && !state.queue.is_empty() {
            let mut unsent: Vec<_> = state.queue.drain(..).collect();
            unsent.push(std::mem::take(&mut state.editor.text));
            state.editor = LineEditor::with_text(unsent.join("\n").trim_end());
        }
        state.end_stream();
        result
    }

    /// Asks the user to pick a choice. Returns its index, or `None` if the dialog is dismissed.
    pub fn choose(&self, question: &str, choices: Vec<String>) -> Option<usize> {
        let DialogAnswer::Choice(index) = self.ask(Dialog::choice(question, choices, false)) else {
            return None;
        };
        Some(index)
    }

    pub fn ask_text(&self, question: &str, suggestion: &str) -> Option<String> {
        let DialogAnswer::Text(text) = self.ask(Dialog::text(question, suggestion)) else {
            return None;
        };
        Some(text)
    }

    pub fn secret(&self, question: &str) -> Option<String> {
        let DialogAnswer::Text(text) = self.ask(Dialog::secret(question)) else { return None };
        Some(text)
    }

    /// Shows the last few messages of a conversation that the user has switched to.
    pub fn show_conversation(&self, conversation: Option<&SuspendedConversation>) {
        const SHOWN: usize = 6;
        let bytes = conversation.map_or(0, SuspendedConversation::bytes);
        let messages: Vec<_> =
            conversation.into_iter().flat_map(SuspendedConversation::visible_messages).collect();
        let mut state = self.state();
        state.status_line.iter_mut().for_each(|status_line| status_line.guess_context(bytes));
        for remark in &messages[messages.len().saturating_sub(SHOWN)..] {
            match remark {
                VisibleMessage::User(text) => state.print(transcript::user_message(text)),
                VisibleMessage::Model(text) => {
                    state.stream.push(text);
                    state.end_stream();
                }
            }
        }
    }

    pub fn show_error(&self, CommandError { message, hint, .. }: &CommandError) {
        let error =
            StyledLine::marked(StyledLine::new(plain().red().bold(), "Error: "), &plain(), message);
        let mark = StyledLine::new(plain().cyan().bold(), "Hint: ");
        let hint = hint.iter().flat_map(|hint| StyledLine::marked(mark.clone(), &plain(), hint));
        self.state().print(error.into_iter().chain(hint));
    }

    fn ask(&self, dialog: Dialog) -> DialogAnswer {
        let mut state = self.state();
        if state.work.as_ref().is_some_and(|work| work.cancel.is_cancelled()) {
            return DialogAnswer::Dismissed;
        }
        (state.dialog, state.answer) = (Some(dialog), None);
        drop(state);
        self.wait_until(|state| state.answer.is_some())
            .answer
            .take()
            .unwrap_or(DialogAnswer::Dismissed)
    }

    /// Blocks until `is_met` holds or the user quits. A closed terminal is detected here, because
    /// crossterm then never returns to the keyboard thread.
    fn wait_until(&self, is_met: impl Fn(&ScreenState) -> bool) -> MutexGuard<'_, ScreenState> {
        let mut state = self.state();
        loop {
            signals::received().inspect(|signal| state.quit(128 + signal));
            if !io::stdin().is_terminal() {
                state.quit(exit::FAILURE);
            }
            if state.exit.is_some() || is_met(&state) {
                return state;
            }
            let woken = self.0.has_input.wait_timeout(state, 5 * FRAME);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn state(&self) -> MutexGuard<'_, ScreenState> {
        self.0.state()
    }
}

impl SharedScreenState {
    fn read_keyboard(&self) {
        loop {
            let input =
                event::poll(FRAME).and_then(|is_ready| is_ready.then(event::read).transpose());
            let mut state = self.state();
            match input {
                Ok(Some(Event::Key(key))) if key.kind != KeyEventKind::Release => state.key(key),
                Ok(Some(Event::Paste(text))) => state.paste(&text),
                Ok(_) => {}
                Err(_) => state.quit(exit::FAILURE),
            }
            self.has_input.notify_all();
            if state.exit.is_some() {
                return;
            }
            // If the terminal has gone, `poll` never returns, so it must not hold the lock that the
            // main thread needs to notice that and exit.
            drop(state);
            // Redraw only once no more input is waiting, so that a burst of keys costs one frame.
            if !event::poll(Duration::ZERO).unwrap_or(false) {
                self.state().redraw();
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, ScreenState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let mut state = self.state();
        state.exit.get_or_insert(exit::SUCCESS);
        state.region.release();
    }
}

impl fmt::Debug for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Screen")
    }
}
