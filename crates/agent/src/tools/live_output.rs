//! Reports the last lines of a command's output while the command runs.

use std::time::{Duration, Instant};

use bstr::ByteSlice;

const INTERVAL: Duration = Duration::from_millis(100);
const TAIL_BYTES: usize = 4_000;
const TAIL_LINES: usize = 5;

/// Takes the last lines of the output, and how many lines there are in all.
pub(crate) type OnTail<'a> = &'a dyn Fn(String, usize);

pub(super) struct LiveOutput<'a> {
    on_tail: OnTail<'a>,
    tail: Vec<u8>,
    ended_lines: usize,
    has_news: bool,
    reported: Instant,
}

impl<'a> LiveOutput<'a> {
    pub fn new(on_tail: OnTail<'a>) -> Self {
        Self {
            on_tail,
            tail: Vec::new(),
            ended_lines: 0,
            has_news: false,
            reported: Instant::now(),
        }
    }

    /// Adds output, which may be empty, and reports the tail if it is new and due.
    pub fn push(&mut self, bytes: &[u8]) {
        self.has_news |= !bytes.is_empty();
        self.ended_lines += bytes.find_iter("\n").count();
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if self.has_news && self.reported.elapsed() >= INTERVAL {
            let text = String::from_utf8_lossy(&self.tail);
            let lines = visible_lines(&text);
            let count = self.ended_lines + usize::from(!text.ends_with('\n'));
            (self.on_tail)(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"), count);
            (self.has_news, self.reported) = (false, Instant::now());
        }
    }
}

/// The lines as a terminal leaves them. A progress bar redraws its line after a carriage return.
pub fn visible_lines(output: &str) -> Vec<&str> {
    output.lines().filter_map(|line| line.trim_end_matches('\r').rsplit('\r').next()).collect()
}
