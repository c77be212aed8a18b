//! Refuses to give a verdict if the checks ran another copy of the code instead of the trial's: an
//! installed package, or the user's own working tree.

use std::collections::BTreeSet;

use super::runner::{TrialRunner, TrialSpec};
use crate::change::ChangedCode;
use crate::detect::TreeIndex;
use crate::ecosystems::{self, InstalledCopy};
use crate::{AttemptKind, Coverage, Error, Evidence, Execution, Result, Trial, wrappers};

/// The changed code files that also have an installed copy, each with that copy.
pub fn installed(
    tree_index: &TreeIndex,
    code: &ChangedCode,
) -> Result<Vec<(String, InstalledCopy)>> {
    let mut copies = Vec::new();
    for file in code.files.iter().filter(|file| file.spoiled.is_some()) {
        if let Some(ecosystem) = ecosystems::of_file(file.path.as_ref()) {
            copies.extend(
                ecosystem
                    .installed_copy(tree_index, file.path.as_ref())?
                    .map(|it| (file.path.clone(), it)),
            );
        }
    }
    Ok(copies)
}

/// Fails if a changed file never ran in the trial and the checks appear to load it from elsewhere.
pub fn ensure_none_was_used(
    runner: &TrialRunner,
    copies: &[(String, InstalledCopy)],
    coverage: &Coverage,
    evidence: &Evidence,
) -> Result<()> {
    let first =
        || evidence.executions_of(Trial::Candidate).filter(|it| it.attempt == AttemptKind::First);
    let never_ran = |path: &String| {
        coverage.file(path).map_or(coverage.unrun_tests.contains(path), |it| !it.ran)
    };
    let repository = runner.gate.workspaces.repository();
    for (path, InstalledCopy { path: copy, entry, remedy }) in
        copies.iter().filter(|it| never_ran(&it.0))
    {
        let is_opened = entry
            .iter()
            .any(|entry| first().any(|it| it.observed.opened.contains(&*entry.to_string_lossy())));
        let conventions = ecosystems::of_file(path.as_ref()).map(|it| it.conventions());
        let mut is_run = false;
        for check in &evidence.plan.checks {
            let commands = wrappers::expand(repository.store(), &evidence.trees.candidate, check)?;
            is_run |= conventions.is_some_and(|it| it.is_run_by(&commands));
        }
        if is_run && !is_opened {
            return Err(Error::Untrustworthy {
                problem: format!(
                    "the checks never run {path}, and would load the installed copy in {} in its place",
                    copy.display()
                ),
                hint: remedy.clone(),
            });
        }
    }

    let outside = |runs: &mut dyn Iterator<Item = &Execution>| -> BTreeSet<String> {
        runs.flat_map(|it| &it.observed.opened_outside)
            .filter(|it| never_ran(it))
            .cloned()
            .collect()
    };
    let suspects = outside(&mut first());
    if suspects.is_empty() {
        return Ok(());
    }
    // The user's editor may have opened the file by chance. Run the checks again, and fail only if
    // it is opened again.
    let again = runner.run(&TrialSpec::first(
        Trial::Candidate,
        &evidence.trees.candidate,
        &evidence.plan,
    ))?;
    let Some(path) = (&outside(&mut again.iter()) & &suspects).pop_first() else { return Ok(()) };
    Err(Error::Untrustworthy {
        problem: format!(
            "the checks read {} in your own tree, and never run the copy that is under trial",
            repository.root().join(path).display()
        ),
        hint: "Stop any build or test server that is running, remove paths to your tree from the \
               build's settings, or use --in-place."
            .into(),
    })
}
