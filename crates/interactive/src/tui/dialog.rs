//! A question that takes the keyboard until it is answered.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::editor::LineEditor;
use super::line::{StyledLine, dim, plain};
use super::region::RegionFrame;

/// A question, and the user's answer so far.
pub struct Dialog {
    question: String,
    form: DialogForm,
    /// Whether a number only moves to its choice, so that it can also start a typed answer.
    needs_enter: bool,
    /// The number that has just been typed, if `needs_enter` is set.
    number: Option<char>,
}

enum DialogForm {
    /// A list of choices. If `allows_text` is set, typing a letter starts a free-text answer.
    Choice {
        choices: Vec<String>,
        selected: usize,
        allows_text: bool,
    },
    Text {
        editor: LineEditor,
        is_secret: bool,
    },
}

pub enum DialogAnswer {
    Choice(usize),
    Text(String),
    Dismissed,
}

impl Dialog {
    fn new(question: &str, form: DialogForm) -> Self {
        Self { question: question.into(), form, needs_enter: false, number: None }
    }

    pub fn choice(question: &str, choices: Vec<String>, allows_text: bool) -> Self {
        Self::new(question, DialogForm::Choice { choices, selected: 0, allows_text })
    }

    pub fn needing_enter(self) -> Self {
        Self { needs_enter: true, ..self }
    }

    pub fn text(question: &str, suggestion: &str) -> Self {
        Self::new(
            question,
            DialogForm::Text { editor: LineEditor::with_text(suggestion), is_secret: false },
        )
    }

    pub fn secret(question: &str) -> Self {
        Self::new(question, DialogForm::Text { editor: LineEditor::default(), is_secret: true })
    }

    /// Handles pasted text. It can start or extend a free-text answer, but never selects a choice.
    pub fn paste(&mut self, text: &str) {
        if let DialogForm::Choice { allows_text: true, .. } = self.form {
            let editor = LineEditor::with_text(&String::from_iter(self.number));
            self.form = DialogForm::Text { editor, is_secret: false };
        }
        if let DialogForm::Text { editor, .. } = &mut self.form {
            editor.insert(text);
        }
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<DialogAnswer> {
        match (&mut self.form, key.code) {
            (DialogForm::Text { editor, .. }, KeyCode::Enter) => {
                return Some(DialogAnswer::Text(editor.text.trim().into()));
            }
            (DialogForm::Text { editor, .. }, _) => drop(editor.key(key)),
            (DialogForm::Choice { selected, .. }, KeyCode::Enter) => {
                return Some(DialogAnswer::Choice(*selected));
            }
            (DialogForm::Choice { choices, selected, .. }, KeyCode::Char(letter))
                if KeyModifiers::SHIFT.contains(key.modifiers) =>
            {
                match letter.to_digit(10).map(|number| number as usize) {
                    Some(number @ 1..) if number <= choices.len() && self.number.is_none() => {
                        if !self.needs_enter {
                            return Some(DialogAnswer::Choice(number - 1));
                        }
                        (*selected, self.number) = (number - 1, Some(letter));
                    }
                    _ => self.paste(&letter.to_string()),
                }
            }
            (DialogForm::Choice { selected, .. }, KeyCode::Up) => {
                *selected = selected.saturating_sub(1)
            }
            (DialogForm::Choice { choices, selected, .. }, KeyCode::Down) => {
                *selected = (*selected + 1).min(choices.len() - 1);
            }
            _ => {}
        }
        None
    }

    pub fn frame(&self, width: usize) -> RegionFrame {
        let question = StyledLine::marked(
            StyledLine::new(plain().yellow().bold(), "? "),
            &plain().bold(),
            &self.question,
        );
        let mut rows: Vec<_> = question.iter().flat_map(|line| line.rows(width)).collect();
        let mut cursor = None;
        match &self.form {
            DialogForm::Choice { choices, selected, .. } => {
                for (index, choice) in choices.iter().enumerate() {
                    let (mark, style) =
                        if index == *selected { ('›', plain().cyan()) } else { (' ', plain()) };
                    let number = StyledLine::new(style.clone(), &format!("{mark} {}. ", index + 1));
                    rows.extend(number.hanging().and(style, choice).rows(width));
                }
                let keys = match self.needs_enter {
                    true => "  A number and Enter, or type what to change. Esc cancels",
                    false => "  A number, or arrows and Enter. Esc cancels",
                };
                rows.push(StyledLine::new(dim(), keys).clipped(width));
            }
            DialogForm::Text { editor, is_secret } => {
                let frame = editor.frame(width, *is_secret);
                cursor = frame.cursor.map(|(row, column)| (rows.len() + row, column));
                rows.extend(frame.rows);
            }
        }
        RegionFrame { rows, cursor }
    }
}
