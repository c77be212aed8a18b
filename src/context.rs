//! Where a command runs: its folder, the person's config, and Proofmark's own folders.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proofmark_agent as agent;
use proofmark_gate::config::{FILE, parse};
use proofmark_gate::{ReceiptFolder, RunId};
use proofmark_repo::{self as repo, Folders, Recovery, Repository};
use proofmark_solve::Start;

use crate::config::Config;
use crate::failure::{Failure, Result};
use crate::flags::GateFlags;
use crate::terminal::Terminal;
use crate::trust::Trust;
use crate::{claude_rules, input};

pub struct Context<'a> {
    pub terminal: &'a Terminal,
    pub here: PathBuf,
    pub folders: Folders,
    /// The person's own, with nothing of a project's.
    pub config: Config,
    /// The same as it was written, for a trusted project to override key by key.
    pub written: toml::Table,
}

impl<'a> Context<'a> {
    pub fn of_user(terminal: &'a Terminal) -> Result<Self> {
        let path = config_folder()?.join("config.toml");
        let folders = Folders { state: state_folder()?, cache: cache_folder()? };
        for own in [&folders.state, &folders.cache] {
            // An earlier release made them for all to read. A new one is made private.
            let _ = fs::set_permissions(own, Permissions::from_mode(0o700));
        }
        Ok(Self {
            terminal,
            here: std::env::current_dir().map_err(Failure::at(Path::new("the current folder")))?,
            folders,
            config: Config::read(&path)?,
            written: parse("config.toml", &input::optional_file(&path)?)?,
        })
    }

    /// The repository that the command was started in, restored if a run was killed in it.
    pub fn repository(&self) -> Result<Repository> {
        let repository = Repository::open(&self.here, &self.folders)?;
        self.recover(&repository)?;
        Ok(repository)
    }

