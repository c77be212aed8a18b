//! What the commands that work on runs share. This file finds the run that the user means.

pub mod github_issue;
pub mod housekeeping;
pub mod prepared;
pub mod settings;
pub mod tmux;

use std::path::{Path, PathBuf};

use proofmark_app::{CommandError, Context, Result, paths};
use proofmark_solve::{Journal, RunStart, RunStatus};

pub const RUN_HELP: &str = "A run's id, or enough of its start or end to tell it apart \
                            [default: this repository's latest]";
const SEE_RUNS: &str = "`proofmark runs --all` lists them.";

/// A `solve` run's open journal, and its status when it was opened.
pub struct StoredRun {
    pub journal: Journal,
    pub status: RunStatus,
}

impl StoredRun {
    pub fn open(folder: &Path) -> Result<Self> {
        let journal = Journal::open(folder)?;
        Ok(Self { status: journal.status()?, journal })
    }

    /// Opens the named run. With no name, opens this repository's latest run for which `suits`
    /// holds, or else its latest run.
    pub fn find(
        context: &Context,
        name: Option<&str>,
        suits: impl Fn(&RunStatus) -> bool,
    ) -> Result<Self> {
        if let Some(name) = name {
            return Self::open(&folder_of(context, name)?);
        }
        let listed = list(context, false)?;
        let found = listed.iter().find(|(_, status)| suits(status)).or(listed.first());
        let none = || CommandError::usage("no run was started in this repository", SEE_RUNS);
        Self::open(&found.ok_or_else(none)?.0)
    }
}

/// Lists each run's folder and status, the latest first. Outside a repository, lists every run.
pub fn list(context: &Context, everywhere: bool) -> Result<Vec<(PathBuf, RunStatus)>> {
    let repository = if everywhere { None } else { context.repository_if_any()? };
    let mut runs = Vec::new();
    for folder in Journal::folders(&paths::journals(&context.folders))? {
        let read = Journal::open(&folder).and_then(|journal| {
            let is_wanted = repository.iter().all(|it| it.root() == journal.start().repository);
            is_wanted.then(|| Ok((journal.start().began, journal.status()?))).transpose()
        });
        match read {
            Ok(run) => runs.extend(run.map(|(began, status)| (began, folder, status))),
            Err(error) => context.notices.warn(&format!("A run is left out: {error}.")),
        }
    }
    runs.sort_by_key(|(began, ..)| std::cmp::Reverse(*began));
    Ok(runs.into_iter().map(|(_, folder, status)| (folder, status)).collect())
}

pub fn folder_of(context: &Context, name: &str) -> Result<PathBuf> {
    let (part, mut folders) =
        (name.trim().to_lowercase(), Journal::folders(&paths::journals(&context.folders))?);
    folders.retain(|folder| {
        let id = folder.file_name().unwrap_or_default().to_string_lossy();
        !part.is_empty() && (id.starts_with(&part) || id.ends_with(&part))
    });
    match folders.len() {
        1 => Ok(folders.remove(0)),
        0 => Err(CommandError::usage(format!("there is no run {name:?}"), SEE_RUNS)),
        count => Err(CommandError::usage(format!("{name:?} fits {count} runs"), SEE_RUNS)),
    }
}

/// Moves to the folder in which a run began, since its settings may name files relative to that.
pub fn enter_start_folder<'a>(context: Context<'a>, start: &RunStart) -> Result<Context<'a>> {
    let cwd = start.repository.join(&start.subfolder);
    std::env::set_current_dir(&cwd).map_err(|error| {
        let problem = format!("the run began in {}: {error}", cwd.display());
        let hint = "Put that folder back, or take the patch from `proofmark show --patch`.";
        CommandError::usage(problem, hint)
    })?;
    Ok(Context { cwd, ..context })
}
