//! A private home folder for an external agent. It has copies of the user's login and settings, but
//! none of the user's other sessions.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use proofmark_exec::Mount;

use super::cli::AgentCli;
use super::external::{ExternalAgent, ExternalAgentKind};
use super::login::SharedLogin;
use crate::error::StepResult;
use crate::run_context::RunContext;
use crate::{Error, Result};

/// Where agents keep the user's other sessions.
const SESSIONS: [&str; 4] = ["history.jsonl", "projects", "sessions", "worktrees"];

/// The mounts, variables and login that an external agent gets in its sandbox.
#[derive(Default)]
pub(crate) struct AgentHome {
    pub mounts: Vec<Mount>,
    pub variables: Vec<(OsString, OsString)>,
    login: Option<SharedLogin>,
    /// The copied settings files. They may hold keys, so they are deleted on drop.
    copies: Vec<PathBuf>,
}

impl AgentHome {
    pub fn create(external: &ExternalAgent, folder: &Path) -> Result<Self> {
        let mut home = Self::default();
        external.folders.iter().filter(|it| it.exists()).for_each(|it| home.share(it));
        home.pass(&external.keys);
        if let ExternalAgentKind::Cli { cli, program, .. } = &external.kind {
            home.set_up_cli(cli, program, folder).map_err(Error::at(folder))?;
        }
        Ok(home)
    }

    fn set_up_cli(
        &mut self,
        cli: &'static AgentCli,
        program: &Path,
        folder: &Path,
    ) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let folder = &folder.canonicalize()?;
        self.share(folder);
        self.variables.push((cli.home.0.into(), folder.into()));
        self.pass(cli.keys);
        cli.own_profile().iter().try_for_each(|file| self.copy_into(folder, file))?;
        let Some(own) = cli.own_home().and_then(|it| it.canonicalize().ok()) else {
            return Ok(());
        };
        cli.settings.iter().try_for_each(|name| self.copy_into(folder, &own.join(name)))?;
        self.pass(&(cli.configured_keys)(&own));

        self.show_own_programs(cli, program, &own, folder)?;
        if let Ok(own) = own.join(cli.login).canonicalize() {
            self.login = Some(SharedLogin {
                own,
                copy: folder.join(cli.login),
                record: folder.with_added_extension("lent"),
                format: &cli.login_format,
                has_key: env::var_os(cli.keys[0]).is_some_and(|key| !key.is_empty()),
            });
        }
        Ok(())
    }

    /// The sandbox hides the agent's real home folder, `own`. This shows, read-only, the entries of
    /// it that hold the program, and those that its settings name, such as a folder of hooks.
    fn show_own_programs(
        &mut self,
        cli: &AgentCli,
        program: &Path,
        own: &Path,
        folder: &Path,
    ) -> io::Result<()> {
        let settings = fs::read_to_string(own.join(cli.settings[0])).unwrap_or_default();
        let programs = [program.into(), program.canonicalize()?];
        for entry in fs::read_dir(own)?.flatten() {
            let (name, target) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            let starts =
                [cli.home.1, cli.home.0, &format!("{}}}", cli.home.0), &own.to_string_lossy()];
            let is_named = starts
                .iter()
                .any(|start| settings.replace("\\\"", "").contains(&format!("{start}/{name}")));
            let is_private =
                name == cli.login || cli.settings.contains(&&*name) || SESSIONS.contains(&&*name);
            if (is_named && !is_private
                || programs.iter().any(|it: &PathBuf| it.starts_with(&target)))
                && let Ok(source) = target.canonicalize()
            {
                // The link is for a hook that goes through the home variable.
                let _ = symlink(&source, folder.join(&name));
                self.mounts.push(Mount::ReadOnly { source, target });
            }
        }
        Ok(())
    }

    pub fn with_shared_login<T>(
        &self,
        context: &RunContext,
        turn: impl FnOnce() -> StepResult<T>,
    ) -> StepResult<T> {
        let Some(login) = &self.login else { return turn() };
        let cancel = context.solver.cancel.until(context.solver.budget.deadline());
        login.share_during(&cancel, turn).map_err(Error::at(&login.own))?
    }

    fn copy_into(&mut self, folder: &Path, file: &Path) -> io::Result<()> {
        let Some(name) = file.file_name().filter(|_| file.is_file()) else { return Ok(()) };
        // The agent may have left a symlink at this path, which the copy would follow.
        let _ = fs::remove_file(folder.join(name));
        self.copies.push(folder.join(name));
        fs::copy(file, folder.join(name)).map(drop)
    }

    fn share(&mut self, path: &Path) {
        self.mounts.push(Mount::Writable { source: path.into(), target: path.into() });
    }

    fn pass(&mut self, names: &[impl AsRef<str>]) {
        let names = names.iter().map(AsRef::as_ref);
        self.variables.extend(names.filter_map(|name| Some((name.into(), env::var_os(name)?))));
    }
}

impl AgentCli {
    /// The paths that may hold this agent's login: the default ones, and those that its home
    /// variable names.
    pub fn secrets(&self) -> impl Iterator<Item = PathBuf> {
        let usual = [self.home.1].into_iter().chain(self.profile);
        let usual = usual.filter_map(|name| Some(env::home_dir()?.join(name)));
        usual.chain(self.own_home()).chain(self.own_profile())
    }

    pub(super) fn own_home(&self) -> Option<PathBuf> {
        self.named_home().or_else(|| Some(env::home_dir()?.join(self.home.1)))
    }

    fn own_profile(&self) -> Option<PathBuf> {
        Some(self.named_home().or_else(env::home_dir)?.join(self.profile?))
    }

    fn named_home(&self) -> Option<PathBuf> {
        env::var_os(self.home.0).filter(|path| !path.is_empty()).map(Into::into)
    }
}

impl Drop for AgentHome {
    fn drop(&mut self) {
        self.copies.iter().for_each(|copy| drop(fs::remove_file(copy)));
    }
}
