//! Takes back what an agent did to the working tree, and keeps what was done since.

use std::path::{Path, PathBuf};

use crate::{Error, Repository, Result, TreeId, folders};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Undone {
    /// What the agent had been asked.
    pub label: String,
    pub files: Vec<PathBuf>,
    /// Brings back what was undone, if git sees any of it.
    pub patch: Option<PathBuf>,
    /// Holds what the ignored files among them were before the undo.
    pub displaced: Option<PathBuf>,
    /// Files that stay as they are, since they were written after the agent was killed.
    pub edited_since: Vec<PathBuf>,
}

impl Repository {
    /// What `after` would be without an agent's changes, given the tree and the `ignored` entries
    /// from `before`. A file that it only began or ceased to ignore was neither made nor deleted,
    /// and one that `is_users_save` stays as it is.
    pub fn without_changes(
        &self,
        before: &TreeId,
        ignored: &[PathBuf],
        after: &TreeId,
        is_users_save: &dyn Fn(&Path) -> bool,
    ) -> Result<TreeId> {
        let was_there = |path: &Path| ignored.iter().any(|it| path.starts_with(it));
        let is_there =
            |path: &Path| self.root().join(path).symlink_metadata().is_ok_and(|it| !it.is_dir());
        let mut changes = self.store().changes(before, after)?;
        changes.retain(|it| match (&it.old, &it.new) {
            (_, Some(_)) if is_users_save(&self.root().join(&it.path)) => false,
            (None, _) => !was_there(&it.path),
            (_, None) => !is_there(&it.path),
            _ => true,
        });
        let reversals: Vec<_> = changes.into_iter().map(|it| (it.path, it.old)).collect();
        self.store().edit(after, &reversals)
    }

    /// Reverses the change from `before` to `after` in the working tree.
    pub fn take_back(&self, before: &TreeId, after: &TreeId) -> Result<Undone> {
        let (store, now) = (self.store(), self.working_tree()?);
        let target = match store.merge(&now, &store.patch(after, before)?) {
            Err(Error::DoesNotApply(_)) => {
                let patch = self.rescue(after, before)?;
                return Err(Error::usage(
                    "the lines that the agent changed have been edited since",
                    format!(
                        "Nothing was undone. To merge by hand, use this patch: {}",
                        patch.display()
                    ),
                ));
            }
            merged => merged?,
        };
        if target == now {
            return Ok(Undone::default());
        }
        let patch = Some(self.rescue(&target, &now)?);
        if !self.switch_working_tree(&now, &target)? {
            return Err(Error::usage(
                "something is changing the working tree",
                "Nothing was undone.",
            ));
        }
        let files = store.changes(&now, &target)?.into_iter().map(|it| it.path).collect();
        Ok(Undone { files, patch, ..Undone::default() })
    }

    /// Keeps a change that is leaving the working tree, as a patch.
    pub(crate) fn rescue(&self, from: &TreeId, to: &TreeId) -> Result<PathBuf> {
        let path = self.state().join(format!("rescued/{}-{}.patch", from.short(), to.short()));
        folders::write(&path, self.store().patch(from, to)?)?;
        Ok(path)
    }

    /// A new name for a folder of ignored files that are leaving the working tree.
    pub(crate) fn rescue_folder(&self) -> PathBuf {
        self.state().join("rescued").join(crate::checkpoint::name_for_now())
    }
}

impl Undone {
    /// Also puts back the ignored files that changed before `ended`, and discards their `backup`.
    pub fn with_ignored(
        mut self,
        repository: &Repository,
        backup: &crate::Backup,
        ended: std::time::SystemTime,
    ) -> Result<Self> {
        let displaced = repository.rescue_folder();
        self.files.extend(backup.put_back_older_than(ended, &displaced)?);
        self.displaced = displaced.exists().then_some(displaced);
        backup.discard().map(|()| self)
    }
}
