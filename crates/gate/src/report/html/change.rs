//! The diff.

use maud::{Markup, html};

use super::{left_out, name};
use crate::receipt::PATCH;
use crate::report::diff::{self, FileDiff, LineKind};
use crate::report::facts;

const MOST_FILES: usize = 300;
const MOST_LINES: usize = 5_000;
const MOST_LINES_A_FILE: usize = 600;
/// A file with more starts folded.
const MOST_OPEN_LINES: usize = 150;

pub fn section(diffs: &[FileDiff]) -> Markup {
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

fn file(diff: &FileDiff, shown: usize) -> Markup {
    let unshown = diff.lines().len() - shown;
    html! {
        details.file open[unshown == 0 && shown <= MOST_OPEN_LINES] {
            summary {
                code { (name(&diff.file.path)) } " "
                span.quiet {
                    (facts::name(&diff.file.side)) " · " (facts::name(&diff.file.edit))
                    " · +" (diff.added) " −" (diff.removed)
                }
            }
            pre {
                @for (kind, line) in diff.lines().take(shown) {
                    @match kind {
                        LineKind::Added => ins { (line) },
                        LineKind::Removed => del { (line) },
                        LineKind::Context => span { (line) },
                        LineKind::Remark => span.remark { (line) },
                    }
                }
            }
            (left_out(unshown, "line", PATCH))
        }
    }
}
