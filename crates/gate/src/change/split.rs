//! Splits a diff into source and tests, and runs every analysis that needs only the diff.

use std::path::Path;

use proofmark_repo::{ChangedPath, FileDiff, ObjectStore, TreeEntry, TreeId};
use tracing::debug;

use super::test_edits::{self, TestCode};
use super::texts::ChangedTexts;
use super::trial_file::TrialFile;
use super::{
    Change, ChangedCode, ChangedFile, FileClass, FileClassifier, TestEdit, is_test_module,
};
use super::{
    broken_imports, expected_output, leftovers, loosened_checks, mixed, renames, secrets,
    similar_code, test_additions,
};
use crate::{Error, Plan, Result, TrialTrees, config, ecosystems, text, wrappers};

/// A change whose files have been classed, with the four trial trees that result.
pub struct SplitChange {
    pub trees: TrialTrees,
    classifier: FileClassifier,
    trial_files: Vec<TrialFile>,
}

impl SplitChange {
    /// Classes each changed file, and builds the `held` and `red` trees.
    pub fn new(
        store: &ObjectStore,
        plan: &Plan,
        base: &TreeId,
        candidate: &TreeId,
    ) -> Result<Self> {
        let classifier = FileClassifier::new(plan)?.in_base(store, base, plan)?;
        let mut trial_files = Vec::new();
        let changes = store.changes(base, candidate)?;
        refuse_large_source(store, &changes)?;
        for changed in changes {
            refuse_submodule(&changed)?;
            let side = classifier.of(&changed.path);
            trial_files.push(TrialFile::new(changed, side));
        }
        expected_output::move_to_tests(store, base, &classifier, &mut trial_files)?;
        mixed::place(store, plan, [base, candidate], &mut trial_files)?;

        let held = trial_files.iter().filter(|file| file.held != file.new);
        let held: Vec<_> = held.map(|file| (file.path.clone(), file.held.clone())).collect();
        let red = trial_files.iter().filter(|file| file.red != file.old);
        let red: Vec<_> = red.map(|file| (file.path.clone(), file.red.clone())).collect();
        let (held, red) = (store.edit(candidate, &held)?, store.edit(base, &red)?);
        let trees = TrialTrees { base: base.clone(), candidate: candidate.clone(), held, red };
        Ok(Self { trees, classifier, trial_files })
    }

    /// Runs every analysis of the diff. `patch` is the diff from the base to the candidate.
    pub fn read(
        &self,
        store: &ObjectStore,
        plan: &Plan,
        patch: &[u8],
    ) -> Result<(Change, ChangedCode)> {
        let Self { trees, classifier, trial_files } = self;
        self.log();
        let files: Vec<_> = trial_files.iter().map(TrialFile::describe).collect();
        // Git lists a patch's files in the same order as its changes, so `diffs` lines up with
        // `files`.
        let diffs = FileDiff::parse(patch);
        let texts = ChangedTexts::read(store, trial_files, &diffs)?;
        let unparsed = trial_files.iter().filter(|file| file.unparsed);
        let scripts = trial_files
            .iter()
            .filter(|file| file.old.is_some() && classifier.is_script(&file.path));
        let source = files.iter().zip(&diffs).filter(|(file, _)| file.side.has_source());
        let code = ChangedCode::new(&files, &diffs, &texts);
        let change = Change {
            edited_scripts: scripts.map(|file| file.describe().path).collect(),
            renames: renames::in_source(source.map(|(_, diff)| diff)),
            conflict_markers: leftovers::conflict_markers(&diffs, &texts),
            stray_files: leftovers::stray_files(&files),
            programs: leftovers::programs(store, trial_files, &diffs)?,
            secrets: secrets::added(&files, &diffs),
            gate_config_changed: files.iter().any(|file| Path::new(&file.path) == config::FILE),
            unparsed: unparsed.map(|file| file.describe().path).collect(),
            redefined_checks: redefined_checks(store, plan, &trees.held, &trees.candidate)?,
            test_edits: self.test_edits(store, &files, &texts)?,
            loosened_checks: loosened_checks::find(&files, &diffs, &texts),
            similar_code: similar_code::find(store, &trees.candidate, classifier, &files, &diffs)?,
            broken_imports: broken_imports::find(store, trees, &files, &texts)?,
            only_adds_to_tests: test_additions::are_the_only_edits(&files, &texts),
            files,
        };
        Ok((change, code))
    }

