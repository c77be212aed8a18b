//! The multi-line editor for the user's input.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use proofmark_app::display::text;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::line::{StyledLine, plain};
use super::region::RegionFrame;

const MARGIN: usize = 2;

#[derive(Default)]
pub struct LineEditor {
    pub text: String,
    /// A byte offset into `text`, always at a grapheme boundary.
    cursor: usize,
    /// The parts of `text` that the current key moves over or deletes as a whole.
    units: Vec<Range<usize>>,
}

/// Typed or pasted text as the editor holds it. Terminals paste line ends as carriage returns.
pub fn normalized(text: &str) -> String {
    text::inert(&text.replace("\r\n", "\n").replace('\r', "\n"))
}

impl LineEditor {
    pub fn with_text(text: &str) -> Self {
        let mut editor = Self::default();
        editor.insert(text);
        editor
    }

    pub fn insert(&mut self, text: &str) {
        let text = normalized(text);
        self.text.insert_str(self.cursor, &text);
        self.cursor += text.len();
    }

    /// The word that ends at the cursor, and whether the text starts with it.
    pub fn word(&self) -> (&str, bool) {
        let word = self.before().rsplit(char::is_whitespace).next().unwrap_or_default();
        (word, word.len() == self.cursor)
    }

    pub fn replace_word(&mut self, word: &str) {
        self.delete_to(self.cursor - self.word().0.len());
        self.insert(word);
    }

    /// If the cursor follows a backslash, replaces it with a newline and returns `true`. This gives
    /// multi-line input in terminals that cannot send Alt-Enter.
    pub fn continue_line(&mut self) -> bool {
        let is_continued = self.before().ends_with('\\');
        if is_continued {
            self.delete_to(self.cursor - 1);
            self.insert("\n");
        }
        is_continued
    }

    /// Handles a key. Returns `false` for keys that it ignores, such as Up on the first line.
    pub fn key(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent) -> bool {
        let control = modifiers.contains(KeyModifiers::CONTROL);
        let alt = modifiers.contains(KeyModifiers::ALT);
        match (code, control, alt) {
            (KeyCode::Char(letter), false, false) => self.insert(letter.encode_utf8(&mut [0; 4])),
            (KeyCode::Enter, ..) | (KeyCode::Char('j'), true, _) => self.insert("\n"),
            (KeyCode::Left, false, false) | (KeyCode::Char('b'), true, _) => {
                self.cursor = self.left()
            }
            (KeyCode::Right, false, false) | (KeyCode::Char('f'), true, _) => {
                self.cursor = self.right()
            }
            (KeyCode::Left | KeyCode::Char('b'), ..) => self.cursor = self.word_start(),
            (KeyCode::Right | KeyCode::Char('f'), ..) => self.cursor = self.word_end(),
            (KeyCode::Home, ..) | (KeyCode::Char('a'), true, _) => self.cursor = self.line_start(),
            (KeyCode::End, ..) | (KeyCode::Char('e'), true, _) => self.cursor = self.line_end(),
            (KeyCode::Backspace, _, true) | (KeyCode::Char('w'), true, _) => {
                self.delete_to(self.word_start())
            }
            (KeyCode::Backspace, ..) | (KeyCode::Char('h'), true, _) => self.delete_to(self.left()),
            (KeyCode::Delete, ..) | (KeyCode::Char('d'), true, _) => self.delete_to(self.right()),
            (KeyCode::Char('u'), true, _) => self.delete_to(self.line_start()),
            (KeyCode::Char('k'), true, _) => self.delete_to(self.line_end()),
            (KeyCode::Up, ..) if self.line_start() > 0 => self.move_to_line(self.line_start() - 1),
            (KeyCode::Down, ..) if self.line_end() < self.text.len() => {
                self.move_to_line(self.line_end() + 1)
            }
            _ => return false,
        }
        true
    }

    /// Like [`Self::key`], but neither splits one of `units` nor leaves the cursor inside it.
    pub fn key_around(&mut self, key: KeyEvent, units: Vec<Range<usize>>) -> bool {
        let (cursor, length) = (self.cursor, self.text.len());
        self.units = units;
        let is_handled = self.key(key);
        if self.text.len() == length {
            self.cursor = self.outside_units(self.cursor, self.cursor > cursor);
        }
        self.units.clear();
        is_handled
    }

    fn outside_units(&self, offset: usize, is_forward: bool) -> usize {
        let around = self.units.iter().find(|unit| unit.start < offset && offset < unit.end);
        around.map_or(offset, |unit| if is_forward { unit.end } else { unit.start })
    }

    /// Lays out the text. Rows break at any character, which keeps the cursor's position simple.
    pub fn frame(&self, width: usize, is_secret: bool) -> RegionFrame {
        let (mut rows, mut columns, mut cursor) = (vec![String::new()], MARGIN, (0, MARGIN));
        for (offset, grapheme) in self.text.grapheme_indices(true).chain([(self.text.len(), "")]) {
            let shown = match grapheme {
                "\n" | "" => "",
                _ if is_secret => "*",
                "\t" => "    ",
                _ => grapheme,
            };
            if columns + shown.width() > width {
                rows.push(String::new());
                columns = MARGIN;
            }
            if offset <= self.cursor {
                cursor = (rows.len() - 1, columns);
            }
            rows.last_mut().into_iter().for_each(|row| row.push_str(shown));
            columns += shown.width();
            if grapheme == "\n" {
                rows.push(String::new());
                columns = MARGIN;
            }
        }
        let marks = ["> "].into_iter().chain(std::iter::repeat("  "));
        let row = |(mark, text): (_, &String)| {
            StyledLine::new(plain().cyan().bold(), mark).and(plain(), text).clipped(width)
        };
        RegionFrame { rows: marks.zip(&rows).map(row).collect(), cursor: Some(cursor) }
    }

    fn before(&self) -> &str {
        &self.text[..self.cursor]
    }

    fn after(&self) -> &str {
        &self.text[self.cursor..]
    }

    fn left(&self) -> usize {
        self.cursor - self.before().graphemes(true).next_back().map_or(0, str::len)
    }

    fn right(&self) -> usize {
        self.cursor + self.after().graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self) -> usize {
        self.before().trim_end().trim_end_matches(|it: char| !it.is_whitespace()).len()
    }

    fn word_end(&self) -> usize {
        let rest = self.after().trim_start().trim_start_matches(|it: char| !it.is_whitespace());
        self.text.len() - rest.len()
    }

    fn line_start(&self) -> usize {
        self.before().rfind('\n').map_or(0, |at| at + 1)
    }

    fn line_end(&self) -> usize {
        self.after().find('\n').map_or(self.text.len(), |at| self.cursor + at)
    }

    /// Moves the cursor to the same column in the line that contains `offset`.
    fn move_to_line(&mut self, offset: usize) {
        let column = self.text[self.line_start()..self.cursor].graphemes(true).count();
        self.cursor = offset;
        let (start, end) = (self.line_start(), self.line_end());
        let found = self.text[start..end].grapheme_indices(true).nth(column);
        self.cursor = found.map_or(end, |(at, _)| start + at);
    }

    fn delete_to(&mut self, offset: usize) {
        let offset = self.outside_units(offset, offset > self.cursor);
        let range = self.cursor.min(offset)..self.cursor.max(offset);
        self.cursor = range.start;
        self.text.replace_range(range, "");
    }
}