    /// For a command that works in any folder. Restores nothing.
    pub fn repository_if_any(&self) -> Result<Option<Repository>> {
        match Repository::open(&self.here, &self.folders) {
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
        let root = repository.as_ref().map_or(&*self.here, Repository::root).to_owned();
        Ok((repository, root))
    }

    fn recover(&self, repository: &Repository) -> Result<()> {
        const KILLED: &str = "An in-place run was killed here.";
        let news = match repository.recover()? {
            None => return Ok(()),
            Some(Recovery::Restored { displaced }) if !displaced.is_empty() => {
                let places: Vec<_> = displaced.iter().map(|it| it.display().to_string()).collect();
                format!(
                    "Your tree is restored. The edits that made way are in {}.",
                    places.join(" and ")
                )
            }
            Some(Recovery::Superseded { work }) => format!(
                "HEAD has moved since, so the tree was left alone. The uncommitted work that the \
                 run began with is in {}.",
                work.display()
            ),
            Some(_) => "Your tree is restored.".into(),
        };
        self.terminal.warn(&format!("{KILLED} {news}"));
        Ok(())
    }

    /// The config for the project at `root`, as its working tree has it.
    pub fn config_in(&self, root: &Path) -> Result<Config> {
        let mut config = self.config_with(root, &input::optional_file(&root.join(FILE))?)?;
        let warnings = claude_rules::adopt(root, &mut config.permissions);
        warnings.iter().for_each(|warning| self.terminal.warn(warning));
        Ok(config)
    }

    pub fn config_with(&self, root: &Path, project: &[u8]) -> Result<Config> {
        let trust = Trust::new(&self.folders.state, root, project)?;
        if trust.is_granted() {
            let names_persona = trust.settings.contains_key("persona");
            let mut config = trust.over(self.written.clone())?;
            if !config.sandbox.has_exceptions_of(&self.config.sandbox) {
                self.terminal.warn(&format!("The `allow_` keys under [sandbox] in {FILE} are ignored. Put them in your own config."));
            }
            if names_persona {
                config.persona = config.persona.map(|path| configured_path(root, &path));
            }
            return Ok(config);
        }
        let mut config = self.config.clone();
        for key in config.adopt(project)? {
            self.terminal.warn(&format!(
                "`{key}` in {FILE} is ignored. Read the file, then allow it with `proofmark trust`."
            ));
        }
        Ok(config)
    }

    /// What shapes an agent's prompt. `persona` is the flag's file.
    pub fn agent(&self, config: &Config, persona: Option<&Path>) -> Result<agent::Settings> {
        let folder = config_folder()?;
        let configured = config.persona.as_deref().map(|path| configured_path(&folder, path));
        let probes = config.environment.enabled.unwrap_or(true);
        let mut settings = agent::Settings::default();
        settings.persona = persona.or(configured.as_deref()).map(input::persona).transpose()?;
        settings.offline = config.environment.offline.unwrap_or(false);
        settings.version_cache = probes.then(|| self.folders.cache.join("versions.json"));
        Ok(settings)
    }

    /// The folder of conversation logs.
    pub fn conversations(&self) -> PathBuf {
        self.folders.state.join("conversations")
    }

    /// The folder of the runs' journals.
    pub fn journals(&self) -> PathBuf {
        self.folders.state.join("journals")
    }

    /// The folder of the receipts that were given no other.
    pub fn receipts(&self) -> PathBuf {
        self.folders.state.join("runs")
    }

    /// The same, in the folder where a run began, since its flags may name files from there.
    pub fn move_to(self, start: &Start) -> Result<Self> {
        let here = start.repository.join(&start.subfolder);
        std::env::set_current_dir(&here).map_err(|error| {
            let problem = format!("the run began in {}: {error}", here.display());
            Failure::usage(
                problem,
                "Put that folder back, or take the patch from `proofmark show --patch`.",
            )
        })?;
        Ok(Self { here, ..self })
    }

    /// Starts a receipt, which is no part of any later snapshot.
    pub fn receipt(
        &self,
        repository: &mut Repository,
        flags: &GateFlags,
        run: &RunId,
    ) -> Result<ReceiptFolder> {
        let usual = self.receipts().join(run.to_string());
        let path = flags.out.as_ref().map_or(usual, |out| self.here.join(out));
        self.open_receipt(repository, run, |archive| {
            ReceiptFolder::create(&path, archive, flags.readers())
        })
    }

    /// Takes up a run's receipt again, or its usual folder if another run has taken `path`.
    pub fn reopen_receipt(
        &self,
        repository: &mut Repository,
        path: &Path,
        flags: &GateFlags,
        run: &RunId,
    ) -> Result<ReceiptFolder> {
        let usual = self.receipts().join(run.to_string());
        let path = if ReceiptFolder::is_free_for(path, run) { path } else { &usual };
        self.open_receipt(repository, run, |archive| {
            ReceiptFolder::reopen(path, archive, flags.readers())
        })
    }

    fn open_receipt(
        &self,
        repository: &mut Repository,
        run: &RunId,
        open: impl FnOnce(&Path) -> proofmark_gate::Result<ReceiptFolder>,
    ) -> Result<ReceiptFolder> {
        let mut archives =
            (1..).map(|number| self.receipts().join(format!("{run}.replaced-{number}")));
        let archive = archives.find(|it| !it.exists()).expect("some number is free");
        let receipt = open(&archive)?;
        if archive.exists() {
            self.terminal
                .note("receipt", &format!("the earlier one is now in {}", archive.display()));
        }
        repository.leave_out(receipt.path());
        Ok(receipt)
    }
}

/// A path in config leads from the `folder` of its file, or with `~` from the person's home.
pub fn configured_path(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

pub fn own_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(Failure::at(Path::new("our own program")))
}

pub fn config_folder() -> Result<PathBuf> {
    own_folder("XDG_CONFIG_HOME", ".config")
}

pub fn state_folder() -> Result<PathBuf> {
    own_folder("XDG_STATE_HOME", ".local/state")
}

pub fn cache_folder() -> Result<PathBuf> {
    own_folder("XDG_CACHE_HOME", ".cache")
}

fn own_folder(variable: &str, under_home: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let parent = named.or_else(|| Some(std::env::home_dir()?.join(under_home)));
    let missing = || Failure::usage("there is no home folder", format!("Set HOME or {variable}."));
    Ok(parent.ok_or_else(missing)?.join("proofmark"))
}
