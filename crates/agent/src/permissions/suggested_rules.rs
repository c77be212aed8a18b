//! Suggests narrow allow rules for a user who answers "always" to an approval request.

use std::path::Path;

use super::effects::{self, Effect, SimpleCommand};
use super::evaluate::Evaluator;
use super::{Decision, ProjectPaths, Rule, ToolAction};

/// Commands that are routine with any arguments, and so get a prefix rule. Any other command gets
/// an exact rule, since an allow rule also skips the checks that `auto` mode makes.
const ROUTINE_COMMANDS: [&str; 24] = [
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
    "ruff",
    "tsc",
    "vitest",
    "yarn test",
];

/// Commands that run another one in the project's environment.
const LAUNCHERS: [&str; 8] =
    ["hatch run", "npx", "pdm run", "pipenv run", "pixi run", "pnpm exec", "poetry run", "uv run"];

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
    let launcher = Vec::from_iter(command.wrappers.iter().map(|word| word.literal()));
    let launcher =
        if LAUNCHERS.iter().any(|it| is_named(&launcher, it)) { launcher } else { Vec::new() };
    let own = Vec::from_iter(command.words.iter().map(|word| word.literal()));
    let words = [launcher, own.clone()].concat();
    let (words, end) = match routine_words(&words) {
        Some(count) => (&words[..count], ":*"),
        None => (&own[..], ""),
    };
    let words: Vec<_> = words.iter().copied().collect::<Option<_>>()?;
    Some(format!("Bash({}{end})", shlex::try_join(words).ok()?))
}

/// If `words` run a routine command, how many of them name it, with any launcher before it.
fn routine_words(words: &[Option<&str>]) -> Option<usize> {
    let length_of = |names: &[&str], words: &[Option<&str>]| {
        let mut lengths = names.iter().map(|name| (name, name.split(' ').count()));
        lengths
            .find(|(name, length)| words.get(..*length).is_some_and(|it| is_named(it, name)))
            .map(|it| it.1)
    };
    let launcher = length_of(&LAUNCHERS, words).unwrap_or(0);
    Some(launcher + length_of(&ROUTINE_COMMANDS, &words[launcher..])?)
}

/// Whether `words` are `name`, whatever the program's folder and version: `.venv/bin/python3.12` is
/// `python`.
fn is_named(words: &[Option<&str>], name: &str) -> bool {
    let Some((Some(program), rest)) = words.split_first() else { return false };
    let program = program
        .rsplit('/')
        .next()
        .map(|it| it.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
    [program].into_iter().chain(rest.iter().copied()).eq(name.split(' ').map(Some))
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
