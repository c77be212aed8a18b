//! Suggests narrow allow rules for a user who answers "always" to an approval request.

use std::path::Path;

use super::effects::{self, Effect, SimpleCommand};
use super::evaluate::Evaluator;
use super::{Decision, ProjectPaths, Rule, ToolAction};

/// Commands that are routine with any arguments, and so get a prefix rule. Any other command gets
/// an exact rule, since an allow rule also skips the checks that `auto` mode makes.
const ROUTINE_COMMANDS: [&str; 26] = [
    "cargo build",
    "cargo check",
    "cargo clippy",
    "cargo fmt",
    "cargo nextest",
    "cargo test",
    "eslint",
    "git add",
    "git commit",
    "go build",
    "go test",
    "go vet",
    "jest",
    "mkdir",
    "mypy",
    "npm test",
    "pnpm test",
    "pytest",
    "python -m pytest",
    "python -m unittest",
    "python3 -m pytest",
    "python3 -m unittest",
    "ruff",
    "tsc",
    "vitest",
    "yarn test",
];

/// Allow rules for the parts of `action` that need approval. The caller must check that they allow
/// the whole action.
pub(super) fn rules(action: &ToolAction, evaluator: &Evaluator) -> Vec<Rule> {
    let project = evaluator.project;
    let mut texts = match action {
        ToolAction::Read(_) => Vec::new(),
        ToolAction::Write(path) | ToolAction::Edit(path) => Vec::from_iter(for_file(path, project)),
        ToolAction::Call { tool, .. } => vec![tool.to_string()],
        ToolAction::Run(source) => {
            let mut effects = effects::of(source, project);
            effects.retain(|effect| evaluator.effect(effect) != Decision::Allow);
            let rule = |effect: &Effect| match effect {
                Effect::Runs(command) => for_command(command),
                Effect::Redirects(target) => for_file(&target.path, project),
                _ => None,
            };
            effects.iter().filter_map(rule).collect()
        }
    };
    texts.sort();
    texts.dedup();
    // A rule is shown and saved as one line.
    texts.retain(|text| !text.contains(char::is_control));
    texts.iter().filter_map(|text| text.parse().ok()).collect()
}

fn for_command(command: &SimpleCommand) -> Option<String> {
    let words: Vec<_> = command.words.iter().map(|word| word.literal()).collect();
    let is_start = |start: &&str| words.starts_with(&Vec::from_iter(start.split(' ').map(Some)));
    Some(match ROUTINE_COMMANDS.into_iter().find(is_start) {
        Some(start) => format!("Bash({start}:*)"),
        None => {
            let words: Vec<_> = words.into_iter().collect::<Option<_>>()?;
            format!("Bash({})", shlex::try_join(words).ok()?)
        }
    })
}

/// An `Edit` rule for the project's top-level folder that holds `path`, or for the file alone if it
/// is in the project's root.
fn for_file(path: &Path, project: &ProjectPaths) -> Option<String> {
    let path = project.real_path(&project.cwd.join(path));
    let mut parts = path.strip_prefix(&project.root).ok()?.iter();
    let top = globset::escape(parts.next()?.to_str()?);
    Some(match parts.next() {
        Some(_) => format!("Edit({top}/**)"),
        None => format!("Edit(./{top})"),
    })
}
