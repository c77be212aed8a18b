//! Matches a tool call against the pattern in a hook's `if`.

use globset::GlobBuilder;

use super::effects::{self, Effect};
use super::project_paths::normalized;
use super::rule::PathPattern;
use super::{ProjectPaths, ToolAction};

/// Whether `action` may match `pattern`. Where that cannot be told, the answer is yes, since the
/// hook may be a guard.
pub(crate) fn may_match(pattern: &str, action: &ToolAction, project: &ProjectPaths) -> bool {
    match action {
        ToolAction::Run(source) => effects::of(source, project).iter().any(|effect| match effect {
            Effect::Runs(command) => {
                let known = command.words.iter().map_while(|word| word.literal());
                let known: Vec<_> = [command.program()].into_iter().chain(known.skip(1)).collect();
                let as_written = Vec::from_iter(command.words.iter().map(|word| &*word.text));
                let is_open =
                    known.len() < command.words.len() && pattern.starts_with(&known.join(" "));
                is_open
                    || [known, as_written]
                        .iter()
                        .any(|words| matches_command(pattern, &words.join(" ")))
            }
            Effect::Computed | Effect::Unparsed(_) => true,
            _ => false,
        }),
        ToolAction::Read(path) | ToolAction::Write(path) | ToolAction::Edit(path) => {
            // In Claude Code's rules, one leading slash is the project's root, and two are the file
            // system's.
            let pattern = match pattern.strip_prefix('/') {
                Some(rest) if rest.starts_with('/') => rest.to_owned(),
                Some(rest) => format!("./{rest}"),
                None => pattern.to_owned(),
            };
            let path = normalized(&project.cwd.join(path));
            PathPattern::new(&pattern).map_or(true, |it| it.blocks(&path, project))
        }
        ToolAction::Call { .. } => true,
    }
}

/// A `*` stands for any text. After a space or a colon at the end, it also stands for none.
fn matches_command(pattern: &str, command: &str) -> bool {
    let matches = |pattern: &str| {
        let glob = Vec::from_iter(pattern.split('*').map(globset::escape)).join("*");
        let glob = GlobBuilder::new(&glob).backslash_escape(false).build();
        glob.map_or(true, |it| it.compile_matcher().is_match(command))
    };
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => matches(start) || matches(&format!("{start} *")),
        None => matches(pattern),
    }
}
