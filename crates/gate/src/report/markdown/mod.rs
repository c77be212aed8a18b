//! Renders the report as a pull request comment.

mod syntax;

use super::diff::{self, ShownFile};
use super::table::{ProofLine, TestTable, TestTableRow, describe_state, describe_trial};
use super::{text, wording};
use crate::review::Defect;
use crate::verdict::TestState;
use crate::{Evidence, Finding, Judgement, RequirementResult};
use syntax::{cell, code, fenced, folded, sentence};

// The size limit of each section, in bytes. Their sum is under GitHub's limit of 65,536 characters
// for a comment.
/// Defects come first in this room, and take at most `DEFECTS_ROOM` of it.
const BLOCKERS_ROOM: usize = 16_000;
const DEFECTS_ROOM: usize = 13_000;
const LEDGER_ROOM: usize = 5_000;
const WARNINGS_ROOM: usize = 7_000;
const WAIVED_ROOM: usize = 2_000;
const PROOF_ROOM: usize = 3_000;
const NOTES_ROOM: usize = 3_000;
const TESTS_ROOM: usize = 6_000;
const DIFF_ROOM: usize = 15_000;
const RUN_ROOM: usize = 3_000;

pub fn markdown(judgement: &Judgement) -> String {
    let Judgement { verdict, evidence, .. } = judgement;
    let (table, diffs) = (TestTable::new(judgement), diff::files(judgement));
    let [blockers, warnings, waived, judged] = wording::findings(judgement);
    let proof_lines = table.proof_lines(&verdict.proof);
    let notes = verdict.notes.iter().map(|note| format!("- {}\n", sentence(note)));
    let mark = if verdict.is_accepted() { "✅" } else { "❌" };
    let defects = section("Defects", within(DEFECTS_ROOM, judgement.defects().iter().map(defect)));
    let blockers = findings(blockers, BLOCKERS_ROOM.saturating_sub(defects.len()));
    let parts = [
        format!("## {mark} {}: {}\n\n", wording::headline(verdict), sentence(&verdict.reason)),
        format!(
            "{} · {} · tree {}\n\n",
            verdict.tests,
            diff::summary(&diffs),
            verdict.tree.short()
        ),
        defects,
        blockers,
        findings(warnings, WARNINGS_ROOM),
        section("Requirements", within(LEDGER_ROOM, verdict.ledger.iter().map(requirement))),
        section("Red to green", within(PROOF_ROOM, proof_lines.iter().map(proof_line))),
        findings(waived, WAIVED_ROOM),
        findings(judged, WAIVED_ROOM),
        section("What was not seen", within(NOTES_ROOM, notes)),
        change(&diffs),
        tests(&table),
        run_details(evidence),
    ];
    parts.concat().trim_end().to_owned() + "\n"
}

/// Joins the items that fit whole in `room` bytes, and adds a count of those left out.
fn within(room: usize, items: impl Iterator<Item = String>) -> String {
    let (mut kept, mut left_out) = (String::new(), 0);
    for item in items {
        match kept.len() + item.len() <= room {
            true => kept += &item,
            false => left_out += 1,
        }
    }
    match left_out {
        0 => kept,
        _ => format!("{kept}\n… and {left_out} more in the receipt.\n"),
    }
}

fn section(heading: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("### {heading}\n\n{}\n\n", body.trim_end()) }
}

fn defect(defect @ Defect { finding, probe }: &Defect) -> String {
    const LONGEST_SCRIPT: usize = 2_400;
    const LONGEST_OUTPUT: usize = 700;
    let script = fenced("sh", &text::output(&text::clipped(&probe.script, LONGEST_SCRIPT)));
    let runs = wording::probe_runs(probe).map(|(tree, run)| {
        let output = text::output(&text::last(run.output.trim_end(), LONGEST_OUTPUT));
        let output = if output.is_empty() { output } else { fenced("text", &output) };
        format!("{tree}: {}\n\n{output}", run.exit)
    });
    let (subject, command) = (sentence(&finding.subject), code(&defect.command()));
    format!("**Defect:** {subject}\n\n{script}{}Run it again: {command}\n\n", runs.concat())
}

