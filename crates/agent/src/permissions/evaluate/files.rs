//! Checks a read, write or removal of a file, both by the path as written and by the target of its
//! symbolic links.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::evaluator::{Evaluator, strictest};
use super::refusals;
use crate::permissions::effects::PathTarget;
use crate::permissions::programs::files::FileUse;
use crate::permissions::project_paths::normalized;
use crate::permissions::rule::{Access, RulePattern};
use crate::permissions::{Decision, PermissionMode};

/// Whether `path` is a device such as `/dev/null`, where writing changes no file.
pub fn is_stream(path: &Path) -> bool {
    let streams = ["null", "stdout", "stderr", "fd/1", "fd/2", "fd/63"];
    streams.iter().any(|name| path == Path::new("/dev").join(name))
}

impl Evaluator<'_> {
    /// Checks a write by a file tool or by a shell redirection.
    pub(super) fn edit(&self, target: &PathTarget) -> Decision {
        let by_mode = match self.policy.mode >= PermissionMode::Auto || self.allows_edit(target) {
            true => Decision::Allow,
            false => self.by_mode(&format!("Writing {}", self.project.shown(&target.path))),
        };
        strictest([
            self.check_file_rules(Access::Edit, target, false),
            by_mode,
            self.git_folder(target),
        ])
    }

    /// Checks a command's use of a file. The mode is not checked here, since the command itself is
    /// checked against it.
    pub(super) fn file_use(&self, used: FileUse, target: &PathTarget) -> Decision {
        let edit = |is_tree| {
            [self.check_file_rules(Access::Edit, target, is_tree), self.git_folder(target)]
        };
        match used {
            FileUse::Mention if !target.is_known() => Decision::Allow,
            FileUse::Mention | FileUse::Read => self.check_file_rules(Access::Read, target, false),
            FileUse::ReadTree => self.check_file_rules(Access::Read, target, true),
            _ if is_stream(&target.path) => Decision::Allow,
            FileUse::Write => strictest(edit(false)),
            FileUse::WriteTree => strictest(edit(true)),
            FileUse::RemoveTree => {
                strictest(edit(true).into_iter().chain([self.whole_folder_removal(target)]))
            }
        }
    }

    /// Applies the `deny` and `ask` rules for `access`. With `is_tree`, everything under `target`
    /// counts too.
    pub(super) fn check_file_rules(
        &self,
        access: Access,
        target: &PathTarget,
        is_tree: bool,
    ) -> Decision {
        let rules: Vec<_> = (self.blocking_rules())
            .filter_map(|(rule, decide)| match &rule.subject {
                RulePattern::File(rule_access, pattern) if *rule_access == access => {
                    Some((rule, decide, pattern))
                }
                _ => None,
            })
            .collect();
        if rules.is_empty() || self.is_scratch(target) && !is_tree {
            return Decision::Allow;
        }
        let reached = self.reached(target, is_tree);
        let named = [normalized(&target.path)];
        strictest(rules.into_iter().map(|(rule, decide, pattern)| {
            let mut paths = named.iter().chain(reached.iter().flatten());
            match paths.find(|path| pattern.blocks(path, self.project)) {
                Some(path) => decide(refusals::rule(&self.project.shown(path), rule)),
                None if reached.is_some() => Decision::Allow,
                None => {
                    Decision::Ask(refusals::rule_may_apply(&self.project.shown(&target.path), rule))
                }
            }
        }))
    }

    /// Every path that `target` refers to once wildcards and links are resolved, or `None` if that
    /// is unknown.
    fn reached(&self, target: &PathTarget, is_tree: bool) -> Option<Vec<PathBuf>> {
        target.is_known().then_some(())?;
        let named = if target.is_pattern {
            self.expanded(&target.path)?
        } else {
            vec![target.path.clone()]
        };
        let mut reached: Vec<_> = named.iter().map(|path| self.project.real_path(path)).collect();
        if is_tree {
            for path in reached.clone() {
                reached.extend(self.project.files.walk(&path, usize::MAX)?);
            }
        }
        reached.extend(named);
        Some(reached)
    }

    fn expanded(&self, pattern: &Path) -> Option<Vec<PathBuf>> {
        let pattern = normalized(pattern);
        let is_literal =
            |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
        let start: PathBuf = pattern.iter().take_while(is_literal).collect();
        let rest = pattern.strip_prefix(&start).ok()?.to_str()?;
        let glob = GlobBuilder::new(rest).literal_separator(true).build().ok()?.compile_matcher();
        // A wildcard at the start of a name does not match a dot.
        let skips_hidden = pattern.file_name()?.to_str()?.starts_with(['*', '?']);
        let is_hidden =
            |path: &Path| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with('.'));
        let mut paths = self.project.files.walk(&start, rest.split('/').count())?;
        paths.retain(|path| {
            path.strip_prefix(&start).is_ok_and(|it| glob.is_match(it))
                && !(skips_hidden && is_hidden(path))
        });
        Some(paths)
    }

    /// Whether `target` is in the scratch folder. That folder is always writable, since many
    /// refusals tell the model to write there.
    fn is_scratch(&self, target: &PathTarget) -> bool {
        self.resolved_file(target).is_some_and(|path| path.starts_with(&self.project.scratch))
    }

    fn allows_edit(&self, target: &PathTarget) -> bool {
        let allows = |pattern: &RulePattern, path: &Path| match pattern {
            RulePattern::File(Access::Edit, files) => files.allows(path, self.project),
            _ => false,
        };
        self.is_scratch(target)
            || self
                .resolved_file(target)
                .is_some_and(|path| self.is_allowed_by_rule(|it| allows(it, &path)))
    }

    /// The real path of `target`, unless it has wildcards or unknown parts.
    fn resolved_file(&self, target: &PathTarget) -> Option<PathBuf> {
        (target.is_known() && !target.is_pattern).then(|| self.project.real_path(&target.path))
    }

    /// Asks before a write in `.git`, since git runs its hooks and config outside the sandbox, and
    /// its objects have no other copy.
    fn git_folder(&self, target: &PathTarget) -> Decision {
        let folder = self.project.root.join(".git");
        let path = self.resolved_file(target).unwrap_or_else(|| normalized(&target.path));
        match path.starts_with(folder) {
            true => self.ask_unless_yolo(refusals::git_folder(&self.project.shown(&path))),
            false => Decision::Allow,
        }
    }

    /// Asks before a recursive removal that would take the whole project or home folder.
    fn whole_folder_removal(&self, target: &PathTarget) -> Decision {
        let path = normalized(&target.path);
        let is_all_within = target.is_pattern && path.ends_with("*");
        let folder = path.parent().filter(|_| is_all_within).unwrap_or(&path);
        let mut protected = [&self.project.root].into_iter().chain(&self.project.home);
        match protected.any(|it| it.starts_with(folder)) {
            true => self.ask_unless_yolo(refusals::discard(&format!(
                "rm -r {}",
                self.project.shown(&path)
            ))),
            false => Decision::Allow,
        }
    }
}
