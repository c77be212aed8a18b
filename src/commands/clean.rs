//! `proofmark clean`: deletes finished runs, caches and snapshots.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_app::display::text;
use proofmark_app::{CommandError, Context, Result, exit, paths};
use proofmark_gate::ReceiptFolder;
use proofmark_gate::config::ConfigDuration;
use proofmark_solve::{Journal, RunPhase, RunStatus};

use crate::runs::{self, housekeeping, tmux};
use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

#[derive(clap::Args)]
pub struct Args {
    /// The runs to delete, finished or not [default: this repository's finished ones, but for any
    /// whose accepted patch is not yet applied]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Those of every repository, with all that `proofmark undo` has kept, and with --receipts those
    /// of `proofmark gate` too
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    /// Only what has not changed for this long, such as 30d
    #[arg(long, value_name = "TIME", conflicts_with = "runs")]
    older_than: Option<ConfigDuration>,
    /// Delete their receipts too. One that --out placed is never deleted
    #[arg(long)]
    receipts: bool,
    /// Say what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn clean(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let (journals, undelivered) = args.journals(context)?;
    let receipts = if args.receipts { args.receipts(context, &journals)? } else { Vec::new() };
    if !args.dry_run {
        for journal in &journals {
            Journal::remove(journal)?;
            tmux::close(&name(journal));
        }
        receipts.iter().try_for_each(|it| fs::remove_dir_all(it).map_err(CommandError::at(it)))?;
        if args.runs.is_empty() {
            // The repository is closed before pruning, since nothing is pruned while a process has
            // it open.
            let only = if args.all { None } else { Some(context.repository()?.state().to_owned()) };
            housekeeping::reclaim(context, only.as_deref(), args.oldest())?;
        }
    }

    let verb = if args.dry_run { "Would delete" } else { "Deleted" };
    let folders: Vec<_> = journals.iter().chain(&receipts).collect();
    let mut lines: Vec<_> = folders.iter().map(|it| format!("{verb} {}", text::path(it))).collect();
    lines.extend(folders.is_empty().then(|| "There is no run to delete.".into()));
    let kept = |status: &RunStatus| {
        format!("Kept {}, whose work is not delivered. Name it to delete it.", status.run)
    };
    lines.extend(undelivered.iter().map(kept));
    if !args.receipts && !journals.is_empty() {
        lines.push("Their receipts stay, unless you pass --receipts.".into());
    }
    let folders = folders.iter().map(|it| it.display().to_string()).collect();
    terminal.result(&JsonLine::Cleaned { folders, dry_run: args.dry_run }, &lines.join("\n"))?;
    Ok(exit::SUCCESS)
}

impl Args {
    /// Returns the journals to delete, and the runs that are kept because their work is
    /// undelivered.
    fn journals(&self, context: &Context) -> Result<(Vec<PathBuf>, Vec<RunStatus>)> {
        let named = self.runs.iter().map(|name| runs::folder_of(context, name));
        let (mut folders, mut undelivered) = (named.collect::<Result<Vec<_>>>()?, Vec::new());
        if self.runs.is_empty() {
            if !self.all {
                // Outside a repository, `runs::list` returns every run, so require an explicit
                // --all.
                context.repository_if_any()?.ok_or_else(|| {
                    CommandError::usage(
                        "this folder is in no repository",
                        "Name a run, or pass --all.",
                    )
                })?;
            }
            for (folder, status) in runs::list(context, self.all)? {
                match status.phase {
                    _ if !self.is_old(&folder) => {}
                    RunPhase::Running => {}
                    RunPhase::Stopped { .. } => undelivered.push(status),
                    _ if status.is_undelivered() => undelivered.push(status),
                    _ => folders.push(folder),
                }
            }
        }
        folders.sort();
        folders.dedup();
        Ok((folders, undelivered))
    }

    fn receipts(&self, context: &Context, journals: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let parent = paths::receipts(&context.folders);
        let listed = parent.exists().then(|| fs::read_dir(&parent)).transpose();
        let listed = listed.map_err(CommandError::at(&parent))?.into_iter().flatten().flatten();
        let mut folders: Vec<_> = listed.map(|entry| entry.path()).collect();
        folders.retain(|folder| {
            let journal = paths::journals(&context.folders).join(name(folder));
            let is_finished_alone = !journal.exists() && ReceiptFolder::is_sealed(folder);
            journals.contains(&journal) || self.all && is_finished_alone && self.is_old(folder)
        });
        folders.sort();
        Ok(folders)
    }

    fn oldest(&self) -> Option<SystemTime> {
        self.older_than
            .map(|age| SystemTime::now().checked_sub(age.0).unwrap_or(SystemTime::UNIX_EPOCH))
    }

    fn is_old(&self, folder: &Path) -> bool {
        self.oldest().is_none_or(|oldest| !housekeeping::is_newer(folder, oldest))
    }
}

/// Returns the run id from the folder of a journal, a receipt or a replaced receipt.
fn name(folder: &Path) -> String {
    folder.file_stem().unwrap_or_default().to_string_lossy().into()
}
