//! Records which version of a changed file each trial gets.

use std::path::PathBuf;

use proofmark_repo::{ChangedPath, TreeEntry};

use crate::{ChangedFile, FileClass, FileEditKind};

/// One changed file in all four trials: `old` is in `base` and `new` is in `candidate`. `None`
/// means that the tree has no such file.
pub struct TrialFile {
    pub path: PathBuf,
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
    pub side: FileClass,
    pub held: Option<TreeEntry>,
    pub red: Option<TreeEntry>,
    /// Whether the file held tests and its new version does not parse, so that it cannot be split.
    pub unparsed: bool,
}

impl TrialFile {
    pub fn new(ChangedPath { path, old, new, .. }: ChangedPath, side: FileClass) -> Self {
        let mut this = Self { path, old, new, side, held: None, red: None, unparsed: false };
        this.classify_as(side);
        this
    }

    /// Classes the whole file as `side`, and picks its versions for `held` and `red` to match.
    pub fn classify_as(&mut self, side: FileClass) {
        let (old, new) = (self.old.clone(), self.new.clone());
        (self.held, self.red) = if side == FileClass::Tests { (old, new) } else { (new, old) };
        self.side = side;
    }

    /// Gives both `held` and `red` the newest version, for a file that old and new tests may both
    /// need.
    pub fn share(&mut self) {
        self.held = self.new.clone().or(self.old.clone());
        self.red = self.held.clone();
        self.side = FileClass::Tests;
    }

    pub fn describe(&self) -> ChangedFile {
        let edit = match (&self.old, &self.new) {
            (None, _) => FileEditKind::Added,
            (_, None) => FileEditKind::Deleted,
            _ => FileEditKind::Modified,
        };
        ChangedFile { path: self.path.to_string_lossy().into_owned(), edit, side: self.side }
    }
}
