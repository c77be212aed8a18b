//! Formats the defects that a verifier's probes show, which lead a rejection.

use console::style;
use proofmark_gate::review::{Defect, ProbeRun};

use super::summary::{more, row};
use super::text;

/// The most defects that are shown with their script. The others are listed as findings.
pub const SHOWN: usize = 3;
const SCRIPT_LINES: usize = 40;
const OUTPUT_LINES: usize = 10;
const COLUMNS: usize = 200;

pub fn lines(defect @ Defect { finding, probe }: &Defect) -> Vec<String> {
    let id = style(format!("[{}]", finding.id)).dim();
    let title = format!("{} {} {id}", style("Defect:").red().bold(), text::line(&finding.subject));
    let script: Vec<_> = probe.script.trim().lines().collect();
    let labels = ["script"].into_iter().chain(std::iter::repeat(""));
    let shown = labels.zip(script.iter().take(SCRIPT_LINES)).map(|(label, it)| verbatim(label, it));
    let mut lines: Vec<_> = [String::new(), title].into_iter().chain(shown).collect();
    lines.extend(more(script.len(), SCRIPT_LINES));
    lines.extend(probe_run("old code", &probe.base));
    lines.extend(probe_run("new code", &probe.candidate));
    if (probe.base.exit, &probe.base.output) == (probe.candidate.exit, &probe.candidate.output) {
        lines.push(row("same on both", "the change misses this case, or the script is broken"));
    }
    lines.push(row("run again", &defect.command()));
    lines
}

/// How a probe ended on one tree, and the end of its output.
pub fn probe_run(label: &str, ProbeRun { exit, output, .. }: &ProbeRun) -> Vec<String> {
    let result = match exit.success() {
        true => style("passes".to_owned()).green(),
        false => style(format!("fails ({exit})")).red(),
    };
    let output: Vec<_> = output.trim_end().lines().collect();
    let (cut, last) = output.split_at(output.len().saturating_sub(OUTPUT_LINES));
    let cut = (!cut.is_empty()).then(|| row("", &format!("> … {} lines before", cut.len())));
    let last = last.iter().map(|line| verbatim("", &format!("> {line}")));
    [row(label, &result.to_string())].into_iter().chain(cut).chain(last).collect()
}

/// A row that keeps the line's indentation, which matters in a script.
fn verbatim(label: &str, line: &str) -> String {
    row(label, &console::truncate_str(&text::inert(line), COLUMNS, "…")).trim_end().into()
}
