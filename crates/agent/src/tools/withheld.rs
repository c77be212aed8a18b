//! Tells the model what the sandbox keeps from it or takes back, and how the user can allow it.

use proofmark_exec::{Reverted, Sandbox};
use proofmark_secrets::Markers;

use super::Failure;
use super::path::ToolPath;
use crate::Event;

const CONFIG: &str = "under [sandbox] in ~/.config/proofmark/config.toml";

/// What to add to the result of a call whose command or path is `text`. Mostly nothing.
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

/// Refuses a write that the sandbox would not let stand.
pub fn refuse_to_write(path: &ToolPath, sandbox: &Sandbox) -> Result<(), Failure> {
    let unchanged = |why: String| Err(Failure::Told(format!("{path} is unchanged{why}")));
    if !sandbox.withheld().paths_in(path.as_str()).is_empty() {
        return unchanged(format!(
            ". Say in your answer what the user should put there.{}",
            notice(path.as_str(), sandbox)
        ));
    }
    // A path that cannot be resolved fails at the write, with the cause.
    match sandbox.guards(&path.resolve(sandbox)).unwrap_or(false) {
        true => unchanged(format!(
            ": what it names runs outside the sandbox. Instead, write what you propose under another \
             name, and say so in your answer. The user can add it to `allow_write` {CONFIG}."
        )),
        false => Ok(()),
    }
}

/// `text` with the secrets that the model saw only as markers, when it read this file.
pub fn with_secrets(text: &str, markers: &Markers, path: &ToolPath) -> Result<String, Failure> {
    markers.restore(text).map_err(|marker| {
        Failure::Told(format!(
            "{path} is unchanged: {marker} stands for a secret that this file does not hold. Instead, \
             have the code read it from a variable, or move the text with a command such as `cp`."
        ))
    })
}

/// A command or a server would get the marker itself, and might write it over the secret.
pub fn refuse_markers(input: &str) -> Result<(), Failure> {
    Markers::of("").restore(input).map(drop).map_err(|marker| {
        Failure::Told(format!(
            "Not run: {marker} stands for a secret, and this call would get the marker itself. \
             Instead, change that text with edit_file, which puts the secret back."
        ))
    })
}

/// Tells the user, and returns what to tell the model.
pub fn report_reverted(reverted: Vec<Reverted>, events: &dyn Fn(Event)) -> String {
    let report = |Reverted { path, copy, .. }| {
        let (path, copy) = (path.display().to_string(), copy.map(|it| it.display().to_string()));
        events(Event::Reverted { path: path.clone(), copy });
        format!(
            "\n[The change to {path} was taken back, since it could run outside the sandbox. Say in \
             your answer if it is needed. The user can add it to `allow_write` {CONFIG}.]"
        )
    };
    reverted.into_iter().map(report).collect()
}
