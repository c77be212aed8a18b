//! Queries on the user's history: HEAD, and the base of a change.

use std::time::{Duration, SystemTime};

use crate::{Error, Repository, Result, TreeId, git};

impl Repository {
    /// The ref that HEAD is on, unless it is detached.
    pub fn head_ref(&self) -> Result<Option<String>> {
        self.git().args(["symbolic-ref", "--quiet", "HEAD"]).optional_line()
    }

    /// The commit that `revision` names, if any.
    pub(crate) fn commit(&self, revision: &str) -> Result<Option<String>> {
        if revision.starts_with('-') {
            return Ok(None);
        }
        let asked = ["rev-parse", "--quiet", "--verify"];
        self.pinned_git().args(asked).args([format!("{revision}^{{commit}}")]).optional_line()
    }

    pub(crate) fn tree_of(&self, commit: &str) -> Result<TreeId> {
        self.pinned_git().args(["rev-parse", &format!("{commit}^{{tree}}")]).tree()
    }

    /// HEAD's tree, or the empty one before the first commit.
    pub fn head_tree(&self) -> Result<TreeId> {
        self.commit("HEAD")?.map_or_else(|| self.store().empty_tree(), |head| self.tree_of(&head))
    }

    /// The tree and commit time of the merge base of HEAD and `revision`, or of HEAD itself if
    /// `revision` is `None`.
    pub fn base(&self, revision: Option<&str>) -> Result<(TreeId, SystemTime)> {
        let commit = match (revision, self.commit("HEAD")?) {
            (None, None) => return Ok((self.store().empty_tree()?, SystemTime::UNIX_EPOCH)),
            (None, Some(head)) => head,
            (Some(revision), head) => self.merge_base(revision, head)?,
        };
        let time = self.git().args(["log", "-1", "--no-show-signature", "--format=%ct", &commit]);
        let seconds = Duration::from_secs(time.line()?.parse().unwrap_or(0));
        Ok((self.tree_of(&commit)?, SystemTime::UNIX_EPOCH + seconds))
    }

    /// The messages of the commits that HEAD has and `revision` lacks, oldest first, without merges.
    pub fn messages_since(&self, revision: &str) -> Result<Vec<String>> {
        let Some((other, head)) = self.commit(revision)?.zip(self.commit("HEAD")?) else {
            return Ok(Vec::new());
        };
        let log = ["log", "-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%B"];
        let log = self.git().args(log).args(["--encoding=UTF-8", &format!("{other}..{head}")]);
        Ok(git::records(&log.bytes()?).map(|it| String::from_utf8_lossy(it).into()).collect())
    }

    fn merge_base(&self, revision: &str, head: Option<String>) -> Result<String> {
        let other = self.commit(revision)?.ok_or_else(|| {
            let hint = "Name a branch, tag or commit that this clone has; fetch it if need be.";
            Error::usage(format!("`{revision}` is not a commit here"), hint)
        })?;
        let Some(head) = head else { return Ok(other) };
        self.git().args(["merge-base", &head, &other]).optional_line()?.ok_or_else(|| {
            let hint = "If this clone is shallow, run `git fetch --unshallow`.";
            Error::usage(format!("HEAD and `{revision}` share no history"), hint)
        })
    }
}
