//! Prepares the patch for display, marking which changed lines the checks ran.

use bstr::ByteSlice;
use proofmark_repo::{DiffLine, FileDiff, LineKind};

use super::text;
use crate::{ChangedFile, CoverageMethod, FileClass, FileCoverage, Judgement};

const LONGEST_LINE: usize = 400;

/// One changed file as a report shows it.
pub struct ShownFile<'a> {
    pub file: &'a ChangedFile,
    pub coverage: Option<&'a FileCoverage>,
    pub added: usize,
    pub removed: usize,
    lines: Vec<DiffLine<'a>>,
}

/// One line of a diff as a report shows it.
pub struct ShownLine {
    pub kind: LineKind,
    /// The line's number in the candidate. `None` for removed lines and headers.
    pub number: Option<usize>,
    pub text: String,
    /// Whether a check ran the line. `None` if the line is not changed code, or was not measured.
    pub ran: Option<bool>,
}

/// The changed files, with source files first because a reviewer reads those first.
pub fn files(Judgement { patch, evidence, .. }: &Judgement) -> Vec<ShownFile<'_>> {
    let paired = evidence.change.files.iter().zip(FileDiff::parse(patch));
    let mut shown = Vec::from_iter(paired.map(|(file, mut diff)| {
        diff.lines.retain(|line| {
            line.kind != LineKind::FileHeader || !line.bytes.ends_with(b"file mode 100644")
        });
        let coverage = evidence.coverage.as_ref().and_then(|it| it.file(&file.path));
        ShownFile {
            file,
            coverage,
            added: diff.added().count(),
            removed: diff.removed().count(),
            lines: diff.lines,
        }
    }));
    shown.sort_by_key(|diff| (!diff.file.side.has_source(), diff.file.side == FileClass::Docs));
    shown
}

/// The size of the change, such as "2 files, +10 −3".
pub fn summary(diffs: &[ShownFile]) -> String {
    let added: usize = diffs.iter().map(|diff| diff.added).sum();
    let removed: usize = diffs.iter().map(|diff| diff.removed).sum();
    format!("{}, +{added} −{removed}", text::counted(diffs.len(), "file"))
}

impl ShownFile<'_> {
    pub fn lines(&self) -> impl ExactSizeIterator<Item = ShownLine> {
        self.lines.iter().map(|&DiffLine { kind, number, bytes }| {
            let bytes = if bytes == b"GIT binary patch" { b"Binary content" } else { bytes };
            let coverage = self
                .coverage
                .filter(|it| kind == LineKind::Added && it.lines.binary_search(&number).is_ok());
            let ran = coverage.and_then(|it| match it.never_ran.binary_search(&number) {
                Ok(_) => Some(false),
                Err(_) => (it.method == CoverageMethod::Lines).then_some(true),
            });
            let number = matches!(kind, LineKind::Added | LineKind::Context).then_some(number);
            ShownLine { kind, number, text: text::line(&bytes.to_str_lossy(), LONGEST_LINE), ran }
        })
    }

    /// A phrase that says how much of the file's changed code ran. `None` if no code changed.
    pub fn describe_coverage(&self) -> Option<String> {
        let FileCoverage { method, lines, never_ran, .. } =
            self.coverage.filter(|it| !it.lines.is_empty())?;
        Some(match (never_ran.len(), method) {
            (0, CoverageMethod::Lines) => "every changed line ran".into(),
            (0, CoverageMethod::Spoiled) => "the file ran, but its lines were not measured".into(),
            (0, CoverageMethod::Opened) => {
                "the file was read, but its lines were not measured".into()
            }
            (unrun, _) => {
                format!("{unrun} of {} never ran", text::counted(lines.len(), "changed line"))
            }
        })
    }
}
