//! Judges what a call does to a file, by its name and by where its links lead.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::{Judge, refusals, strictest};
use crate::permissions::effects::Place;
use crate::permissions::programs::files::Use;
use crate::permissions::rule::{Access, Subject};
use crate::permissions::workspace::normalized;
use crate::permissions::{Decision, Mode};

/// Writing to these changes no file.
pub fn is_stream(path: &Path) -> bool {
    let streams = ["null", "stdout", "stderr", "fd/1", "fd/2", "fd/63"];
    streams.iter().any(|name| path == Path::new("/dev").join(name))
}

impl Judge<'_> {
    /// By a tool or a redirection.
    pub(super) fn edit(&self, place: &Place) -> Decision {
        let by_mode = match self.policy.mode >= Mode::Auto || self.allows_edit(place) {
            true => Decision::Allow,
            false => self.by_mode(&format!("Writing {}", self.workspace.shown(&place.path))),
        };
        strictest([self.guard_file(Access::Edit, place, false), by_mode, self.git_folder(place)])
    }

    /// By a command, which has had to pass the mode itself.
    pub(super) fn file_use(&self, used: Use, place: &Place) -> Decision {
        let edit =
            |is_tree| [self.guard_file(Access::Edit, place, is_tree), self.git_folder(place)];
        match used {
            Use::Mention if !place.is_known() => Decision::Allow,
            Use::Mention | Use::Read => self.guard_file(Access::Read, place, false),
            Use::ReadTree => self.guard_file(Access::Read, place, true),
            _ if is_stream(&place.path) => Decision::Allow,
            Use::Write => strictest(edit(false)),
            Use::WriteTree => strictest(edit(true)),
            Use::RemoveTree => strictest(edit(true).into_iter().chain([self.wipe(place)])),
        }
    }

    pub(super) fn guard_file(&self, access: Access, place: &Place, is_tree: bool) -> Decision {
        let guards: Vec<_> = (self.guards())
            .filter_map(|(rule, answer)| match &rule.subject {
                Subject::File(guarded, pattern) if *guarded == access => {
                    Some((rule, answer, pattern))
                }
                _ => None,
            })
            .collect();
        if guards.is_empty() || self.is_scratch(place) && !is_tree {
            return Decision::Allow;
        }
        let reached = self.reached(place, is_tree);
        let named = [normalized(&place.path)];
        strictest(guards.into_iter().map(|(rule, answer, pattern)| {
            let mut paths = named.iter().chain(reached.iter().flatten());
            match paths.find(|path| pattern.guards(path, self.workspace)) {
                Some(path) => answer(refusals::rule(&self.workspace.shown(path), rule)),
                None if reached.is_some() => Decision::Allow,
                None => Decision::Ask(refusals::rule_may_apply(
                    &self.workspace.shown(&place.path),
                    rule,
                )),
            }
        }))
    }

    /// Every path that `place` stands for, or `None` if that cannot be told.
    fn reached(&self, place: &Place, is_tree: bool) -> Option<Vec<PathBuf>> {
        place.is_known().then_some(())?;
        let named =
            if place.is_pattern { self.expanded(&place.path)? } else { vec![place.path.clone()] };
        let mut reached: Vec<_> = named.iter().map(|path| self.workspace.real_path(path)).collect();
        if is_tree {
            for path in reached.clone() {
                reached.extend(self.workspace.files.walk(&path, usize::MAX)?);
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
        let mut paths = self.workspace.files.walk(&start, rest.split('/').count())?;
        paths.retain(|path| {
            path.strip_prefix(&start).is_ok_and(|it| glob.is_match(it))
                && !(skips_hidden && is_hidden(path))
        });
        Some(paths)
    }

    /// Always open, since the way forward from many refusals leads through it.
    fn is_scratch(&self, place: &Place) -> bool {
        self.target(place).is_some_and(|path| path.starts_with(&self.workspace.scratch))
    }

    fn allows_edit(&self, place: &Place) -> bool {
        let allows = |subject: &Subject, path: &Path| matches!(subject, Subject::File(Access::Edit, it) if it.allows(path, self.workspace));
        self.is_scratch(place)
            || self.target(place).is_some_and(|path| self.allowed().any(|it| allows(it, &path)))
    }

    /// The one file that `place` leads to.
    fn target(&self, place: &Place) -> Option<PathBuf> {
        (place.is_known() && !place.is_pattern).then(|| self.workspace.real_path(&place.path))
    }

    /// Git runs its hooks and config outside the sandbox, and its objects have no other copy.
    fn git_folder(&self, place: &Place) -> Decision {
        let folder = self.workspace.root.join(".git");
        let path = self.target(place).unwrap_or_else(|| normalized(&place.path));
        match path.starts_with(folder) {
            true => self.hazard(refusals::git_folder(&self.workspace.shown(&path))),
            false => Decision::Allow,
        }
    }

    /// The removal of the whole project or home folder.
    fn wipe(&self, place: &Place) -> Decision {
        let path = normalized(&place.path);
        let is_all_within = place.is_pattern && path.ends_with("*");
        let folder = path.parent().filter(|_| is_all_within).unwrap_or(&path);
        let mut precious = [&self.workspace.root].into_iter().chain(&self.workspace.home);
        match precious.any(|it| it.starts_with(folder)) {
            true => {
                self.hazard(refusals::discard(&format!("rm -r {}", self.workspace.shown(&path))))
            }
            false => Decision::Allow,
        }
    }
}
