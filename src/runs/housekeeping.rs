//! Deletes old state to free disk space: automatically once a day, and on request for `clean`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proofmark_app::{Context, Result, paths};
use proofmark_repo::{PooledFolder, RepositoryStorage, TreeId, remove_path};
use proofmark_solve::{Journal, RunPhase};

use crate::terminal::Terminal;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const DEFAULT_KEEP: Duration = Duration::from_secs(90 * DAY.as_secs());

/// Folders in the state folder, and in each repository's state, whose entries expire one by one.
const EXPIRING: [&str; 3] = ["conversations", "hooks", "reverted"];
const EXPIRING_IN_REPOSITORY: [&str; 4] = ["conversations", "undo", "rescued", "base-trials"];

/// Deletes expired state, at most once a day. Errors are ignored, because the command has already
/// printed its result and the next day tries again.
pub fn when_due(terminal: &Terminal) {
    let Ok(context) = Context::load(terminal) else { return };
    let stamp = context.folders.state.join("last-housekeeping");
    if is_newer(&stamp, SystemTime::now() - DAY)
        || File::create(&stamp).and_then(|it| it.set_modified(SystemTime::now())).is_err()
    {
        return;
    }
    let keep = context.user_config.state.keep.map_or(DEFAULT_KEEP, |span| span.0);
    let _ = expire(&context, SystemTime::now().checked_sub(keep).unwrap_or(SystemTime::UNIX_EPOCH));
}

fn expire(context: &Context, oldest: SystemTime) -> Result<()> {
    for folder in Journal::folders(&paths::journals(&context.folders))?
        .iter()
        .filter(|it| !is_newer(it, oldest))
    {
        let Ok(status) = Journal::open(folder).and_then(|it| it.status()) else { continue };
        if matches!(status.phase, RunPhase::Accepted { .. } | RunPhase::Rejected { .. })
            && !status.is_undelivered()
        {
            Journal::remove(folder)?;
        }
    }
    EXPIRING.iter().try_for_each(|name| remove_older(&context.folders.state.join(name), oldest))?;
    let needed = needed_snapshots(context);
    for stored in RepositoryStorage::all(&context.folders) {
        EXPIRING_IN_REPOSITORY
            .iter()
            .try_for_each(|name| remove_older(&stored.state.join(name), oldest))?;
        if !stored.was_used_since(oldest) {
            stored.empty_idle_checkouts()?;
            stored.is_orphan().then(|| stored.remove(&needed)).transpose()?;
        }
        // Pruning fails if the user's repository has lost an object that a snapshot refers to.
        let _ = stored.prune(&needed);
    }
    Ok(())
}

/// Deletes caches and snapshots for `clean`. `only` is one repository's state folder. Without it,
/// all repositories are cleaned, including their undo records. Anything used since `oldest` is
/// kept.
pub fn reclaim(context: &Context, only: Option<&Path>, oldest: Option<SystemTime>) -> Result<()> {
    let (needed, oldest) = (needed_snapshots(context), oldest.unwrap_or_else(SystemTime::now));
    PooledFolder::empty_idle(&context.folders.cache)?;
    for stored in RepositoryStorage::all(&context.folders) {
        if only.is_some_and(|state| state.file_name() != stored.state.file_name()) {
            continue;
        }
        stored.empty_idle_checkouts()?;
        if stored.is_orphan() && !stored.was_used_since(oldest) {
            stored.remove(&needed)?;
            continue;
        }
        remove_older(&stored.state.join("base-trials"), oldest)?;
        stored.forget_runs_before(oldest, if only.is_some() { 1 } else { 0 })?;
        let _ = stored.prune(&needed);
    }
    Ok(())
}

/// The trees that a run, a stop hook or a receipt may yet need.
fn needed_snapshots(context: &Context) -> BTreeSet<String> {
    let journals = entries(&paths::journals(&context.folders))
        .flat_map(|folder| entries(&folder))
        .filter(|it| it.is_file());
    let records = journals.chain(entries(&context.folders.state.join("hooks")));
    // Only a receipt's base is needed, because its other trees can be rebuilt from the patch.
    let bases = entries(&paths::receipts(&context.folders)).filter_map(|folder| {
        let verdict: serde_json::Value =
            serde_json::from_slice(&fs::read(folder.join("verdict.json")).ok()?).ok()?;
        TreeId::try_from(verdict["base_tree"].as_str()?.to_owned()).ok().map(|it| it.to_string())
    });
    records.flat_map(|record| RepositoryStorage::ids_in(&record)).chain(bases).collect()
}

fn remove_older(folder: &Path, oldest: SystemTime) -> Result<()> {
    Ok(entries(folder).filter(|it| !is_newer(it, oldest)).try_for_each(|it| remove_path(&it))?)
}

/// Whether `path`, or an entry of it, was changed since `moment`.
pub fn is_newer(path: &Path, moment: SystemTime) -> bool {
    let mut all = [path.to_owned()].into_iter().chain(entries(path));
    all.any(|it| {
        it.symlink_metadata().and_then(|it| it.modified()).is_ok_and(|time| time >= moment)
    })
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
