//! What a person watching sees: a line for each thing done, above a live status line.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Color, Term, style};
use indicatif::{ProgressBar, ProgressStyle};
use proofmark_agent as agent;
use proofmark_agent::permissions::Refusals;
use proofmark_gate::{self as gate, Attempt};
use proofmark_model::Usage;
use proofmark_solve::{self as solve, Event, Next};

use super::text;

/// The columns that the clock and the label take.
const MARGIN: usize = 17;

pub struct Progress {
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    status: Option<ProgressBar>,
    usage: Option<Usage>,
    refusals: Refusals,
    /// Held until more happens, since the last message of `run` is its result.
    message: Option<String>,
}

impl Progress {
    pub fn new() -> Self {
        Self { started: Instant::now(), state: Mutex::default() }
    }

    pub fn show(&self, event: &Event) {
        if !matches!(event, Event::Agent(agent::Event::Usage { .. })) {
            self.show_held_message();
        }
        match event {
            Event::Agent(event) => self.show_agent(event, ""),
            Event::Gate(event) => self.show_gate(event),
            Event::Run(progress) => self.show_run(progress),
            _ => {}
        }
    }

    /// `mark` sets a subagent's lines apart.
    fn show_agent(&self, event: &agent::Event, mark: &str) {
        match event {
            agent::Event::Request { step } => {
                self.status(&format!("step {step}: the model is thinking"))
            }
            agent::Event::Message { text } if mark.is_empty() => {
                self.state().message = Some(text.clone())
            }
            agent::Event::Message { text } => {
                self.line(&format!("{mark}agent"), Color::Green, text)
            }
            agent::Event::ToolCall { name, summary, .. } => {
                let verb =
                    if name == "background" { "job" } else { name.trim_end_matches("_file") };
                self.line(&format!("{mark}{verb}"), Color::Blue, summary);
                self.status(&format!("{verb} {summary}"));
            }
            agent::Event::ToolResult { ok: false, output, .. } => {
                let mut last: Vec<_> =
                    output.lines().rev().filter(|it| !it.trim().is_empty()).take(2).collect();
                last.reverse();
                self.line("", Color::Red, &format!("↳ {}", last.join(" ")));
            }
            agent::Event::Retry { reason, delay_ms, .. } => {
                let wait = *delay_ms as f64 / 1e3;
                self.line("retry", Color::Yellow, &format!("in {wait:.1}s: {reason}"));
            }
            agent::Event::Compacted { method, bytes_before, bytes_after } => {
                let how = match method {
                    agent::Compaction::Pruned => "old output removed",
                    agent::Compaction::Summarized => "earlier work summarized",
                };
                let [before, after] = [bytes_before, bytes_after].map(|bytes| bytes / 1000);
                let words = format!("{how}: {before} KB to {after} KB");
                self.line(&format!("{mark}compact"), Color::Yellow, &words);
            }
            agent::Event::Subagent { event, .. } => self.show_agent(event, "│ "),
            agent::Event::Usage { usage, .. } => self.state().usage = Some(*usage),
            _ => {}
        }
    }

    fn show_gate(&self, event: &gate::Event) {
        match event {
            gate::Event::CheckStarted { trial, command, .. } => {
                self.status(&format!("{trial} trial: {command}"));
            }
            gate::Event::CheckFinished {
                trial,
                attempt,
                command,
                exit,
                tests,
                duration_ms,
                cached,
            } => {
                let result = tests.map_or_else(|| exit.to_string(), |counts| counts.to_string());
                let how = match attempt {
                    _ if *cached => "cached".into(),
                    Attempt::First => format!("{:.1}s", *duration_ms as f64 / 1e3),
                    Attempt::Clean => "without ignored output".into(),
                    _ => "again, to rule out chance".into(),
                };
                self.line(
                    &trial.to_string(),
                    Color::Magenta,
                    &format!("{result} ({how}): {command}"),
                );
            }
            _ => {}
        }
    }

