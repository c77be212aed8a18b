//! Which version of one changed file each mixed tree gets.

use std::path::PathBuf;

use proofmark_repo::{ChangedPath, Entry};

use crate::{ChangedFile, Edit, Side};

pub struct Placement {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    pub side: Side,
    pub held: Option<Entry>,
    pub red: Option<Entry>,
    /// It held tests, and its new version cannot be split.
    pub unparsed: bool,
}

impl Placement {
    pub fn new(ChangedPath { path, old, new, .. }: ChangedPath, side: Side) -> Self {
        let mut this = Self { path, old, new, side, held: None, red: None, unparsed: false };
        this.put_on(side);
        this
    }

    /// Treats the whole file as one side's.
    pub fn put_on(&mut self, side: Side) {
        let (old, new) = (self.old.clone(), self.new.clone());
        (self.held, self.red) = if side == Side::Tests { (old, new) } else { (new, old) };
        self.side = side;
    }

    /// For what old and new tests may both need in order to run.
    pub fn share(&mut self) {
        self.held = self.new.clone().or(self.old.clone());
        self.red = self.held.clone();
        self.side = Side::Tests;
    }

    pub fn describe(&self) -> ChangedFile {
        let edit = match (&self.old, &self.new) {
            (None, _) => Edit::Added,
            (_, None) => Edit::Deleted,
            _ => Edit::Modified,
        };
        ChangedFile { path: self.path.to_string_lossy().into_owned(), edit, side: self.side }
    }
}
