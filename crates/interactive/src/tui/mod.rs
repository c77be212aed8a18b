//! The interactive agent's terminal. What is done goes into the terminal's own scrollback, and only
//! the last few rows are live. A thread of its own reads the keys, so typing never waits.

mod completion;
mod dialog;
mod editor;
mod frontend;
mod history;
mod keyboard;
mod line;
mod markdown;
mod meter;
mod region;
mod state;
mod transcript;

use std::fmt;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEventKind};
use proofmark_agent::{SuspendedConversation, VisibleMessage};
use proofmark_app::{CommandError, Result, exit, signals};
use proofmark_exec::Cancel;
use proofmark_model::Client;

use crate::session::commands::SlashCommand;
use crate::session::mode::ModeSwitch;
use dialog::{Dialog, DialogAnswer};
use editor::LineEditor;
use history::InputHistory;
pub use keyboard::KEYS;
use line::{Line, plain};
use meter::StatusLine;
use state::{RunningTurn, ScreenState};

const FRAME: Duration = Duration::from_millis(40);

/// Dropping it gives the terminal back.
pub struct Screen(Arc<SharedScreenState>);

#[derive(Default)]
struct SharedScreenState {
    state: Mutex<ScreenState>,
    has_input: Condvar,
}

impl Screen {
    pub fn open(history: PathBuf) -> Result<Self> {
        // A signal must not end us with the terminal raw.
        signals::listen();
        let screen = Self(Arc::default());
        screen.state().history = InputHistory::read(history);
        let held = screen.state().region.hold();
        held.map_err(|error| CommandError::new(format!("the terminal: {error}")))?;
        let shared = Arc::clone(&screen.0);
        std::thread::spawn(move || shared.follow_the_keyboard());
        Ok(screen)
    }

    pub fn set_status(&self, client: &Client, mode: &ModeSwitch) {
        let mut state = self.state();
        let meter = state.meter.get_or_insert_with(|| StatusLine::new(mode.clone()));
        (meter.model, meter.window) = (client.name().into(), client.context_window());
    }

    pub fn quit(&self) {
        self.state().quit(exit::SUCCESS);
    }

    /// The exit code, once the person has quit.
    pub fn exit(&self) -> Option<u8> {
        self.state().exit
    }

    pub fn set_completions(&self, commands: Vec<SlashCommand>, files: Vec<String>) {
        let state = &mut *self.state();
        (state.completion.commands, state.completion.files) = (commands, files);
        state.completion.follow(&state.editor);
    }

    /// The next line that the person enters, or else the exit code with which they quit.
    pub fn next_line(&self) -> std::result::Result<String, u8> {
        let mut state = self.wait_until(|state| !state.queue.is_empty());
        let line = state.queue.pop_front().filter(|_| state.exit.is_none());
        line.iter().for_each(|line| state.print(transcript::said_by_user(line)));
        line.ok_or(state.exit.unwrap_or_default())
    }

    /// Shows that `work` is under way, and lets Esc cancel it. What was typed for it and never
    /// taken then goes back into the editor.
    pub fn during<T>(&self, work: impl FnOnce(&Cancel) -> T) -> T {
        let cancel = signals::listen().until(None);
        let (doing, started) = ("starting".into(), Instant::now());
        self.state().work = Some(RunningTurn { cancel: cancel.clone(), doing, started });
        let result = work(&cancel);
        let mut state = self.state();
        state.work = None;
        if cancel.is_cancelled() && !state.queue.is_empty() {
            let mut unsent: Vec<_> = state.queue.drain(..).collect();
            unsent.push(std::mem::take(&mut state.editor.text));
            state.editor = LineEditor::holding(unsent.join("\n").trim_end());
        }
        state.end_stream();
        result
    }

    /// None if the person declines to.
    pub fn choose(&self, question: &str, choices: Vec<String>) -> Option<usize> {
        let DialogAnswer::Choice(index) = self.ask(Dialog::choice(question, choices, false)) else {
            return None;
        };
        Some(index)
    }

    pub fn words(&self, question: &str, suggestion: &str) -> Option<String> {
        let DialogAnswer::Words(words) = self.ask(Dialog::words(question, suggestion)) else {
            return None;
        };
        Some(words)
    }

    pub fn secret(&self, question: &str) -> Option<String> {
        let DialogAnswer::Words(words) = self.ask(Dialog::secret(question)) else { return None };
        Some(words)
    }

    /// Shows another conversation, from its last few remarks.
    pub fn recall(&self, conversation: Option<&SuspendedConversation>) {
        const SHOWN: usize = 6;
        let bytes = conversation.map_or(0, SuspendedConversation::bytes);
        let remarks: Vec<_> =
            conversation.into_iter().flat_map(SuspendedConversation::visible_messages).collect();
        let mut state = self.state();
        state.meter.iter_mut().for_each(|meter| meter.guess_context(bytes));
        for remark in &remarks[remarks.len().saturating_sub(SHOWN)..] {
            match remark {
                VisibleMessage::User(words) => state.print(transcript::said_by_user(words)),
                VisibleMessage::Model(words) => {
                    state.stream.push(words);
                    state.end_stream();
                }
            }
        }
    }

    pub fn failure(&self, CommandError { message, hint, .. }: &CommandError) {
        let error = Line::marked(Line::of(plain().red().bold(), "Error: "), &plain(), message);
        let mark = Line::of(plain().cyan().bold(), "Hint: ");
        let hint = hint.iter().flat_map(|hint| Line::marked(mark.clone(), &plain(), hint));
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

    /// Or until the person quits. The keyboard's thread cannot be the one to notice a terminal that
    /// is gone, since crossterm then never returns.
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
    fn follow_the_keyboard(&self) {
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
            // One frame for a burst of keys.
            if !event::poll(Duration::ZERO).unwrap_or(false) {
                state.redraw();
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
