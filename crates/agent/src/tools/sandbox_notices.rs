//! Messages that tell the model when the sandbox hides a secret, blocks a write or undoes one, and
//! which setting lets the user allow it.

use proofmark_exec::{RevertedWrite, Sandbox};
use proofmark_secrets::RedactionMarkers;

use super::ToolError;
use super::path::ToolPath;
use crate::Event;

const CONFIG: &str = "under [sandbox] in ~/.config/proofmark/config.toml";

/// A notice for each hidden file or environment variable that `text`, a command or a path,
/// mentions. It is appended to the call's result, and is usually empty.
pub fn notice(text: &str, sandbox: &Sandbox) -> String {
    let paths = sandbox
        .withheld()
        .paths_in(text)
        .into_iter()
        .map(|it| (it.display().to_string(), "allow_read"));
    let variables =
        sandbox.withheld().variables_in(text).into_iter().map(|it| (it.to_owned(), "allow_env"));
    let line = |(name, key)| {
        format!(
            "\n[{name} may hold secrets, which are kept from you. The user can add it to `{key}` {CONFIG}.]"
        )
    };
    paths.chain(variables).map(line).collect()
}

/// Refuses a write to a file that the sandbox hides, or whose change the sandbox would undo.
pub fn refuse_to_write(path: &ToolPath, sandbox: &Sandbox) -> Result<(), ToolError> {
    let unchanged = |why: String| Err(ToolError::Recoverable(format!("{path} is unchanged{why}")));
    if !sandbox.withheld().paths_in(path.as_str()).is_empty() {
        return unchanged(format!(
            ". Say in your answer what the user should put there.{}",
            notice(path.as_str(), sandbox)
        ));
    }
    match sandbox.is_guarded(&path.resolve(sandbox))? {
        true => unchanged(format!(
            ": what it names runs outside the sandbox. Instead, write what you propose under another \
             name, and say so in your answer. The user can add it to `allow_write` {CONFIG}."
        )),
        false => Ok(()),
    }
}

/// Replaces the redaction markers in `text` with the secrets that they stand for in the file at
/// `path`. The model saw only the markers when it read the file.
pub fn with_secrets(
    text: &str,
    markers: &RedactionMarkers,
    path: &ToolPath,
) -> Result<String, ToolError> {
    markers.restore(text).map_err(|marker| {
        ToolError::Recoverable(format!(
            "{path} is unchanged: {marker} stands for a secret that this file does not hold. Instead, \
             have the code read it from a variable, or move the text with a command such as `cp`."
        ))
    })
}

/// Refuses input that holds a redaction marker. A command or an MCP server would receive the marker
/// literally, and might write it over the real secret.
pub fn refuse_markers(input: &str) -> Result<(), ToolError> {
    RedactionMarkers::of("").restore(input).map(drop).map_err(|marker| {
        ToolError::Recoverable(format!(
            "Not run: {marker} stands for a secret, and this call would get the marker itself. \
             Instead, change that text with edit_file, which puts the secret back."
        ))
    })
}

/// Emits an event for each write that the sandbox undid, and returns the notices for the model.
pub fn report_reverted(reverted: Vec<RevertedWrite>, events: &dyn Fn(Event)) -> String {
    let report = |RevertedWrite { path, copy, .. }| {
        let (path, copy) = (path.display().to_string(), copy.map(|it| it.display().to_string()));
        events(Event::Reverted { path: path.clone(), copy });
        format!(
            "\n[The change to {path} was taken back, since it could run outside the sandbox. Say in \
             your answer if it is needed. The user can add it to `allow_write` {CONFIG}.]"
        )
    };
    reverted.into_iter().map(report).collect()
}