    fn show_run(&self, progress: &solve::Progress) {
        match progress {
            solve::Progress::RoundStarted { round: round @ 2.. } => {
                self.line("round", Color::Cyan, &format!("{round} ({} so far)", self.spent()));
            }
            solve::Progress::RoundJudged { reason, blockers, next, .. } => match next {
                Next::Repair => {
                    self.line(
                        "gate",
                        Color::Red,
                        &format!("rejected: {reason}. Back to the agent"),
                    );
                    blockers
                        .iter()
                        .take(5)
                        .for_each(|it| self.line("", Color::Red, &format!("↳ {it}")));
                }
                Next::Review => self.line(
                    "gate",
                    Color::Yellow,
                    "accepted, with warnings for the agent to look at",
                ),
                Next::OutOfRounds => {
                    self.line("gate", Color::Red, "rejected, and no round is left")
                }
                _ => {}
            },
            solve::Progress::RoundUnchanged { .. } => {
                self.line(
                    "gate",
                    Color::Yellow,
                    "this round changed nothing, so the verdict stands",
                );
            }
            solve::Progress::FellBack => {
                self.line(
                    "gate",
                    Color::Yellow,
                    "the later work came to nothing, so the accepted patch stands",
                );
            }
            solve::Progress::EditsLeftOut { folder } => {
                let words =
                    format!("edits in {folder} are left out: it is a repository of its own");
                self.line("gate", Color::Yellow, &words);
            }
            solve::Progress::Refusals { refusals } => self.count_refusals(refusals),
            solve::Progress::Merged => {
                self.line(
                    "merge",
                    Color::Yellow,
                    "the patch goes onto another tree, so it is judged again",
                );
            }
            solve::Progress::WorkKept { patch } => {
                self.print(&format!("The work so far is kept in {}", text::inert(patch)));
            }
            solve::Progress::EditsRescued { patch } => self.print(&format!(
                "Files changed during a trial. They were put back, and the edits are kept in {}",
                text::inert(patch)
            )),
            _ => {}
        }
    }

    pub fn note(&self, label: &str, words: &str) {
        self.line(label, Color::Cyan, words);
    }

    pub fn count_refusals(&self, refusals: &Refusals) {
        self.state().refusals = refusals.clone();
    }

    pub fn forget_message(&self) {
        self.state().message = None;
    }

    /// Takes the status line away, and says what the model's work took.
    pub fn finish(&self) {
        self.show_held_message();
        let State { status, usage, refusals, .. } = std::mem::take(&mut *self.state());
        status.inspect(ProgressBar::finish_and_clear);
        if !refusals.is_empty() {
            self.line("refused", Color::Yellow, &refusals.to_string());
        }
        usage.inspect(|usage| self.note("spent", &text::spent(usage)));
    }

    pub fn print(&self, line: &str) {
        let write = || drop(writeln!(io::stderr(), "{line}"));
        match &self.state().status {
            Some(status) => status.suspend(write),
            None => write(),
        }
    }

    fn show_held_message(&self) {
        let message = self.state().message.take();
        message.inspect(|message| self.line("agent", Color::Green, message));
    }

    fn line(&self, label: &str, color: Color, words: &str) {
        let columns = Term::stderr().size_checked().map_or(200, |(_, columns)| columns.into());
        self.print(&format!(
            "{:>5}  {:<9} {}",
            style(text::clock(self.started.elapsed())).for_stderr().dim(),
            style(text::clipped(label, 9)).for_stderr().fg(color).bold(),
            text::clipped(words, columns.max(2 * MARGIN) - MARGIN)
        ));
    }

    /// Drawn only on a terminal.
    fn status(&self, doing: &str) {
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
        status.set_message(text::clipped(doing, 200));
    }

    fn spent(&self) -> String {
        text::spent(&self.state().usage.unwrap_or_default())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
