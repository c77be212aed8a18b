//! Formats the result of an undo.

use std::path::PathBuf;

use proofmark_repo::UndoReport;

use super::summary::git_apply;
use super::text;

/// How many columns of a prompt are kept as the label of its checkpoint.
pub const LABEL_COLUMNS: usize = 60;

pub fn describe(undone: &UndoReport) -> String {
    let UndoReport { label, files, patch, displaced, edited_since, earlier, .. } = undone;
    let files = if files.is_empty() { "no file".into() } else { listed(files) };
    let mut lines = vec![format!("Undid \"{label}\": {files}")];
    if !edited_since.is_empty() {
        lines.push(format!("Left as you may have saved them: {}", listed(edited_since)));
    }
    lines
        .extend(earlier.iter().map(|it| format!("What they held before is in {}", text::path(it))));
    lines.extend(
        patch.iter().map(|patch| format!("To redo it: {} {}", git_apply(), text::path(patch))),
    );
    lines.extend(
        displaced.iter().map(|it| format!("What the ignored files held is in {}", text::path(it))),
    );
    lines.join("\n")
}

pub fn listed(files: &[PathBuf]) -> String {
    let names: Vec<_> = files.iter().map(|it| it.display().to_string()).collect();
    text::clipped(&names.join(", "), 1000)
}
