//! The screen's state, and how the live region is laid out from it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;

use super::completion::Completion;
use super::dialog::{Dialog, DialogAnswer};
use super::editor::LineEditor;
use super::history::InputHistory;
use super::history_search::HistorySearch;
use super::line::{StyledLine, TerminalRow, dim, plain};
use super::markdown::MarkdownStream;
use super::pastes::Pastes;
use super::region::{self, LiveRegion, RegionFrame};
use super::status_line::StatusLine;
use super::transcript;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const PAUSE: Duration = Duration::from_millis(400);
const WAITING: &str = "A question waits. Send your draft, or clear it with Ctrl-U";

/// The state that the session's thread and the keyboard thread share.
#[derive(Default)]
pub struct ScreenState {
    pub region: LiveRegion,
    pub editor: LineEditor,
    pub last_typed: Option<Instant>,
    pub history: InputHistory,
    pub search: Option<HistorySearch>,
    pub pastes: Pastes,
    pub completion: Completion,
    /// Lines that the user has entered and the session has not read yet, with their pastes folded.
    pub queue: VecDeque<String>,
    pub work: Option<RunningTurn>,
    pub stream: MarkdownStream,
    /// The unfinished last line of the model's reasoning. `None` while it is not reasoning.
    pub reasoning: Option<String>,
    /// The last lines of the output of the command that is running.
    pub running_output: Vec<StyledLine>,
    /// The full text of the last output or diff that was shortened. Ctrl-O prints it.
    pub folded: Vec<StyledLine>,
    pub dialog: Option<Dialog>,
    pub answer: Option<DialogAnswer>,
    /// `None` until a model is chosen.
    pub status_line: Option<StatusLine>,
    /// Shown in place of the status line until the next key.
    pub hint: Option<&'static str>,
    /// The exit code, once the user has quit or the terminal is closed.
    pub exit: Option<u8>,
}

/// The turn in progress, as the spinner line shows it.
pub struct RunningTurn {
    pub cancel: Cancel,
    pub activity: String,
    pub started: Instant,
}

impl ScreenState {
    pub fn print(&mut self, lines: impl IntoIterator<Item = StyledLine>) {
        let (width, _) = region::size();
        self.print_rows(lines.into_iter().flat_map(|line| line.settled(width)).collect());
    }

    /// Adds `rows` to the scrollback, after any finished lines of a streaming message, and redraws.
    pub fn print_rows(&mut self, rows: Vec<TerminalRow>) {
        let (width, _) = region::size();
        let streamed = self.stream.settle().into_iter().flat_map(|line| line.settled(width));
        let rows: Vec<_> = streamed.chain(rows).collect();
        let frame = self.frame(width);
        self.region.draw(&rows, frame);
    }

    pub fn redraw(&mut self) {
        self.print_rows(Vec::new());
    }

    /// Prints the lines of reasoning that `more` completes.
    pub fn add_reasoning(&mut self, more: &str) {
        if self.reasoning.is_none() {
            self.end_stream();
            self.print([StyledLine::default()]);
        }
        let line = self.reasoning.get_or_insert_default();
        line.push_str(more);
        if let Some(end) = line.rfind('\n') {
            let complete: String = line.drain(..=end).collect();
            self.print(transcript::reasoning(&complete));
        }
    }

    pub fn end_reasoning(&mut self) {
        if let Some(rest) = self.reasoning.take() {
            self.print(transcript::reasoning(&rest));
        }
    }

    pub fn end_stream(&mut self) {
        self.end_reasoning();
        let rest = self.stream.end();
        self.print(rest);
    }

    /// Whether the dialog has the keyboard. A question during a turn waits until the user stops
    /// typing, so that a key meant for the draft cannot answer it.
    pub fn is_asking(&self) -> bool {
        let is_typing = !self.editor.text.is_empty()
            || self.search.is_some()
            || self.last_typed.is_some_and(|it| it.elapsed() < PAUSE);
        self.dialog.is_some() && (self.work.is_none() || !is_typing)
    }

    fn frame(&self, width: usize) -> RegionFrame {
        let mut rows: Vec<_> = self.stream.unsettled.iter().flat_map(|it| it.rows(width)).collect();
        let reasoning = transcript::reasoning(self.reasoning.as_deref().unwrap_or_default());
        rows.extend(reasoning.iter().flat_map(|line| line.rows(width)));
        rows.extend(self.running_output.iter().map(|line| line.clipped(width)));
        rows.push(TerminalRow::default());
        let (input, below) = match (&self.dialog, &self.status_line) {
            (Some(dialog), _) if self.is_asking() => (dialog.frame(width), Vec::new()),
            (_, None) => return RegionFrame::default(),
            (_, Some(status_line)) => {
                let queued =
                    self.queue.iter().map(|it| StyledLine::new(dim(), &format!("  next: {it}")));
                let above = self.work.iter().map(RunningTurn::line).chain(queued);
                rows.extend(above.map(|line| line.clipped(width)));
                let is_held_up = self.dialog.is_some() && !self.editor.text.is_empty();
                let below = match self.hint.or(is_held_up.then_some(WAITING)) {
                    _ if let Some(search) = &self.search => search.lines(&self.history),
                    _ if self.completion.is_open() => self.completion.lines().collect(),
                    Some(hint) => vec![StyledLine::new(plain().yellow(), &format!("  {hint}"))],
                    None => vec![status_line.line()],
                };
                (
                    self.search.as_ref().map_or(&self.editor, |it| &it.query).frame(width, false),
                    below,
                )
            }
        };
        let cursor = input.cursor.map(|(row, column)| (rows.len() + row, column));
        rows.extend(input.rows.into_iter().chain(below.iter().map(|line| line.clipped(width))));
        RegionFrame { rows, cursor }
    }
}

impl RunningTurn {
    fn line(&self) -> StyledLine {
        let elapsed = self.started.elapsed();
        let spinner = SPINNER[elapsed.as_millis() as usize / 100 % SPINNER.len()];
        let activity = if self.cancel.is_cancelled() { "stopping" } else { &self.activity };
        let clock = format!(" {}s · Esc interrupts · ", elapsed.as_secs());
        StyledLine::new(plain().cyan(), &spinner.to_string())
            .and(dim(), &clock)
            .and(plain(), activity)
    }
}
