//! The progress on stderr: a line for each thing done, above a live status line.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Color, Term, style};
use indicatif::{ProgressBar, ProgressStyle};
use proofmark_agent as agent;
use proofmark_agent::permissions::RefusalCounts;
use proofmark_app::display::events::{self, ProgressLine};
use proofmark_app::display::text;
use proofmark_model::Usage;
use proofmark_solve::{self as solve, Event};

const CLOCK_COLUMNS: usize = 7;

/// Prints progress lines, and keeps the status line below them.
pub struct ProgressDisplay {
    started: Instant,
    state: Mutex<ProgressState>,
}

#[derive(Default)]
struct ProgressState {
    status: Option<ProgressBar>,
    usage: Option<Usage>,
    refusals: RefusalCounts,
    /// The agent's latest message. It is shown only when another event follows, because the last
    /// message of `run` is printed as its result instead.
    message: Option<String>,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        Self { started: Instant::now(), state: Mutex::default() }
    }

    pub fn show(&self, event: &Event) {
        match event {
            Event::Agent(agent::Event::Usage { .. } | agent::Event::HookFailed { .. }) => {}
            _ => self.show_held_message(),
        }
        if let Some(usage) = events::usage(event) {
            self.state().usage = Some(usage);
        }
        match event {
            Event::Agent(agent::Event::Message { text }) => {
                self.state().message = Some(text.clone())
            }
            Event::Run(solve::RunEvent::Refusals { refusals }) => self.count_refusals(refusals),
            Event::Run(solve::RunEvent::RoundStarted { round: round @ 2.. }) => {
                self.note("round", &format!("{round} ({} so far)", self.spent()));
            }
            // Printed directly, because a progress line could clip the path.
            Event::Run(solve::RunEvent::WorkKept { patch }) => {
                self.print(&format!("The work so far is kept in {}", text::inert(patch)));
            }
            Event::Run(solve::RunEvent::EditsRescued { patch }) => {
                self.print(&text::inert(&events::edits_rescued(patch)));
            }
            Event::Agent(event) | Event::Run(solve::RunEvent::Role { event, .. })
                if let Some(text) = events::warning(event.innermost()) =>
            {
                self.print(&text::inert(&text));
            }
            _ => events::progress_lines(event).iter().for_each(|line| self.show_line(line)),
        }
        events::activity(event).inspect(|activity| self.status(activity));
    }

    pub fn note(&self, label: &str, text: &str) {
        self.line(label, Color::Cyan, text);
    }

    pub fn count_refusals(&self, refusals: &RefusalCounts) {
        self.state().refusals = refusals.clone();
    }

    pub fn forget_message(&self) {
        self.state().message = None;
    }

    /// Removes the status line, and prints the refusals and the usage.
    pub fn finish(&self) {
        self.show_held_message();
        let ProgressState { status, usage, refusals, .. } = std::mem::take(&mut *self.state());
        status.inspect(ProgressBar::finish_and_clear);
        if !refusals.is_empty() {
            self.line("refused", Color::Yellow, &refusals.to_string());
        }
        usage.inspect(|usage| self.note("spent", &text::spent(usage)));
    }

    pub fn print(&self, line: &str) {
        let write = || drop(writeln!(io::stderr(), "{}", proofmark_secrets::redact(line)));
        match &self.state().status {
            Some(status) => status.suspend(write),
            None => write(),
        }
    }

    fn show_held_message(&self) {
        let message = self.state().message.take();
        message.inspect(|message| self.line("agent", Color::Green, message));
    }

    fn line(&self, label: &str, color: Color, text: &str) {
        self.show_line(&ProgressLine::new(label, color, text));
    }

    fn show_line(&self, line: &ProgressLine) {
        let columns = Term::stderr().size_checked().map_or(200, |(_, columns)| columns.into());
        let clock = style(text::clock(self.started.elapsed())).for_stderr().dim();
        self.print(&format!("{clock:>5}  {}", line.render(columns.max(40) - CLOCK_COLUMNS)));
    }

    /// Sets the status line, which is drawn only if stderr is a terminal.
    pub fn status(&self, activity: &str) {
        let mut state = self.state();
        let spent = state.usage.map(|usage| format!(", {}", text::spent(&usage)));
        let status = state.status.get_or_insert_with(|| {
            let look = ProgressStyle::with_template("{spinner} {elapsed}{prefix} · {wide_msg}");
            let status = ProgressBar::new_spinner().with_elapsed(self.started.elapsed());
            status.set_style(look.expect("the template is valid"));
            status.enable_steady_tick(Duration::from_millis(100));
            status
        });
        status.set_prefix(spent.unwrap_or_default());
        status.set_message(text::clipped(activity, 200));
    }

    fn spent(&self) -> String {
        text::spent(&self.state().usage.unwrap_or_default())
    }

    fn state(&self) -> MutexGuard<'_, ProgressState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
