//! The live region: the terminal's last rows, which are redrawn. Everything above is scrollback.

use std::io::{self, Write};

use crossterm::terminal;

use super::line::TerminalRow;

const BEGIN_FRAME: &str = "\x1b[?2026h\x1b[?25l";
const END_FRAME: &str = "\x1b[?2026l";
const SHOW_CURSOR: &str = "\x1b[?25h";
/// Erases from the cursor's row down. The erase starts in the second column, because tmux copies
/// the screen to its scrollback on an erase from the top left corner.
const WIPE_DOWNWARD: &str = "\r\x1b[2K\x1b[C\x1b[J\r";
/// Turns wrapping off, so that no row is added if the terminal thinks a character is wider than we
/// do.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";
const PASTE_ON: &str = "\x1b[?2004h";
const PASTE_OFF: &str = "\x1b[?2004l";

/// The content of the live region at one moment.
#[derive(Clone, Default, PartialEq)]
pub struct RegionFrame {
    pub rows: Vec<TerminalRow>,
    /// The cursor's row and column, or `None` to hide it.
    pub cursor: Option<(usize, usize)>,
}

/// Draws the live region, and remembers the last frame so that it can erase it.
#[derive(Default)]
pub struct LiveRegion {
    drawn: RegionFrame,
    /// Whether the terminal is in our raw mode. If not, nothing is drawn.
    is_held: bool,
}

/// The columns and rows that can be drawn on. The last column and row are left free, so that
/// drawing never makes the terminal wrap or scroll.
pub fn size() -> (usize, usize) {
    let (columns, rows) = terminal::size().ok().filter(|it| it.0 > 0).unwrap_or((80, 24));
    (usize::from(columns.max(2)) - 1, usize::from(rows.max(2)) - 1)
}

impl LiveRegion {
    pub fn hold(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        self.is_held = true;
        write(PASTE_ON);
        Ok(())
    }

    /// Leaves the terminal as a shell expects it.
    pub fn release(&mut self) {
        if self.is_held {
            self.draw(&[], RegionFrame::default());
            write(&[PASTE_OFF, SHOW_CURSOR].concat());
            let _ = terminal::disable_raw_mode();
            self.is_held = false;
        }
    }

    /// Adds `settled` to the scrollback, and shows `frame` below it.
    pub fn draw(&mut self, settled: &[TerminalRow], frame: RegionFrame) {
        let (width, height) = size();
        let frame = frame.within(height);
        if !self.is_held || settled.is_empty() && frame == self.drawn {
            return;
        }
        let mut out =
            [BEGIN_FRAME, &up(self.drawn.rows_above_cursor(width + 1)), WIPE_DOWNWARD].concat();
        settled.iter().for_each(|row| out.extend([&row.text, "\r\n"]));
        let rows: Vec<_> = frame.rows.iter().map(|row| row.text.as_str()).collect();
        out.extend([NO_WRAP, &rows.join("\r\n"), WRAP, "\r"]);
        if let Some((row, column)) = frame.cursor {
            out += &format!("{}\x1b[{}G{SHOW_CURSOR}", up(rows.len() - 1 - row), column + 1);
        }
        write(&(out + END_FRAME));
        self.drawn = frame;
    }
}

impl RegionFrame {
    /// Cuts the frame to `height`, keeping the cursor in view. Rows that scrolled off could not be
    /// erased.
    fn within(mut self, height: usize) -> Self {
        let excess = self.rows.len().saturating_sub(height);
        let top = excess.min(self.cursor.map_or(excess, |(row, _)| row));
        self.rows = self.rows.into_iter().skip(top).take(height).collect();
        self.cursor = self.cursor.map(|(row, column)| (row - top, column));
        self
    }

    /// Counts the drawn rows above the cursor, including those added by wrapping if the terminal
    /// has become narrower.
    fn rows_above_cursor(&self, columns: usize) -> usize {
        let (row, column) = self.cursor.unwrap_or((self.rows.len().saturating_sub(1), 0));
        let above = self.rows[..row].iter().map(|it| it.columns.div_ceil(columns).max(1));
        above.sum::<usize>() + column / columns
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}

/// Writes to stdout. Errors are ignored, because the input side notices a closed terminal.
fn write(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}
