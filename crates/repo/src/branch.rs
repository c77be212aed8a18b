//! Commits an accepted tree on a new branch. The user's commit hooks may call code from the patch,
//! so they run in the sandbox. Signing needs the user's key, so the real commit is made outside it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofmark_exec::{Cancel, Exit, Job, SandboxHost};

use crate::error::PathContext;
use crate::filesystem::{self, CopyOptions};
use crate::git::quoted;
use crate::{Error, Repository, Result, TreeId, Workspaces, git};

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

/// The commit that [`Repository::commit_to_branch`] is to make.
pub struct NewCommit<'a> {
    pub branch: &'a str,
    pub tree: &'a TreeId,
    pub message: &'a str,
    /// The time limit for all hooks together.
    pub time_limit: Duration,
}

impl Repository {
    /// The commit of the branch `name`, if there is such a branch and it holds `tree`.
    pub fn branch_holding(&self, name: &str, tree: &TreeId) -> Result<Option<String>> {
        let Some(commit) = self.commit(&format!("refs/heads/{name}"))? else { return Ok(None) };
        Ok((self.tree_of(&commit)? == *tree).then_some(commit))
    }

    /// Checks before a run that [`Self::commit_to_branch`] will be able to create this branch.
    pub fn check_new_branch(&self, name: &str) -> Result<()> {
        if self.git().args(["check-ref-format", "--branch", name]).run().is_err() {
            let hint = "Use a name such as `fix-totals`.";
            return Err(Error::usage(format!("`{name}` is not a valid branch name"), hint));
        }
        let branches =
            self.git().args(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"]);
        // A ref is a file, so `fix` and `fix/a` cannot both exist.
        let clashes =
            |other: &&str| Path::new(other).starts_with(name) || Path::new(name).starts_with(other);
        if let Some(other) = branches.line()?.lines().find(clashes) {
            let problem = format!("the branch `{other}` already exists");
            return Err(Error::usage(problem, "Choose a new name."));
        }
        if self.commit("HEAD")?.is_none() {
            let problem = "there is no commit to start a branch from";
            return Err(Error::usage(problem, "Make a first commit, or leave out --branch."));
        }
        self.git().args(["var", "GIT_AUTHOR_IDENT"]).run().map_err(|_| {
            let hint = "Set user.name and user.email with `git config`.";
            Error::usage("git does not know who would make the commit", hint)
        })
    }

    /// Commits on a new branch from HEAD, with the user's identity, hooks and signing, and returns
    /// the commit. If a hook refuses or alters it, no branch is made.
    pub fn commit_to_branch(
        &self,
        new: &NewCommit,
        host: &SandboxHost,
        cancel: &Cancel,
    ) -> Result<String> {
        let head = self.git().args(["rev-parse", "--verify", "HEAD"]).line()?;
        let message = match self.hooks_folder()? {
            Some(hooks) => self.run_hooks(new, &head, &hooks, host, cancel)?,
            None => new.message.into(),
        };
        let folder = tempfile::tempdir_in(self.state()).at(self.state())?;
        let settings =
            ["core.hooksPath=/dev/null", "core.sparseCheckout=false", "core.splitIndex=false"];
        let git =
            || self.git().env("GIT_INDEX_FILE", folder.path().join("index")).config(&settings);
        // Apply the change as a patch, because that writes the new objects into the user's
        // repository.
        let patch = self.store().patch(&self.tree_of(&head)?, new.tree)?;
        git().args(["read-tree", &head]).run()?;
        git().args(["apply", "--cached", "--whitespace=nowarn"]).input(patch).run()?;
        let tree = git().args(["write-tree"]).tree()?;
        let signing = self.is_on("commit.gpgSign")?.then_some("-S");
        let commit = git().args(["commit-tree", "-p", &head]).args(signing).args([tree.as_str()]);
        let commit = commit.input(message).line()?;
        git().args(["branch", "--no-track", new.branch, &commit]).run()?;
        tracing::debug!(branch = new.branch, %commit, %tree, "committed to a new branch");
        Ok(commit)
    }

    /// The user's hooks folder, if it has an executable commit hook.
    fn hooks_folder(&self) -> Result<Option<PathBuf>> {
        let named = self.git().args(["rev-parse", "--git-path", "hooks"]).bytes()?;
        let folder = self.root().join(git::path(named.trim_ascii_end()));
        let runs = |name: &&str| {
            folder.join(name).metadata().is_ok_and(|it| it.permissions().mode() & 0o111 != 0)
        };
        Ok(COMMIT_HOOKS.iter().any(runs).then_some(folder))
    }

    /// The user's effective git config as one file. Includes are resolved here, since a conditional
    /// include would not match in a copy.
    fn effective_config(&self) -> Result<String> {
        let listed = self.git().args(["config", "--list", "-z"]).line()?;
        let escaped =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let setting = |record: &str| {
            let (key, value) = record.split_once('\n').unwrap_or((record, "true"));
            let (section, name) = key.rsplit_once('.').filter(|_| !key.starts_with("include"))?;
            let header = section
                .split_once('.')
                .map_or(section.into(), |(kind, which)| format!("{kind} \"{}\"", escaped(which)));
            Some(format!("[{header}]\n{name} = \"{}\"\n", escaped(value)))
        };
        Ok(listed.split('\0').filter_map(setting).collect())
    }

    /// Makes the same commit in a private workspace so that the hooks run there, and returns the
    /// message as the hooks left it.
    fn run_hooks(
        &self,
        new: &NewCommit,
        head: &str,
        hooks: &Path,
        host: &SandboxHost,
        cancel: &Cancel,
    ) -> Result<String> {
        let workspaces = Workspaces::new(self, host, None, &self.snapshot()?)?;
        let workspace = workspaces.for_trial(new.tree, &[], Default::default())?;
        let (own, sandbox) = (workspace.files().join(".git"), workspace.sandbox());
        CopyOptions::EXACT.copy(&self.common_dir.join("hooks"), &own.join("hooks"))?;
        for name in COMMIT_HOOKS {
            // A hook may be a link to a script outside the tree. Copy the script in that case.
            let (users, copy) =
                (self.common_dir.join("hooks").join(name), own.join("hooks").join(name));
            if let Some(script) = users.canonicalize().ok().filter(|_| !copy.exists()) {
                CopyOptions::EXACT.copy(&script, &copy)?;
            }
        }
        filesystem::write(&own.join("users-config"), self.effective_config()?)?;
        filesystem::write(&own.join("message"), new.message)?;
        let hooks = match hooks.strip_prefix(self.root()) {
            _ if hooks.canonicalize().is_ok_and(|it| it == self.common_dir.join("hooks")) => {
                sandbox.root().join(".git/hooks")
            }
            Ok(inside) if !filesystem::is_obstructed(workspace.files(), &inside.join("hook")) => {
                let copy = workspace.files().join(inside);
                (!copy.exists()).then(|| CopyOptions::EXACT.copy(hooks, &copy)).transpose()?;
                sandbox.root().join(inside)
            }
            _ => hooks.into(),
        };
        let (branch, hooks) = (quoted(format!("refs/heads/{}", new.branch)), quoted(hooks));
        let script = format!(
            "git update-ref {branch} {head} && git symbolic-ref HEAD {branch} &&
             git config include.path users-config &&
             git -c core.hooksPath={hooks} -c core.sparseCheckout=false -c commit.gpgSign=false \
                 commit --quiet --file=.git/message"
        );
        let mut job = Job::shell(script).timeout(new.time_limit).keep(4_000);
        for role in ["AUTHOR", "COMMITTER"] {
            let identity = self.git().args(["var", &format!("GIT_{role}_IDENT")]).line()?;
            let mut parts = identity.split(['<', '>']).map(str::trim);
            for field in ["NAME", "EMAIL"] {
                job = job.env(format!("GIT_{role}_{field}"), parts.next().unwrap_or_default());
            }
        }
        let ran = sandbox.run(&job, cancel)?;
        let refusal = |why: String| Err(Error::HookRefused(why));
        match ran.exit {
            Exit::TimedOut => {
                return refusal("the commit hooks ran out of time (--check-timeout)".into());
            }
            exit if !exit.success() => {
                return refusal(format!(
                    "a commit hook refused it ({exit}): {}",
                    ran.output.trim()
                ));
            }
            _ => {}
        }
        let report =
            "git log -1 --no-show-signature --format=%T%n%B >\"$PROOFMARK_SCRATCH/commit\"";
        sandbox.run(&Job::shell(report).timeout(new.time_limit), cancel)?;
        let made = sandbox.read(&sandbox.scratch().join("commit"), 1 << 20)?;
        match String::from_utf8_lossy(&made).split_once('\n') {
            Some((tree, message)) if tree == new.tree.as_str() => {
                Ok(format!("{}\n", message.trim_end()))
            }
            _ => refusal(
                "a hook changed the files, so they are not the ones that were checked".into(),
            ),
        }
    }
}
