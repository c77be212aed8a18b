//! The words of each refusal.

use crate::permissions::effects::{Command, MAX_EFFECTS, MAX_WRAPPERS};
use crate::permissions::programs::interpreters::FromFile;
use crate::permissions::rule::{Access, Subject};
use crate::permissions::word::brief;
use crate::permissions::{Cause, Mode, Refusal, Rule, shell};

const TELL_THE_USER: &str = "say in your answer what is left for the user to do";

fn refusal(cause: Cause, reason: impl Into<String>, way_forward: impl Into<String>) -> Refusal {
    Refusal { cause, reason: reason.into(), way_forward: way_forward.into() }
}

pub fn rule(what: &str, rule: &Rule) -> Refusal {
    let instead = match rule.subject {
        Subject::File(Access::Read, _) => {
            "name other files, or search with the grep tool, which leaves such files out"
        }
        Subject::File(Access::Edit, _) => {
            "write what you propose to $PROOFMARK_SCRATCH with write_file"
        }
        Subject::Command(_) => "go on without that command",
        Subject::Tool(_) => "go on without that tool",
    };
    let reason = format!("{what} falls under the user's rule {rule}.");
    refusal(Cause::Rule, reason, format!("Instead, {instead}, and {TELL_THE_USER}."))
}

pub fn rule_may_apply(what: &str, rule: &Rule) -> Refusal {
    let reason = format!("It cannot be told whether {what} falls under the user's rule {rule}.");
    refusal(Cause::Rule, reason, "Instead, spell out each argument and file, with no expansion.")
}

pub fn mode(what: &str, mode: Mode) -> Refusal {
    let answer = if mode == Mode::ReadOnly { "does not allow" } else { "needs approval for" };
    refusal(
        Cause::Mode,
        format!("{what} may change something, which the mode `{mode}` {answer}."),
        format!(
            "Instead, inspect with read_file, grep and glob, or with commands such as `ls` and \
             `git diff`, and {TELL_THE_USER}."
        ),
    )
}

pub fn inline_code(command: &Command, from_file: FromFile) -> Refusal {
    let FromFile { file, variables, options } = from_file;
    let program = match command.program() {
        "manage.py" | "django-admin" => "python".into(),
        _ => command.words[0].to_string(),
    };
    // A wrapper such as `uv run` chooses the interpreter and its packages.
    let wrappers = command.wrappers.iter().map(ToString::to_string).chain([program]);
    let run = wrappers.map(quoted).collect::<Vec<_>>().join(" ");
    refusal(
        Cause::InlineCode,
        format!("`{}` runs inline code, which cannot be audited.", brief(&command.words)),
        format!(
            "Instead, write the code to $PROOFMARK_SCRATCH/{file} with write_file and run \
             `{variables}{run}{options} \"$PROOFMARK_SCRATCH/{file}\"`, or inspect with read_file \
             and grep. To change a file, use edit_file."
        ),
    )
}

fn quoted(word: String) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-=:+,@".contains(c));
    if is_plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

pub fn computed() -> Refusal {
    refusal(
        Cause::ComputedCommand,
        "What this would run is computed by the shell, so it cannot be audited.",
        "Instead, print the computed part first, as with `echo` or `which`, and then write the \
         command out in full.",
    )
}

pub fn publish(command: &Command) -> Refusal {
    refusal(
        Cause::Publish,
        format!("`{}` publishes, which cannot be undone.", brief(&command.words)),
        format!("Instead, leave the work in the workspace, and {TELL_THE_USER}."),
    )
}

pub fn discard(command: &str) -> Refusal {
    refusal(
        Cause::Discard,
        format!("`{command}` may discard the user's uncommitted work."),
        "Instead, undo your own edits with edit_file (`git diff` shows what differs), and remove \
         your own files by name with `rm`. To change branch, use `git switch`.",
    )
}

pub fn destructive(tool: &str) -> Refusal {
    refusal(
        Cause::Destructive,
        format!("{tool} may destroy something: its server does not say otherwise."),
        format!("Instead, go on without it, and {TELL_THE_USER}."),
    )
}

pub fn git_folder(path: &str) -> Refusal {
    refusal(
        Cause::GitFolder,
        format!("{path} is one of git's own files."),
        format!("Instead, use a git command, or {TELL_THE_USER}."),
    )
}

pub fn unparsed(error: shell::Error) -> Refusal {
    match error {
        shell::Error::Syntax => refusal(
            Cause::Syntax,
            "The command could not be parsed with certainty, so it cannot be audited.",
            "Instead, send simpler commands, one to a call, and create files with write_file.",
        ),
        shell::Error::TooLarge => refusal(
            Cause::TooLarge,
            format!(
                "The command is too large to audit. The limits are {} bytes, {} levels of syntax, \
                 {MAX_WRAPPERS} wrappers and {MAX_EFFECTS} commands and paths.",
                shell::MAX_BYTES,
                shell::MAX_DEPTH,
            ),
            "Instead, send shorter commands, and create files with write_file.",
        ),
    }
}
