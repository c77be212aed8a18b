//! `edit_file`: replaces a passage of a file, or says why it cannot.

use std::ops::Range;

use proofmark_exec::Sandbox;
use proofmark_secrets::{RedactionMarkers, redact};
use serde::Deserialize;

use super::path::ToolPath;
use super::read_file::{MAX_FILE_BYTES, numbered};
use super::replace::{Mismatch, Replaced, replace};
use super::{ToolContext, ToolError, sandbox_notices};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EditFile {
    pub path: ToolPath,
    old: String,
    new: String,
    replace_all: Option<bool>,
}

impl EditFile {
    pub fn run(
        self,
        ToolContext { sandbox, edited_lines, .. }: &ToolContext,
    ) -> Result<String, ToolError> {
        let (before, Replaced { file: after, count }) = self.before_and_after(sandbox)?;
        sandbox.write(&self.path.resolve(sandbox), &after)?;
        let [before, after] = [&before, &after].map(|it| String::from_utf8_lossy(it));
        edited_lines.note(&redact(&before), &redact(&after));
        Ok(match count {
            1 => format!("Edited {}.", self.path),
            _ => format!("Edited {} in {count} places.", self.path),
        })
    }

    /// The file's content before and after the edit. Nothing is written.
    pub fn before_and_after(&self, sandbox: &Sandbox) -> Result<(Vec<u8>, Replaced), ToolError> {
        sandbox_notices::refuse_to_write(&self.path, sandbox)?;
        let before = sandbox.read(&self.path.resolve(sandbox), MAX_FILE_BYTES)?;
        let text = String::from_utf8_lossy(&before);
        let markers = RedactionMarkers::of(&text);
        let [old, new] = [&self.old, &self.new]
            .map(|it| sandbox_notices::with_secrets(it, &markers, &self.path));
        let after =
            replace(&before, &old?, &new?, self.replace_all == Some(true)).map_err(|mismatch| {
                let why = explain(mismatch, &redact(&text));
                ToolError::Recoverable(format!("{} is unchanged: {why}", self.path))
            })?;
        Ok((before, after))
    }
}

fn explain(mismatch: Mismatch, text: &str) -> String {
    match mismatch {
        Mismatch::Empty => "`old` is empty. To write a whole file, use write_file.".into(),
        Mismatch::Identical => "`old` and `new` are the same.".into(),
        Mismatch::Absent { nearest: None } => {
            "nothing in it is like `old`. Read the file again.".into()
        }
        Mismatch::Absent { nearest: Some(lines) } => {
            format!("`old` does not occur. The nearest match is:\n{}", quote(text, lines))
        }
        Mismatch::Ambiguous { lines } => {
            let places: String = lines.iter().map(|&line| quote(text, line..line + 1)).collect();
            format!(
                "`old` occurs more than once. Add neighbouring lines until it is unique, or set \
                 `replace_all`. Its first places are:\n{places}"
            )
        }
    }
}

fn quote(text: &str, lines: Range<usize>) -> String {
    let wanted = text.lines().enumerate().skip(lines.start).take(lines.len());
    wanted.map(|(index, line)| numbered(index + 1, line)).collect()
}
