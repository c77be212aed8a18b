//! Finds out whether results depend on git-ignored files, which reach every trial without being
//! part of the patch.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use proofmark_repo::{FileDiff, IgnoredKind, IgnoredPath, TreeId};
use tracing::debug;
use walkdir::WalkDir;

use super::Gate;
use super::runner::{TrialRunner, TrialSpec};
use crate::change::is_runner_config;
use crate::detect::TreeIndex;
use crate::verdict::{CheckComparison, CheckResults, TestState};
use crate::{
    AttemptKind, Check, Evidence, ExecutionPurpose, FileEditKind, Result, TestStatus, Trial,
    ecosystems, wrappers,
};

impl Gate<'_> {
    /// The ignored paths that no trial gets, because they could change its results from outside the
    /// patch: files that the patch newly ignores, test runner config, and compiled tests.
    pub(super) fn withheld(
        &self,
        ignored: &[IgnoredPath],
        candidate: &TreeId,
    ) -> Result<Vec<PathBuf>> {
        let mut unknown = ignored.to_vec();
        unknown.retain(|entry| entry.kind == IgnoredKind::Unknown);
        let repository = self.workspaces.repository();
        let rules_changed = || -> Result<bool> {
            let changes = repository.store().changes(&self.base, candidate)?;
            Ok(changes.iter().any(|change| change.path.ends_with(".gitignore")))
        };
        let mut withheld = match !unknown.is_empty() && rules_changed()? {
            true => repository.not_ignored_by(&self.base, &unknown)?,
            false => Vec::new(),
        };
        if !unknown.is_empty() {
            let (base, mut commands) = (TreeIndex::new(repository, &self.base)?, String::new());
            let builds = self.plan.build.iter().map(|it| Check::new(it, Path::new("")));
            for check in builds.chain(self.plan.checks.iter().cloned()) {
                commands += &(wrappers::expand(repository.store(), &self.base, &check)? + "\n");
            }
            for (entry, ecosystem) in
                unknown.iter().flat_map(|it| ecosystems::ALL.iter().map(move |of| (it, of)))
            {
                withheld.extend(
                    ecosystem.rebuilds(&base, &entry.path, &commands)?.then(|| entry.path.clone()),
                );
            }
        }
        withheld.extend(unknown.into_iter().map(|it| it.path).filter(|it| is_runner_config(it)));
        // Private workspaces leave out `.gradle` anyway, but an in-place trial must be told to.
        withheld
            .extend(ignored.iter().map(|it| it.path.clone()).filter(|it| it.ends_with(".gradle")));
        Ok(withheld)
    }
}

/// Runs the base's failing tests again without ignored files that may have been built from the
/// candidate. Output built from a broken candidate would make its failures look pre-existing.
pub fn confirm_old_failures(
    runner: &TrialRunner,
    ignored: &[IgnoredPath],
    evidence: &mut Evidence,
) -> Result<()> {
    let spec =
        TrialSpec::of(evidence, Trial::Base, AttemptKind::Clean, CheckComparison::old_failures);
    if spec.checks.is_empty() {
        return Ok(());
    }
    let Gate { workspaces, base_time, .. } = runner.gate;
    let suspects = given_to_trials(runner, ignored)
        .filter(|it| it.modified_since(workspaces.repository(), *base_time));
    let without: Vec<_> = suspects.map(|entry| entry.path.clone()).collect();
    if !without.is_empty() {
        evidence.suspect_outputs = without.iter().map(|it| it.display().to_string()).collect();
        evidence.executions.extend(runner.run(&TrialSpec { without, ..spec })?);
    }
    Ok(())
}