fn requirement(RequirementResult { requirement, standing, basis }: &RequirementResult) -> String {
    let (statement, quote) = (sentence(&requirement.statement), code(&requirement.quote));
    format!("- **{standing}** {statement}<br>The task says {quote}. {}\n", sentence(basis))
}

fn proof_line(ProofLine { subject, before, reason }: &ProofLine) -> String {
    let reason = if reason.is_empty() { String::new() } else { format!(": {}", code(reason)) };
    format!("- {}<br>{before}{reason}\n", code(subject))
}

fn findings((heading, findings): (&str, Vec<&Finding>), room: usize) -> String {
    /// Only this many findings show their output, so that more findings fit.
    const WITH_OUTPUT: usize = 3;
    let finding = |(index, finding): (usize, &&Finding)| {
        let Finding { kind, subject, detail, id, output, .. } = finding;
        let (subject, detail, id) = (code(subject), sentence(detail), code(&id.to_string()));
        let bare = format!("**{kind}** {subject}<br>{detail} <sub>{id}</sub>\n\n");
        let shown = folded("Output", &fenced("text", &text::output(output)));
        let has_room = index < WITH_OUTPUT && shown.len() < room / WITH_OUTPUT;
        if has_room && !output.is_empty() { bare + &shown } else { bare }
    };
    section(heading, within(room, findings.iter().enumerate().map(finding)))
}

fn tests(table: &TestTable) -> String {
    if table.tests.is_empty() {
        return String::new();
    }
    let headings =
        table.trials.iter().map(|&it| format!(" {it}<br><sub>{}</sub> |", describe_trial(it)));
    let rule = ":-:|".repeat(table.trials.len());
    let head = format!("| Test |{}\n|---|{rule}\n", headings.collect::<String>());
    let body = head + &within(TESTS_ROOM, table.tests.iter().map(row));
    folded(&format!("Tests by trial: {}", table.tests.len()), &body)
}

fn row(test: &TestTableRow) -> String {
    let result = |&state: &Option<TestState>| {
        let mark = match state {
            Some(TestState::Passed) => "🟢 ",
            Some(TestState::Failed | TestState::Unloaded) => "🔴 ",
            Some(TestState::Flaky | TestState::Skipped) => "🟡 ",
            Some(TestState::Missing) | None => "",
        };
        format!(" {mark}{} |", describe_state(state))
    };
    format!("| {} |{}\n", cell(test.id), test.states.iter().map(result).collect::<String>())
}

fn change(diffs: &[ShownFile]) -> String {
    const MOST_LINES_A_FILE: usize = 120;
    let file = |diff: &ShownFile| {
        let lines = diff.lines().take(MOST_LINES_A_FILE).map(|line| line.text + "\n");
        let mut lines: String = lines.collect();
        if let unshown @ 1.. = diff.lines().len().saturating_sub(MOST_LINES_A_FILE) {
            lines += &format!("… {}", text::counted(unshown, "more line"));
        }
        let (path, edit) = (code(&diff.file.path), wording::name(&diff.file.edit));
        let ran = diff.describe_coverage().map(|words| format!(": {words}")).unwrap_or_default();
        format!("File {path}, {edit}{ran}\n\n{}", fenced("diff", &lines))
    };
    if diffs.is_empty() {
        return String::new();
    }
    let summary = format!("The change: {}", diff::summary(diffs));
    folded(&summary, &within(DIFF_ROOM, diffs.iter().map(file)))
}

fn run_details(evidence: &Evidence) -> String {
    let facts = wording::run_details(evidence).into_iter();
    let lines = facts.map(|(label, value)| format!("- {label}: {}\n", code(&value)));
    folded("How it was run", &within(RUN_ROOM, lines))
}
