//! The text of each refusal: its reason, and an alternative that the permissions allow.

use crate::permissions::effects::{MAX_EFFECTS, MAX_WRAPPERS, SimpleCommand};
use crate::permissions::programs::interpreters::ScriptAlternative;
use crate::permissions::rule::{Access, RulePattern};
use crate::permissions::word::abbreviated;
use crate::permissions::{PermissionMode, Refusal, RefusalCause, Rule, shell};

const TELL_THE_USER: &str = "say in your answer what is left for the user to do";

fn refusal(
    cause: RefusalCause,
    reason: impl Into<String>,
    alternative: impl Into<String>,
) -> Refusal {
    Refusal { cause, reason: reason.into(), alternative: alternative.into(), rule: None }
}

fn refusal_by_rule(rule: &Rule, reason: String, alternative: impl Into<String>) -> Refusal {
    Refusal { rule: Some(rule.to_string()), ..refusal(RefusalCause::Rule, reason, alternative) }
}

pub fn rule(what: &str, rule: &Rule) -> Refusal {
    let instead = match rule.subject {
        RulePattern::File(Access::Read, _) => {
            "name other files, or search with the grep tool, which leaves such files out"
        }
        RulePattern::File(Access::Edit, _) => {
            "write what you propose to $PROOFMARK_SCRATCH with write_file"
        }
        RulePattern::Command(_) => "go on without that command",
        RulePattern::Tool(_) => "go on without that tool",
    };
    let reason = format!("{what} falls under the user's rule {rule}.");
    refusal_by_rule(rule, reason, format!("Instead, {instead}, and {TELL_THE_USER}."))
}

pub fn rule_may_apply(what: &str, rule: &Rule) -> Refusal {
    let reason = format!("It cannot be told whether {what} falls under the user's rule {rule}.");
    refusal_by_rule(rule, reason, "Instead, spell out each argument and file, with no expansion.")
}

pub fn mode(what: &str, mode: PermissionMode) -> Refusal {
    let verb =
        if mode == PermissionMode::ReadOnly { "does not allow" } else { "needs approval for" };
    refusal(
        RefusalCause::Mode,
        format!("{what} may change something, which the mode `{mode}` {verb}."),
        format!(
            "Instead, inspect with read_file, grep and glob, or with commands such as `ls` and \
             `git diff`, and {TELL_THE_USER}."
        ),
    )
}

pub fn inline_code(command: &SimpleCommand, from_file: ScriptAlternative) -> Refusal {
    let ScriptAlternative { file, variables, options } = from_file;
    let program = match command.program() {
        "manage.py" | "django-admin" => "python".into(),
        _ => command.words[0].to_string(),
    };
    // Keep any wrapper, such as `uv run`, in the suggestion, since it chooses the interpreter and
    // its packages.
    let wrappers = command.wrappers.iter().map(ToString::to_string).chain([program]);
    let run = wrappers.map(quoted).collect::<Vec<_>>().join(" ");
    refusal(
        RefusalCause::InlineCode,
        format!("`{}` runs inline code, which cannot be audited.", abbreviated(&command.words)),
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
        RefusalCause::ComputedCommand,
        "What this would run is computed by the shell, so it cannot be audited.",
        "Instead, print the computed part first, as with `echo` or `which`, and then write the \
         command out in full.",
    )
}

pub fn publish(command: &SimpleCommand) -> Refusal {
    refusal(
        RefusalCause::Publish,
        format!("`{}` publishes, which cannot be undone.", abbreviated(&command.words)),
        format!("Instead, leave the work in the workspace, and {TELL_THE_USER}."),
    )
}

pub fn discard(command: &str) -> Refusal {
    refusal(
        RefusalCause::Discard,
        format!("`{command}` may discard the user's uncommitted work."),
        "Instead, undo your own edits with edit_file (`git diff` shows what differs), and remove \
         your own files by name with `rm`. To change branch, use `git switch`.",
    )
}

pub fn destructive(tool: &str) -> Refusal {
    refusal(
        RefusalCause::Destructive,
        format!("{tool} may destroy something: its server does not say otherwise."),
        format!("Instead, go on without it, and {TELL_THE_USER}."),
    )
}

pub fn git_folder(path: &str) -> Refusal {
    refusal(
        RefusalCause::GitFolder,
        format!("{path} is one of git's own files."),
        format!("Instead, use a git command, or {TELL_THE_USER}."),
    )
}

pub fn unparsed(error: shell::Error) -> Refusal {
    match error {
        shell::Error::Syntax => refusal(
            RefusalCause::Syntax,
            "The command could not be parsed with certainty, so it cannot be audited.",
            "Instead, send simpler commands, one to a call, and create files with write_file.",
        ),
        shell::Error::TooLarge => refusal(
            RefusalCause::TooLarge,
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
