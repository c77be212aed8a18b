//! The patch, file by file and line by line.

use bstr::ByteSlice;

use super::text;
use crate::{ChangedFile, Judgement, Side};

const LONGEST_LINE: usize = 400;

pub struct FileDiff<'a> {
    pub file: &'a ChangedFile,
    pub added: usize,
    pub removed: usize,
    lines: Vec<(LineKind, &'a [u8])>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Added,
    Removed,
    Context,
    /// Git's own words: a hunk's place, a mode, that the file is binary.
    Remark,
}

/// Source first, as that is what a reviewer reads first.
pub fn files(judgement: &Judgement) -> Vec<FileDiff<'_>> {
    let mut sections: Vec<Vec<&[u8]>> = Vec::new();
    for line in judgement.patch.lines() {
        match sections.last_mut() {
            // A file that becomes a link is deleted and added, under the same heading.
            Some(section) if line == section[0] || !line.starts_with(b"diff --git ") => {
                section.push(line);
            }
            _ => sections.push(vec![line]),
        }
    }
    let paired = judgement.evidence.change.files.iter().zip(sections);
    let mut diffs: Vec<_> = paired.map(|(file, section)| FileDiff::new(file, section)).collect();
    diffs.sort_by_key(|diff| (!diff.file.side.has_source(), diff.file.side == Side::Docs));
    diffs
}

/// As in "2 files, +10 −3".
pub fn summary(diffs: &[FileDiff]) -> String {
    let added: usize = diffs.iter().map(|diff| diff.added).sum();
    let removed: usize = diffs.iter().map(|diff| diff.removed).sum();
    format!("{}, +{added} −{removed}", text::counted(diffs.len(), "file"))
}

impl<'a> FileDiff<'a> {
    fn new(file: &'a ChangedFile, section: Vec<&'a [u8]>) -> Self {
        let (mut lines, mut in_hunk) = (Vec::new(), false);
        for line in section {
            in_hunk = line.starts_with(b"@@") || in_hunk && !line.starts_with(b"diff ");
            let is_unusual_mode =
                line.contains_str(" mode ") && !line.ends_with(b"file mode 100644");
            lines.push(match line {
                [b'+', ..] if in_hunk => (LineKind::Added, line),
                [b'-', ..] if in_hunk => (LineKind::Removed, line),
                [b' ', ..] if in_hunk => (LineKind::Context, line),
                b"GIT binary patch" => (LineKind::Remark, b"Binary content".as_slice()),
                [b'@' | b'\\', ..] if in_hunk => (LineKind::Remark, line),
                _ if is_unusual_mode => (LineKind::Remark, line),
                _ => continue,
            });
        }
        let count = |wanted| lines.iter().filter(|(kind, _)| *kind == wanted).count();
        Self { file, added: count(LineKind::Added), removed: count(LineKind::Removed), lines }
    }

    pub fn lines(&self) -> impl ExactSizeIterator<Item = (LineKind, String)> {
        self.lines
            .iter()
            .map(|(kind, line)| (*kind, text::line(&line.to_str_lossy(), LONGEST_LINE)))
    }
}
