//! What calls, results and diffs look like in the scrollback.

use std::time::Duration;

use console::Style;
use proofmark_agent::visible_lines;
use proofmark_app::display::text;
use proofmark_repo::{FileDiff, LineKind};
use similar::TextDiff;

use super::line::{StyledLine, dim, plain};

/// Of a long output, the first and last lines are shown.
const HEAD: usize = 2;
const TAIL: usize = 3;
/// The user asked to see their own command's output, so more of it is shown.
const OWN_HEAD: usize = 30;
const DIFF_LINES: usize = 80;
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
const INDENT: &str = "  ";

pub fn user_message(text: &str) -> Vec<StyledLine> {
    let mut lines = vec![StyledLine::default()];
    lines.extend(StyledLine::marked(
        StyledLine::new(plain().cyan().bold(), "> "),
        &plain().bold(),
        text,
    ));
    lines
}

pub fn notice(style: Style, text: &str) -> Vec<StyledLine> {
    let lines = StyledLine::marked(StyledLine::default(), &style, text.trim_end());
    // Notices contain paths and commands to copy, so we add no line breaks to them.
    lines.into_iter().map(StyledLine::verbatim).collect()
}

pub fn call(verb: &str, summary: &str) -> StyledLine {
    StyledLine::new(plain().blue().bold(), &format!("• {verb} ")).hanging().and(plain(), summary)
}

pub fn reasoning(text: &str) -> Vec<StyledLine> {
    let line = |text: &str| StyledLine::new(dim(), "  ┊ ").hanging().and(dim().italic(), text);
    text.lines().filter(|it| !it.trim().is_empty()).map(line).collect()
}

/// The last lines of a running command's output, of `lines` in all.
pub fn running(tail: &str, lines: usize) -> Vec<StyledLine> {
    let earlier = lines.saturating_sub(tail.lines().count());
    let fold = (earlier > 0).then(|| format!("… {earlier} earlier lines"));
    fold.as_deref().into_iter().chain(tail.lines()).map(|text| output_line(dim(), text)).collect()
}

/// Shortens a tool's output to its first and last lines. The flag says whether any were left out.
pub fn folded(output: &str, ok: bool, is_users: bool) -> (Vec<StyledLine>, bool) {
    let all = visible_lines(output.strip_suffix("[exit 0]").unwrap_or(output).trim_end());
    let (style, head) = match (ok, is_users) {
        (_, true) => (plain(), OWN_HEAD),
        (true, _) => (dim(), HEAD),
        (false, _) => (plain().red(), HEAD),
    };
    let line = |text: &&str| output_line(style.clone(), text);
    if all.len() <= head + TAIL + 1 {
        return (all.iter().map(line).collect(), false);
    }
    let fold = output_line(dim(), &format!("… {} more lines (Ctrl-O)", all.len() - head - TAIL));
    let (head, tail) = (all[..head].iter().map(line), all[all.len() - TAIL..].iter().map(line));
    (head.chain([fold]).chain(tail).collect(), true)
}

fn output_line(style: Style, text: &str) -> StyledLine {
    StyledLine::new(dim(), "  │ ").hanging().and(style, text)
}

pub fn edit(old: &str, new: &str) -> Vec<StyledLine> {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let hunks = diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
    hunks.lines().map(diff_line).collect()
}

pub fn beginning(diff: &[StyledLine]) -> Vec<StyledLine> {
    if diff.len() <= DIFF_LINES + TAIL {
        return diff.to_vec();
    }
    let fold = StyledLine::new(
        plain().yellow(),
        &format!("  … {} more lines (Ctrl-O)", diff.len() - DIFF_LINES),
    );
    [&diff[..DIFF_LINES], &[fold]].concat()
}

/// Formats a git patch, with a heading for each file.
pub fn patch(patch: &str) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    for file in FileDiff::parse(patch.as_bytes()) {
        lines.extend([
            StyledLine::default(),
            StyledLine::new(plain().bold(), &text::line(&file.path)),
        ]);
        lines.extend(file.lines.iter().map(|line| {
            let text = String::from_utf8_lossy(line.bytes);
            match line.kind {
                LineKind::FileHeader => StyledLine::new(dim(), INDENT).and(dim(), &text),
                _ => diff_line(&text),
            }
        }));
    }
    lines
}

/// Colours one line of a diff. Escape sequences are made visible, since the user may be approving
/// them.
fn diff_line(line: &str) -> StyledLine {
    let style = match line.chars().next() {
        Some('+') => plain().green(),
        Some('-') => plain().red(),
        Some('@') => dim(),
        _ => plain(),
    };
    StyledLine::new(plain(), INDENT).and(style, &text::escaped(line)).verbatim()
}
