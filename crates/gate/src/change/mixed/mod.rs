//! Splits files that hold both source and tests, such as a Rust module or a `package.json`.
//!
//! The `held` trial gets the new source with the old tests grafted in, and `red` gets the reverse.

mod dev_dependencies;
mod keys;
mod manifests;
pub mod outline;
pub mod versions;

use std::path::{Path, PathBuf};

use proofmark_repo::{ObjectStore, TreeId};

use super::trial_file::TrialFile;
use crate::{FileClass, Plan, Result, ecosystems};
pub use manifests::ManifestFormat;
use versions::FileVersions;

/// The result of splitting one file: its class, and its text for `held` and for `red`.
#[derive(Debug)]
pub struct SplitFile {
    pub side: FileClass,
    /// New source, old tests.
    pub held: String,
    /// Old source, new tests.
    pub red: String,
}

/// The file cannot be split: its new version does not parse, and the old one may hold tests.
#[derive(Debug)]
pub struct UnparsableFile;

pub type SplitResult = std::result::Result<SplitFile, UnparsableFile>;

impl SplitFile {
    pub fn all_source(old: &str, new: &str) -> Self {
        Self { side: FileClass::Source, held: new.to_owned(), red: old.to_owned() }
    }
}

pub fn side_of(source_changed: bool, tests_changed: bool) -> FileClass {
    match (source_changed, tests_changed) {
        (_, false) => FileClass::Source,
        (false, true) => FileClass::Tests,
        (true, true) => FileClass::Both,
    }
}

/// The changed files, passed to each ecosystem so that it can split those in its own formats.
pub struct MixedFiles<'a> {
    pub store: &'a ObjectStore,
    /// The base tree and the candidate tree.
    pub trees: [&'a TreeId; 2],
    pub checks: Vec<&'a str>,
    pub files: &'a mut [TrialFile],
    /// The folders of development dependencies that are in the repository.
    local_dependencies: Vec<PathBuf>,
}

/// Lets each ecosystem split the files that their paths class as source.
pub fn place(
    store: &ObjectStore,
    plan: &Plan,
    trees: [&TreeId; 2],
    files: &mut [TrialFile],
) -> Result<()> {
    let checks = plan.checks.iter().map(|check| check.command.as_str()).collect();
    let mut mixed = MixedFiles { store, trees, checks, files, local_dependencies: Vec::new() };
    ecosystems::ALL.iter().try_for_each(|ecosystem| ecosystem.split(&mut mixed))?;
    dev_dependencies::share(store, trees, &mixed.local_dependencies, mixed.files)
}

impl MixedFiles<'_> {
    /// Splits each source file whose name passes `is_named`, by calling `split_versions` with its old and
    /// new text.
    pub fn split_each(
        &mut self,
        is_named: impl Fn(&str) -> bool,
        split_versions: impl Fn(&str, &str) -> SplitResult,
    ) -> Result<()> {
        let store = self.store;
        for file in self.files.iter_mut().filter(|it| is_source_named(it, &is_named)) {
            let versions = FileVersions::read(store, &file.old, &file.new)?;
            let split_result = match versions.became_link() {
                true => Err(UnparsableFile),
                false => split_versions(versions.old.text(), versions.new.text()),
            };
            match split_result {
                Ok(SplitFile { side: FileClass::Source, .. }) if file.new.is_none() => {}
                Ok(split_file) => {
                    (file.held, file.red) = versions.store(store, &split_file)?;
                    file.side = split_file.side;
                }
                Err(UnparsableFile) => file.unparsed = true,
            }
        }
        Ok(())
    }

    pub fn split_manifests(&mut self, format: &ManifestFormat) -> Result<()> {
        let is_named = |name: &str| name == format.file;
        for file in self.files.iter().filter(|it| is_source_named(it, is_named)) {
            let FileVersions { old, new } = FileVersions::read(self.store, &file.old, &file.new)?;
            let folders = format.local_dev_dependencies(old.text(), new.text());
            self.local_dependencies.extend(folders.iter().map(|it| file.path.with_file_name(it)));
        }
        let checks = self.checks.clone();
        self.split_each(is_named, |old, new| format.split_versions(old, new, &checks))
    }

    /// Whether a check's command or any file of the base contains `word`.
    pub fn mentions(&self, word: &str) -> Result<bool> {
        Ok(self.checks.iter().any(|check| check.contains(word))
            || !self.store.files_mentioning(self.trees[0], &[word.into()], &[])?.is_empty())
    }

    /// Classes an edited document as tests if its examples changed and `runs` says that the project
    /// runs them. An example starts with `mark`.
    pub fn move_docs_to_tests(
        &mut self,
        mark: &str,
        runs: impl Fn(&Self, &Path) -> Result<bool>,
    ) -> Result<()> {
        let mut edited = Vec::new();
        for (at, file) in self.files.iter().enumerate() {
            let is_prose =
                file.side == FileClass::Docs || file.path.extension().is_some_and(|it| it == "txt");
            if is_prose && file.side != FileClass::Tests && file.old.is_some() && file.new.is_some()
            {
                let FileVersions { old, new } =
                    FileVersions::read(self.store, &file.old, &file.new)?;
                if examples(old.text(), mark) != examples(new.text(), mark)
                    && runs(self, &file.path)?
                {
                    edited.push(at);
                }
            }
        }
        edited.into_iter().for_each(|at| self.files[at].classify_as(FileClass::Tests));
        Ok(())
    }
}

fn is_source_named(file: &TrialFile, is_named: impl Fn(&str) -> bool) -> bool {
    let name = file.path.file_name().unwrap_or_default();
    file.side == FileClass::Source && is_named(&name.to_string_lossy())
}

/// The lines of the examples in `text`. An example runs from `mark` to the closing fence if `mark`
/// is a code fence, and otherwise to the next blank line.
pub fn examples<'t>(text: &'t str, mark: &str) -> Vec<&'t str> {
    let is_fence = mark == "```";
    let mut is_inside = false;
    let is_example = |line: &&str| {
        is_inside = match is_fence {
            true => is_inside != line.starts_with(mark),
            false => line.starts_with(mark) || is_inside && !line.is_empty(),
        };
        is_inside
    };
    text.lines().map(str::trim).filter(is_example).collect()
}
