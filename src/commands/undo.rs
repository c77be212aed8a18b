//! `proofmark undo`: reverts the edits of the last `proofmark run`.

use proofmark_app::display::undo;
use proofmark_app::{CommandError, Context, Result, exit};

use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

pub fn undo(context: &Context, terminal: &Terminal) -> Result<u8> {
    let undone = context.repository()?.undo_last_run()?.ok_or_else(|| {
        let hint = "It takes back `proofmark run`. In the interactive agent, use /undo.";
        CommandError::usage("there is no run to undo in this repository", hint)
    })?;
    let record = JsonLine::Undone {
        prompt: undone.label.clone(),
        files: undone.files.iter().map(|it| it.display().to_string()).collect(),
        left_alone: undone.edited_since.iter().map(|it| it.display().to_string()).collect(),
        redo: undone.patch.as_ref().map(|it| it.display().to_string()),
    };
    terminal.result(&record, &undo::describe(&undone)).map(|()| exit::SUCCESS)
}