/// Finds ignored files that the change needs, by running the checks without them. A new file that
/// matches an ignore rule by accident is present in every trial, but will be missing from every
/// clone.
pub fn find_needed(
    runner: &TrialRunner,
    ignored: &[IgnoredPath],
    patch: &[u8],
    evidence: &mut Evidence,
) -> Result<()> {
    /// The most ignored entries to try, since each costs one or two runs of the checks.
    const MOST_ENTRIES: usize = 3;
    let diffs = FileDiff::parse(patch);
    let code = evidence
        .change
        .files
        .iter()
        .zip(&diffs)
        .filter(|(file, _)| file.side != crate::FileClass::Docs);
    let added: Vec<_> = code.flat_map(|(_, diff)| diff.added()).map(|line| line.text()).collect();
    let words: HashSet<_> = added
        .iter()
        .flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it)))
        .collect();
    let in_paths: HashSet<_> =
        added.iter().flat_map(|line| line.split(['"', '\'', '`', '/'])).collect();
    let packages: HashSet<_> =
        diffs.iter().filter_map(|diff| ecosystems::package_of(diff.path.as_ref())).collect();
    let root = runner.gate.workspaces.repository().root();
    // Tests that list a folder of fixtures name none of them, and often pair `a.in` with `a.out`.
    let new_tests = evidence
        .change
        .files
        .iter()
        .filter(|it| it.side.has_tests() && it.edit == FileEditKind::Added);
    let stems: HashSet<_> = new_tests.map(|it| Path::new(&it.path).with_extension("")).collect();
    let has_new_sibling =
        |path: &Path| path.extension().is_some() && stems.contains(&path.with_extension(""));
    let named = given_to_trials(runner, ignored).map(|entry| match has_new_sibling(&entry.path) {
        true => (entry, vec![entry.path.display().to_string()]),
        false => (entry, named_files(root, &entry.path, [&words, &in_paths], &packages)),
    });
    for (entry, files) in named.filter(|(_, files)| !files.is_empty()).take(MOST_ENTRIES) {
        let mut breaks = |trial: Trial| -> Result<bool> {
            let first = TrialSpec::first(trial, evidence.trees.of(trial), &evidence.plan);
            let runs = runner.run(&TrialSpec {
                trial: ExecutionPurpose::Bare,
                without: vec![entry.path.clone()],
                ..first
            })?;
            let breaks = CheckComparison::all(evidence)
                .any(|check| is_broken(check.on(trial), &CheckResults::of(&runs, check.step())));
            evidence.executions.extend(runs);
            Ok(breaks)
        };
        // If the base needs the entry too, it is the project's normal build output.
        if breaks(Trial::Candidate)? && !breaks(Trial::Base)? {
            debug!(?files, "the candidate needs ignored files that the base does not");
            evidence.needed_ignored_files.extend(files);
        }
    }
    Ok(())
}

/// The ignored entries of no known kind that trials do get.
fn given_to_trials<'i>(
    runner: &TrialRunner,
    ignored: &'i [IgnoredPath],
) -> impl Iterator<Item = &'i IgnoredPath> {
    ignored.iter().filter(|it| {
        it.kind == IgnoredKind::Unknown && !runner.settings.withheld.contains(&it.path)
    })
}

/// The files under `entry` that the patch may refer to: it mentions their name, it has their folder
/// in a path, or they are in the same package as a changed file.
fn named_files(
    root: &Path,
    entry: &Path,
    [words, in_paths]: [&HashSet<&str>; 2],
    packages: &HashSet<&Path>,
) -> Vec<String> {
    /// A folder with more files than this is not a module that somebody forgot to add.
    const MOST_FILES: usize = 500;
    let all: Vec<_> = WalkDir::new(root.join(entry))
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .take(MOST_FILES + 1)
        .collect();
    let files = all.iter().filter(|it| it.file_type().is_file() && all.len() <= MOST_FILES);
    let is_named = |file: &&Path| {
        let index = ecosystems::of_file(file).and_then(|it| it.conventions().index_file);
        let package = ecosystems::package_of(file);
        let stands_for_folder = package.is_some()
            || ["mod"].into_iter().chain(index).any(|it| file.file_stem() == Some(it.as_ref()));
        let name = if stands_for_folder {
            file.parent().and_then(Path::file_name)
        } else {
            file.file_stem()
        };
        name.and_then(|it| it.to_str()).is_some_and(|it| words.contains(it))
            || file
                .parent()
                .and_then(|it| it.file_name()?.to_str())
                .is_some_and(|it| in_paths.contains(it))
            || package.is_some_and(|it| packages.contains(it))
    };
    let named = files.flat_map(|it| it.path().strip_prefix(root)).filter(is_named);
    named.take(10).map(|it| it.display().to_string()).collect()
}

fn is_broken(with: &CheckResults, without: &CheckResults) -> bool {
    let passes = |run: &CheckResults| run.report().map_or(0, |it| it.counts().passed);
    let mut passed = with.tests().filter(|(_, it)| it.status == TestStatus::Passed);
    passed.any(|(label, it)| without.test(label, &it.id).is_some_and(|seen| seen.is_red()))
        || passes(without) < passes(with)
        || with.exit().state == TestState::Passed && without.exit().is_red()
}
