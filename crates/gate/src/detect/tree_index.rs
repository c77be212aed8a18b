//! Answers detection's questions about the files of one tree.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use proofmark_repo::{Repository, TreeId};

use crate::{Result, text};

/// A manifest under a folder with one of these names is not one of the repository's own projects.
const NON_PROJECT_FOLDERS: [&str; 18] = [
    "bench",
    "benches",
    "benchmarks",
    "demo",
    "doc",
    "docs",
    "e2e",
    "example",
    "examples",
    "fixtures",
    "node_modules",
    "samples",
    "templates",
    "test",
    "testdata",
    "tests",
    "third_party",
    "vendor",
];

/// How many folders deep projects are searched for.
const DEPTH: usize = 3;

/// The list of a tree's files, with ways to read and search them.
pub struct TreeIndex<'a> {
    pub repository: &'a Repository,
    pub tree: &'a TreeId,
    files: BTreeSet<PathBuf>,
    /// The files read so far. Several ecosystems ask for the same ones, and each read runs git.
    texts: Mutex<HashMap<PathBuf, String>>,
}

impl<'a> TreeIndex<'a> {
    pub fn new(repository: &'a Repository, tree: &'a TreeId) -> Result<Self> {
        let files = repository.store().files(tree)?.into_iter().collect();
        Ok(Self { repository, tree, files, texts: Mutex::default() })
    }

    pub fn has(&self, path: &Path) -> bool {
        self.files.contains(path)
    }

    /// The text of a file. Empty if there is no such file.
    pub fn read(&self, path: &Path) -> Result<String> {
        let mut texts = self.texts.lock().unwrap_or_else(PoisonError::into_inner);
        if self.has(path) && !texts.contains_key(path) {
            texts.insert(path.into(), text::read(self.repository.store(), self.tree, path)?);
        }
        Ok(texts.get(path).cloned().unwrap_or_default())
    }

    /// Whether the user's own folder has `path`. Git ignores installed tools, so no tree has them.
    pub fn is_on_disk(&self, path: &Path) -> bool {
        self.repository.root().join(path).exists()
    }

    /// Whether `folder` has a file whose name starts with one of `starts`.
    pub fn has_file_starting(&self, folder: &Path, starts: &[&str]) -> bool {
        let mut names =
            self.files_in(folder).filter(|it| it.iter().count() == 1).map(Path::to_string_lossy);
        names.any(|name| starts.iter().any(|start| name.starts_with(start)))
    }

    /// The text of the CI workflows and task files that concern the project in `folder`. They show
    /// which tools it uses.
    pub fn automation(&self, folder: &Path) -> Result<String> {
        const FILES: [&str; 6] = [
            "Makefile",
            "justfile",
            "Justfile",
            "Taskfile.yml",
            ".gitlab-ci.yml",
            ".pre-commit-config.yaml",
        ];
        let workflows = Path::new(".github/workflows");
        let mut files: BTreeSet<_> =
            self.files_in(workflows).map(|it| workflows.join(it)).collect();
        files.extend(folder.ancestors().flat_map(|it| FILES.map(|name| it.join(name))));
        files.iter().map(|file| self.read(file)).collect()
    }

    /// The files under `folder`, as paths relative to it.
    pub fn files_in(&self, folder: &Path) -> impl Iterator<Item = &Path> {
        let from_there = self.files.range(folder.to_owned()..);
        from_there.map_while(move |path| path.strip_prefix(folder).ok())
    }

    /// The project folders that contain one of `manifests`. The folder that the user started in,
    /// and those above it, count whatever their name or depth.
    pub fn folders_with(&self, manifests: &[&str]) -> BTreeSet<&Path> {
        let start = self.repository.subfolder();
        let is_own = |folder: &&Path| {
            let below = folder.strip_prefix(start).unwrap_or(folder);
            let mut names = below.iter().map(|name| name.to_string_lossy());
            start.starts_with(folder)
                || below.iter().count() <= DEPTH
                    && !names
                        .any(|name| name.starts_with('.') || NON_PROJECT_FOLDERS.contains(&&*name))
        };
        let found = self.files.iter().filter(|path| manifests.iter().any(|it| path.ends_with(it)));
        found.filter_map(|path| path.parent()).filter(is_own).collect()
    }

    /// The nearest folder, from `folder` upwards, that contains a file called `name`.
    pub fn above<'f>(&self, folder: &'f Path, name: &str) -> Option<&'f Path> {
        folder.ancestors().find(|folder| self.has(&folder.join(name)))
    }

    /// The files under `folder` that have this extension and contain one of `words`.
    pub fn mentioning(
        &self,
        folder: &Path,
        extension: &str,
        words: &[&str],
    ) -> Result<Vec<PathBuf>> {
        let words: Vec<_> = words.iter().map(|word| (*word).to_owned()).collect();
        let folders = Vec::from_iter(folder.file_name().map(|_| folder.to_owned()));
        let mut found = self.repository.store().files_mentioning(self.tree, &words, &folders)?;
        found.retain(|path| path.extension().is_some_and(|it| it == extension));
        Ok(found)
    }
}