    /// Writes the class of each file, and the trees that result, to the debug log.
    fn log(&self) {
        for TrialFile { path, side: class, unparsed, .. } in &self.trial_files {
            let reason = match self.classifier.with_reason(path) {
                (by_path, reason) if by_path == *class => reason,
                _ => "its content, or the code that uses it, overrides its path",
            };
            debug!(?path, ?class, reason, unparsed, "classed a changed file");
        }
        let TrialTrees { base, candidate, held, red } = &self.trees;
        debug!(%base, %candidate, %held, %red, "built the trees of the trials");
    }

    fn test_edits(
        &self,
        store: &ObjectStore,
        files: &[ChangedFile],
        texts: &ChangedTexts,
    ) -> Result<Vec<TestEdit>> {
        /// The most unchanged files that are read in search of test helpers.
        const MOST_FILES: usize = 30;
        let (mut old, mut new) = (TestCode::default(), TestCode::default());
        for file in files.iter().filter(|file| file.side.has_tests()) {
            let is_all_tests = self.classifier.of(file.path.as_ref()) == FileClass::Tests;
            let [before, after] = texts.of(&file.path);
            old.add(&file.path, before, is_all_tests);
            new.add(&file.path, after, is_all_tests);
        }
        let edits = test_edits::compare(&old, &new);
        // An assertion that looks lost may have been replaced by a call to a helper in an unchanged
        // file.
        let called = Vec::from_iter(&new.unknown_calls(&edits) - &old.unknown_calls(&edits));
        if called.is_empty() {
            return Ok(edits);
        }
        let mut others = store.files_mentioning(&self.trees.candidate, &called, &[])?;
        others.retain(|path| {
            // A project may ship test helpers as source, as in `shop/testing.py`.
            (self.classifier.of(path) == FileClass::Tests
                || path.to_string_lossy().contains("test"))
                && ecosystems::of_file(path).is_some()
                && files.iter().all(|file| Path::new(&file.path) != path)
        });
        others.sort_by_key(|path| is_test_module(path));
        for path in others.iter().take(MOST_FILES) {
            let text = text::read(store, &self.trees.candidate, path)?;
            [&mut old, &mut new]
                .into_iter()
                .for_each(|it| it.add(&path.to_string_lossy(), &text, true));
        }
        Ok(test_edits::compare(&old, &new))
    }
}

fn redefined_checks(
    store: &ObjectStore,
    plan: &Plan,
    held: &TreeId,
    candidate: &TreeId,
) -> Result<Vec<usize>> {
    let mut redefined = Vec::new();
    for (index, check) in plan.checks.iter().enumerate() {
        let old = wrappers::expand(store, held, check)?;
        if old.trim() != check.command && old != wrappers::expand(store, candidate, check)? {
            redefined.push(index);
        }
    }
    Ok(redefined)
}

/// Fails if a changed source file is too large to read. Skipping it silently could hide a weakened
/// test, or code that never ran.
fn refuse_large_source(store: &ObjectStore, changes: &[ChangedPath]) -> Result<()> {
    let source =
        changes.iter().filter(|it| it.new.is_some() && ecosystems::of_file(&it.path).is_some());
    let versions: Vec<_> = source
        .flat_map(|it| it.old.iter().chain(&it.new).map(move |entry| (&it.path, entry)))
        .collect();
    let sizes = store.sizes(versions.iter().map(|(_, entry)| *entry))?;
    match versions.iter().zip(sizes).find(|(_, size)| *size > text::LARGEST_TEXT) {
        Some(((path, _), _)) => Err(Error::usage(
            format!(
                "{} is over the limit of {} MiB for a changed source file",
                path.display(),
                text::LARGEST_TEXT >> 20
            ),
            "Commit that file first and judge the rest, or have the build generate it.",
        )),
        None => Ok(()),
    }
}

/// Fails if a submodule changed. Every trial gets the submodules that are checked out now, so two
/// versions cannot be compared.
fn refuse_submodule(changed: &ChangedPath) -> Result<()> {
    match changed.old.iter().chain(&changed.new).any(TreeEntry::is_submodule) {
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
