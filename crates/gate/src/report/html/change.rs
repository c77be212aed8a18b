//! The HTML section that shows the diff.

use maud::{Markup, html};

use proofmark_repo::LineKind;

use super::{left_out, name};
use crate::receipt::PATCH;
use crate::report::diff::{self, ShownFile, ShownLine};
use crate::report::wording;

const MOST_FILES: usize = 300;
const MOST_LINES: usize = 5_000;
const MOST_LINES_A_FILE: usize = 600;
/// A file whose diff has more lines than this is collapsed at first.
const MOST_OPEN_LINES: usize = 150;

pub fn section(diffs: &[ShownFile]) -> Markup {
    let mut room = MOST_LINES;
    let files = diffs.iter().take(MOST_FILES).map(|diff| {
        let shown = diff.lines().len().min(MOST_LINES_A_FILE).min(room);
        room -= shown;
        file(diff, shown)
    });
    html! {
        section #change {
            h2 { "The change " span.quiet { (diff::summary(diffs)) } }
            @for file in files { (file) }
            (left_out(diffs.len().saturating_sub(MOST_FILES), "file", PATCH))
        }
    }
}

fn file(diff: &ShownFile, shown: usize) -> Markup {
    let unshown = diff.lines().len() - shown;
    let has_unrun = diff.coverage.is_some_and(|it| !it.never_ran.is_empty());
    html! {
        details.file open[has_unrun || unshown == 0 && shown <= MOST_OPEN_LINES] {
            summary {
                code { (name(&diff.file.path)) } " "
                span.quiet {
                    (wording::name(&diff.file.side)) " · " (wording::name(&diff.file.edit))
                    " · +" (diff.added) " −" (diff.removed)
                }
                @if let Some(words) = diff.describe_coverage() {
                    " " span.badge.doubtful[has_unrun].good[!has_unrun] { (words) }
                }
            }
            pre {
                @for ShownLine { kind, number, text, ran } in diff.lines().take(shown) {
                    @match (kind, ran) {
                        (LineKind::Added, Some(true)) => ins.ran data-line=[number] { small { "ran" } (text) },
                        (LineKind::Added, Some(false)) => ins.unrun data-line=[number] { small { "never ran" } (text) },
                        (LineKind::Added, None) => ins data-line=[number] { (text) },
                        (LineKind::Removed, _) => del { (text) },
                        (LineKind::Context, _) => span data-line=[number] { (text) },
                        (LineKind::Hunk | LineKind::FileHeader, _) => span.remark { (text) },
                    }
                }
            }
            (left_out(unshown, "line", PATCH))
        }
    }
}
