//! Reads the old and new text of every changed file once, for all the analyses to share.

use std::collections::HashMap;

use proofmark_repo::{FileDiff, ObjectStore};

use super::trial_file::TrialFile;
use crate::{Result, text};

/// The old and new text of each changed file, by path.
pub struct ChangedTexts(HashMap<String, [String; 2]>);

impl ChangedTexts {
    pub fn read(store: &ObjectStore, files: &[TrialFile], diffs: &[FileDiff]) -> Result<Self> {
        let textual = files.iter().zip(diffs).filter(|(_, diff)| !diff.is_binary);
        let versions = textual.clone().flat_map(|(file, _)| [&file.old, &file.new]);
        let entries: Vec<_> = versions.map(|it| it.as_ref().filter(|it| it.is_file())).collect();
        let mut sizes = store.sizes(entries.iter().flatten().copied())?.into_iter();
        let mut is_small = |_: &_| sizes.next() <= Some(text::LARGEST_TEXT);
        let entries: Vec<_> = entries.into_iter().map(|it| it.filter(&mut is_small)).collect();
        let mut contents = store.contents(entries.iter().flatten().copied())?.into_iter();
        let mut texts = entries.iter().map(|it| it.and_then(|_| contents.next()));
        let mut next = || text::plain(&texts.next().flatten().unwrap_or_default());
        Ok(Self(textual.map(|(_, diff)| (diff.path.clone(), [next(), next()])).collect()))
    }

    /// The old and new text of `path`. A version is empty if it is missing, binary, too large or a
    /// symbolic link.
    pub fn of(&self, path: &str) -> [&str; 2] {
        self.0.get(path).map_or([""; 2], |[old, new]| [old, new])
    }
}
