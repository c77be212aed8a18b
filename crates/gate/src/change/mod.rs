//! What a diff holds, and the two mixed trees that are built from it.

mod affected;
mod leftovers;
mod lines;
mod mixed;
mod placement;
mod renames;
mod sides;
mod touched;

use std::collections::HashSet;
use std::path::Path;

use proofmark_repo::{ChangedPath, Entry, Store, TreeId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Plan, Result, Trees, config, wrappers};
pub(crate) use affected::affected_tests;
use placement::Placement;
pub(crate) use sides::{Sides, is_manifest, is_runner_config, is_test_module, scripts_in};
pub use touched::Selection;
pub(crate) use touched::select_tests;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    pub files: Vec<ChangedFile>,
    /// Files that gain a conflict marker.
    pub conflict_markers: Vec<String>,
    /// New files that look like scratch work.
    pub stray_files: Vec<String>,
    /// Files that held tests or runner config, and no longer parse.
    pub unparsed: Vec<String>,
    /// Checks whose Make target or package script was edited, by their place in the plan.
    pub redefined_checks: Vec<usize>,
    /// Scripts that a check runs, and that were edited or deleted.
    pub edited_scripts: Vec<String>,
    /// The old and the new name of each definition in the source that was renamed.
    pub renames: Vec<(String, String)>,
    pub gate_config_changed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedFile {
    pub path: String,
    pub edit: Edit,
    pub side: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Side {
    Source,
    /// Goes with the source in trials, but needs no proof.
    Docs,
    /// Test files, fixtures and runner config.
    Tests,
    /// The file changed in its source and in its tests or runner config.
    Both,
}

impl Side {
    pub(crate) fn has_source(self) -> bool {
        matches!(self, Self::Source | Self::Both)
    }

    pub(crate) fn has_tests(self) -> bool {
        matches!(self, Self::Tests | Self::Both)
    }
}

/// Sorts a diff into source and tests, and builds the trees of `held` and `red`.
pub(crate) fn split(
    store: &Store,
    plan: &Plan,
    base: &TreeId,
    candidate: &TreeId,
    patch: &[u8],
) -> Result<(Change, Trees)> {
    let sides = Sides::new(plan)?.in_base(store, base, plan)?;
    let mut placed = Vec::new();
    for changed in store.changes(base, candidate)? {
        refuse_submodule(&changed)?;
        let side = sides.of(&changed.path);
        placed.push(Placement::new(changed, side));
    }
    mixed::place(store, plan, [base, candidate], &mut placed)?;

    let held = placed.iter().filter(|file| file.held != file.new);
    let held: Vec<_> = held.map(|file| (file.path.clone(), file.held.clone())).collect();
    let red = placed.iter().filter(|file| file.red != file.old);
    let red: Vec<_> = red.map(|file| (file.path.clone(), file.red.clone())).collect();
    let (held, red) = (store.edit(candidate, &held)?, store.edit(base, &red)?);

    let files: Vec<_> = placed.iter().map(Placement::describe).collect();
    let unparsed = placed.iter().filter(|file| file.unparsed);
    let scripts = placed.iter().filter(|file| file.old.is_some() && sides.is_script(&file.path));
    let source: HashSet<_> =
        files.iter().filter(|it| it.side.has_source()).map(|it| &it.path).collect();
    let change = Change {
        edited_scripts: scripts.map(|file| file.describe().path).collect(),
        renames: renames::in_patch(patch, |path| source.contains(&path.to_owned())),
        conflict_markers: leftovers::conflict_markers(store, candidate, patch)?,
        stray_files: leftovers::stray_files(&files),
        gate_config_changed: files.iter().any(|file| Path::new(&file.path) == config::FILE),
        unparsed: unparsed.map(|file| file.describe().path).collect(),
        redefined_checks: redefined_checks(store, plan, &held, candidate)?,
        files,
    };
    Ok((change, Trees { base: base.clone(), candidate: candidate.clone(), held, red }))
}

fn redefined_checks(
    store: &Store,
    plan: &Plan,
    held: &TreeId,
    candidate: &TreeId,
) -> Result<Vec<usize>> {
    let mut redefined = Vec::new();
    for (index, check) in plan.checks.iter().enumerate() {
        let old = wrappers::unwrapped(store, held, check)?;
        if old.trim() != check.command && old != wrappers::unwrapped(store, candidate, check)? {
            redefined.push(index);
        }
    }
    Ok(redefined)
}

/// Every trial has the submodules that are checked out now, so two versions cannot be compared.
fn refuse_submodule(changed: &ChangedPath) -> Result<()> {
    match changed.old.iter().chain(&changed.new).any(Entry::is_submodule) {
        true => Err(Error::usage(
            format!(
                "the change moves the submodule {}, which is unsupported",
                changed.path.display()
            ),
            "Commit the submodule's update first, then judge the rest.",
        )),
        false => Ok(()),
    }
}
