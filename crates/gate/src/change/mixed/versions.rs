//! Reads the two versions of a file as normalized text, and stores edited text as a git blob again.

use proofmark_repo::{ObjectStore, TreeEntry};

use super::SplitFile;
use crate::Result;
use crate::text::{BYTE_ORDER_MARK, LARGEST_TEXT, plain};

/// The old and the new version of one file.
pub struct FileVersions {
    pub old: FileVersion,
    pub new: FileVersion,
}

/// One version of a file. The text is empty for a missing file, a symbolic link or a file that is
/// too large.
#[derive(Default)]
pub struct FileVersion {
    entry: Option<TreeEntry>,
    text: String,
    has_mark: bool,
    has_crlf: bool,
}

impl FileVersions {
    pub fn read(
        store: &ObjectStore,
        old: &Option<TreeEntry>,
        new: &Option<TreeEntry>,
    ) -> Result<Self> {
        Ok(Self { old: FileVersion::read(store, old)?, new: FileVersion::read(store, new)? })
    }

    pub fn became_link(&self) -> bool {
        !self.old.text.is_empty() && self.new.entry.as_ref().is_some_and(|it| !it.is_file())
    }

    /// Stores the split texts, and returns the tree entries for `held` and `red`.
    pub fn store(
        &self,
        store: &ObjectStore,
        split_file: &SplitFile,
    ) -> Result<(Option<TreeEntry>, Option<TreeEntry>)> {
        let held = self.new.rewritten(store, &split_file.held, &self.old)?;
        Ok((held, self.old.rewritten(store, &split_file.red, &self.new)?))
    }
}

impl FileVersion {
    fn read(store: &ObjectStore, entry: &Option<TreeEntry>) -> Result<Self> {
        let file = entry.as_ref().filter(|entry| entry.is_file());
        let content = file.map(|file| store.content(file)).transpose()?;
        let content = content.filter(|it| it.len() as u64 <= LARGEST_TEXT).unwrap_or_default();
        Ok(Self {
            entry: entry.clone(),
            text: plain(&content),
            has_mark: content.starts_with(BYTE_ORDER_MARK.as_bytes()),
            has_crlf: content.windows(2).any(|pair| pair == b"\r\n"),
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Stores `text` with this file's line endings and byte-order mark. An existing entry with the
    /// same text is reused, so that identical trials get the same tree id.
    fn rewritten(
        &self,
        store: &ObjectStore,
        text: &str,
        other: &Self,
    ) -> Result<Option<TreeEntry>> {
        if let Some(same) = [self, other].into_iter().find(|it| it.text.trim() == text.trim()) {
            return Ok(same.entry.clone());
        }
        let model = if self.entry.as_ref().is_some_and(TreeEntry::is_file) { self } else { other };
        let mark = if model.has_mark { BYTE_ORDER_MARK } else { "" };
        let text = text.replace('\n', if model.has_crlf { "\r\n" } else { "\n" });
        let write = |like| store.with_content(like, [mark, &text].concat().as_bytes());
        Ok(model.entry.as_ref().map(write).transpose()?)
    }
}
