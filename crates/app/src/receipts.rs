//! Chooses and opens the folder that a run's receipt is written to.

use std::path::{Path, PathBuf};

use proofmark_gate::{ReceiptFolder, RunId};
use proofmark_repo::Repository;

use crate::flags::GateFlags;
use crate::{Context, Result, paths};

/// Starts a receipt, and keeps its folder out of all later snapshots of the repository.
pub fn create(
    context: &Context,
    repository: &mut Repository,
    flags: &GateFlags,
    run: &RunId,
) -> Result<ReceiptFolder> {
    let path = flags.out.as_ref().map_or(default_folder(context, run), |out| context.cwd.join(out));
    open(context, repository, run, |archive| ReceiptFolder::create(&path, archive, flags.readers()))
}

/// Opens a resumed run's receipt at `path`, or in the default folder if another run took `path`.
pub fn reopen(
    context: &Context,
    repository: &mut Repository,
    path: &Path,
    flags: &GateFlags,
    run: &RunId,
) -> Result<ReceiptFolder> {
    let default = default_folder(context, run);
    let path = if ReceiptFolder::is_free_for(path, run) { path } else { &default };
    open(context, repository, run, |archive| ReceiptFolder::reopen(path, archive, flags.readers()))
}

fn default_folder(context: &Context, run: &RunId) -> PathBuf {
    paths::receipts(&context.folders).join(run.to_string())
}

/// `open_folder` is given an unused path, to which it moves any earlier receipt that is in the way.
fn open(
    context: &Context,
    repository: &mut Repository,
    run: &RunId,
    open_folder: impl FnOnce(&Path) -> proofmark_gate::Result<ReceiptFolder>,
) -> Result<ReceiptFolder> {
    let parent = paths::receipts(&context.folders);
    let mut archives = (1..).map(|number| parent.join(format!("{run}.replaced-{number}")));
    let archive = archives.find(|it| !it.exists()).expect("some number is free");
    let receipt = open_folder(&archive)?;
    if archive.exists() {
        context
            .notices
            .note("receipt", &format!("the earlier one is now in {}", archive.display()));
    }
    repository.exclude_from_snapshots(receipt.path());
    Ok(receipt)
}
