//! Where a command runs: its folder and repository, and the user's own config and folders.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proofmark_gate::config::parse;
use proofmark_repo::{self as repo, Recovery, Repository, StorageFolders};

use crate::paths::{cache_folder, config_folder, state_folder};
use crate::settings::config::Config;
use crate::settings::sandbox;
use crate::{CommandError, Result, debug_log, input};

/// Receives what the user should read while a command is being set up.
pub trait Notices: Sync {
    fn warn(&self, message: &str);
    /// A line of progress, such as the label `receipt` with where the receipt went.
    fn note(&self, label: &str, text: &str);
}

/// What every command starts from. It holds nothing of a project's settings, which
/// [`project_config`](crate::settings::project_config) adds.
pub struct Context<'a> {
    pub notices: &'a dyn Notices,
    pub cwd: PathBuf,
    pub folders: StorageFolders,
    /// The user's config, without any project settings.
    pub user_config: Config,
    /// The user's config as raw TOML, so that a trusted project can override it key by key.
    pub user_config_table: toml::Table,
}

impl<'a> Context<'a> {
    pub fn load(notices: &'a dyn Notices) -> Result<Self> {
        let path = config_folder()?.join("config.toml");
        let folders = StorageFolders { state: state_folder()?, cache: cache_folder()? };
        for own in [&folders.state, &folders.cache] {
            // Earlier releases made these folders world-readable. New ones are created private.
            let _ = fs::set_permissions(own, Permissions::from_mode(0o700));
        }
        Ok(Self {
            notices,
            cwd: std::env::current_dir()
                .map_err(CommandError::at(Path::new("the current folder")))?,
            folders,
            user_config: Config::read(&path)?,
            user_config_table: parse("config.toml", &input::optional_file(&path)?)?,
        })
    }

    /// Opens the repository of the current folder. If an in-place run was killed there, restores
    /// the working tree first.
    pub fn repository(&self) -> Result<Repository> {
        let repository = self.open_repository()?;
        self.recover(&repository)?;
        Ok(repository)
    }

    /// Opens the repository if there is one, without restoring anything.
    pub fn repository_if_any(&self) -> Result<Option<Repository>> {
        match self.open_repository() {
            Err(repo::Error::NotARepository(_) | repo::Error::NoGit(_)) => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    /// The repository's root, or this folder if it is in none.
    pub fn project_root(&self) -> Result<PathBuf> {
        Ok(self.project()?.1)
    }

    /// The repository, if this folder is in one, and the project's root.
    pub fn project(&self) -> Result<(Option<Repository>, PathBuf)> {
        let repository = self.repository_if_any()?;
        repository.iter().try_for_each(|it| self.recover(it))?;
        let root = repository.as_ref().map_or(&*self.cwd, Repository::root).to_owned();
        Ok((repository, root))
    }

    fn open_repository(&self) -> repo::Result<Repository> {
        let mut repository = Repository::open(&self.cwd, &self.folders)?;
        debug_log::file().inspect(|log| repository.exclude_from_snapshots(log));
        if debug_log::is_on() {
            // This learns the project's secrets, before a logged check or path can show one.
            let _ = sandbox::policy(self, &self.user_config, repository.root(), None);
        }
        Ok(repository)
    }

    fn recover(&self, repository: &Repository) -> Result<()> {
        const KILLED: &str = "An in-place run was killed here.";
        let outcome = match repository.recover()? {
            None => return Ok(()),
            Some(Recovery::Restored { displaced }) if !displaced.is_empty() => {
                let paths: Vec<_> = displaced.iter().map(|it| it.display().to_string()).collect();
                format!(
                    "Your tree is restored. The edits that made way are in {}.",
                    paths.join(" and ")
                )
            }
            Some(Recovery::Superseded { work }) => format!(
                "HEAD has moved since, so the tree was left alone. The uncommitted work that the \
                 run began with is in {}.",
                work.display()
            ),
            Some(_) => "Your tree is restored.".into(),
        };
        self.notices.warn(&format!("{KILLED} {outcome}"));
        Ok(())
    }
}
