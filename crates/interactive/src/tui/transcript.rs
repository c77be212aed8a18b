//! What calls, results and diffs look like in the scrollback.

use std::time::Duration;

use console::Style;
use proofmark_app::display::text;
use proofmark_repo::{FileDiff, LineKind};
use similar::TextDiff;

use super::line::{Line, dim, plain};

/// Of a long output, the first and last lines are shown.
const HEAD: usize = 2;
const TAIL: usize = 3;
const DIFF_LINES: usize = 80;
const DIFF_PATIENCE: Duration = Duration::from_secs(1);
const INDENT: &str = "  ";

pub fn said_by_user(words: &str) -> Vec<Line> {
    let mut lines = vec![Line::default()];
    lines.extend(Line::marked(Line::of(plain().cyan().bold(), "> "), &plain().bold(), words));
    lines
}

pub fn notice(style: Style, words: &str) -> Vec<Line> {
    let lines = Line::marked(Line::default(), &style, words.trim_end());
    // Notices contain paths and commands to copy, so we add no line breaks to them.
    lines.into_iter().map(Line::verbatim).collect()
}

pub fn call(verb: &str, summary: &str) -> Line {
    Line::of(plain().blue().bold(), &format!("• {verb} ")).hanging().and(plain(), summary)
}

/// Shortens a tool's output to its first and last lines. The flag says whether any were left out.
pub fn folded(output: &str, ok: bool) -> (Vec<Line>, bool) {
    let output = text::inert(output.strip_suffix("[exit 0]").unwrap_or(output));
    let all: Vec<_> = output.trim_end().lines().collect();
    let style = if ok { dim() } else { plain().red() };
    let line = |text: &&str| Line::of(dim(), "  │ ").hanging().and(style.clone(), text);
    if all.len() <= HEAD + TAIL + 1 {
        return (all.iter().map(line).collect(), false);
    }
    let fold = Line::of(dim(), &format!("  │ … {} more lines (Ctrl-O)", all.len() - HEAD - TAIL));
    let (head, tail) = (all[..HEAD].iter().map(line), all[all.len() - TAIL..].iter().map(line));
    (head.chain([fold]).chain(tail).collect(), true)
}

pub fn edit(old: &str, new: &str) -> Vec<Line> {
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new);
    let hunks = diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
    hunks.lines().map(of_hunk).collect()
}

pub fn beginning(diff: &[Line]) -> Vec<Line> {
    if diff.len() <= DIFF_LINES + TAIL {
        return diff.to_vec();
    }
    let fold =
        Line::of(plain().yellow(), &format!("  … {} more lines (Ctrl-O)", diff.len() - DIFF_LINES));
    [&diff[..DIFF_LINES], &[fold]].concat()
}

/// Formats a git patch, with a heading for each file.
pub fn patch(patch: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    for file in FileDiff::parse(patch.as_bytes()) {
        lines.extend([Line::default(), Line::of(plain().bold(), &text::line(&file.path))]);
        lines.extend(file.lines.iter().map(|line| {
            let words = String::from_utf8_lossy(line.bytes);
            match line.kind {
                LineKind::FileHeader => Line::of(dim(), INDENT).and(dim(), &words),
                _ => of_hunk(&words),
            }
        }));
    }
    lines
}

/// Colours one line of a diff. Escape sequences are made visible, since the user may be approving
/// them.
fn of_hunk(line: &str) -> Line {
    let style = match line.chars().next() {
        Some('+') => plain().green(),
        Some('-') => plain().red(),
        Some('@') => dim(),
        _ => plain(),
    };
    Line::of(plain(), INDENT).and(style, &text::spelled_out(line)).verbatim()
}
