use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::record::Record;
use crate::{exit, undo};

pub fn undo(context: &Context) -> Result<u8> {
    let undone = context.repository()?.undo_last_run()?.ok_or_else(|| {
        let hint = "It takes back `proofmark run`. In the interactive agent, use /undo.";
        Failure::usage("there is no run to undo in this repository", hint)
    })?;
    let record = Record::Undone {
        prompt: undone.label.clone(),
        files: undone.files.iter().map(|it| it.display().to_string()).collect(),
        left_alone: undone.edited_since.iter().map(|it| it.display().to_string()).collect(),
        redo: undone.patch.as_ref().map(|it| it.display().to_string()),
    };
    context.terminal.result(&record, &undo::described(&undone)).map(|()| exit::SUCCESS)
}
