//! `write_file`: creates or replaces a whole file.

use proofmark_exec as exec;
use proofmark_secrets::{RedactionMarkers, redact};
use serde::Deserialize;

use super::path::ToolPath;
use super::read_file::MAX_FILE_BYTES;
use super::{ToolContext, ToolError, overwrite_check, sandbox_notices};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WriteFile {
    pub path: ToolPath,
    pub content: String,
}

impl WriteFile {
    pub fn run(self, context: &ToolContext) -> Result<String, ToolError> {
        let (_, content) = self.before_and_after(context)?;
        context.sandbox.write(&self.path.resolve(context.sandbox), content.as_bytes())?;
        Ok(format!("Wrote {} bytes to {}.", self.content.len(), self.path))
    }

    /// The file's content before the write, which is `None` for a new file, and after it. Nothing
    /// is written.
    pub fn before_and_after(
        &self,
        context: &ToolContext,
    ) -> Result<(Option<Vec<u8>>, String), ToolError> {
        let (sandbox, path) = (context.sandbox, &self.path);
        sandbox_notices::refuse_to_write(path, sandbox)?;
        let before = match sandbox.read(&path.resolve(sandbox), MAX_FILE_BYTES) {
            Err(exec::Error::NotFound(_)) => None,
            read => Some(read?),
        };
        let old = String::from_utf8_lossy(before.as_deref().unwrap_or_default());
        let is_scratch = path.resolve(sandbox).starts_with(sandbox.scratch());
        let (shown, written) = (redact(&old), redact(&self.content));
        if !is_scratch
            && let Some(line) = overwrite_check::first_unseen(
                &shown,
                &written,
                context.messages,
                context.edited_lines,
            )
        {
            return Err(ToolError::Recoverable(format!(
                "{path} is unchanged: it holds text that you have not seen, first at line {line}. Read it \
                 with read_file and then write again, or change a part of it with edit_file."
            )));
        }
        let after =
            sandbox_notices::with_secrets(&self.content, &RedactionMarkers::of(&old), path)?;
        Ok((before, after))
    }
}
