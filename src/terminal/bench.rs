//! Prints the progress and results of `bench` and `pilot`.

use std::path::Path;
use std::time::Duration;

use console::style;
use proofmark_app::Result;
use proofmark_app::display::summary::row;
use proofmark_app::display::text;
use proofmark_bench::pilot::{self, ArmTotals, CellRow, PilotArm, PilotCase};
use proofmark_bench::{
    BenchComparison, BenchEvent, BenchPlan, BenchReport, BundleValidation, InstanceOutcome,
};

use super::Terminal;
use crate::terminal::json::JsonLine;

/// The most items that are shown of a list, which may have one for each instance.
const MAX_SHOWN: usize = 10;

impl Terminal {
    pub fn bench_event(&self, event: &BenchEvent) {
        match event {
            BenchEvent::Warning { message } => return self.warn(message),
            BenchEvent::BenchStarted { run, selected, done } => {
                self.note("run", &format!("{run}, with {} of {selected} to do", selected - done));
                self.progress.status(&format!("{done} of {selected} done"));
            }
            BenchEvent::InstanceEnded { instance, outcome, detail, usage, done, selected } => {
                let (spent, colon) =
                    (text::spent(usage), if detail.is_empty() { "" } else { ": " });
                let text = format!("{instance} {outcome} ({spent}){colon}{detail}");
                self.note(&format!("{done}/{selected}"), &text);
                self.progress.status(&format!("{done} of {selected} done"));
            }
            BenchEvent::GradingStarted { patches, rejected, log } => {
                let which = if *rejected { "rejected, apart from the score" } else { "submitted" };
                self.note("grading", &format!("{patches} {which}"));
                self.progress.status(&format!("the grader writes to {log}"));
            }
            BenchEvent::CellStarted { cell, cells } => {
                self.note("cell", &format!("{cell} of {cells}"));
                self.progress.status("working");
            }
            _ => {}
        }
        self.stream(event);
    }

    pub fn bench_plan(&self, plan: BenchPlan) -> Result<()> {
        let BenchPlan { dataset, instances, arm, solver, .. } = &plan;
        let (count, origin) = (instances.len(), text::line(&dataset.origin));
        let mut lines = vec![format!("Would run {count} of the {} in {origin}", dataset.size)];
        lines.extend(first_rows("instance", instances.clone()));
        lines.push(row("solver", &solver.source.to_string()));
        lines.push(row("command", &text::line(&format!("proofmark {}", arm.arguments.join(" ")))));
        lines.extend(first_rows(
            "variable",
            arm.environment.iter().map(|(name, it)| format!("{name}={it}")).collect(),
        ));
        lines.push(row("config", &text::line(&arm.config)));
        self.conclude(JsonLine::BenchPlan(plan.into()), lines)
    }

    pub fn bench_report(&self, report: BenchReport, next: Option<&str>) -> Result<()> {
        let headline = match report.complete {
            true => format!("{} {}", style("Resolved:").bold(), report.resolved),
            false => format!("{} not all is run and graded", style("No score yet:").bold()),
        };
        let mut lines = vec![headline];
        lines.extend(facts(&report));
        let failed =
            report.instances.iter().filter(|it| it.outcome == InstanceOutcome::InfrastructureError);
        lines.extend(first_rows(
            "failed",
            failed.map(|it| format!("{}: {}", it.id, it.detail)).collect(),
        ));
        let retried = report.instances.iter().filter(|it| !it.earlier_attempts.is_empty());
        let retried = retried.map(|it| format!("{}: {}", it.id, it.earlier_attempts.join("; ")));
        lines.extend(first_rows("before", retried.collect()));
        lines.extend(next.map(|next| row("next", next)));
        self.conclude(JsonLine::BenchReport(report.into()), lines)
    }

    pub fn comparison(
        &self,
        comparison: BenchComparison,
        [first, second]: [&Path; 2],
    ) -> Result<()> {
        let BenchComparison { only_first, only_second, p_value, .. } = &comparison;
        let counts =
            format!("{} by the first, {} by the second", only_first.len(), only_second.len());
        let lines = vec![
            significance(*p_value),
            row("first", &format!("{}: {}", text::path(first), comparison.first)),
            row("second", &format!("{}: {}", text::path(second), comparison.second)),
            row("alone", &counts),
        ];
        self.conclude(JsonLine::BenchComparison(comparison), lines)
    }

    pub fn validation(&self, validation: BundleValidation, bundle: &Path) -> Result<()> {
        let headline = match (validation.publishable, validation.damage.is_empty()) {
            (true, _) => style("Publishable").green(),
            (false, true) => style("Whole, but not publishable").yellow(),
            (false, false) => style("Damaged").red(),
        };
        let mut lines = vec![format!("{}: {}", headline.bold(), text::path(bundle))];
        if let Some(report) = &validation.report {
            lines.push(row("resolved", &report.resolved.to_string()));
            lines.extend(facts(report));
        }
        if let Some(score) = &validation.evalscope {
            lines.push(row("resolved", &score.resolved.to_string()));
            lines.push(row("model", &text::line(&score.model)));
            lines.push(row("harness", &format!("EvalScope {}", text::line(&score.version))));
        }
        lines.extend(first_rows(
            "because",
            [&validation.damage[..], &validation.objections].concat(),
        ));
        lines.push(row("manifest", validation.manifest_sha256.as_str()));
        self.conclude(JsonLine::BenchValidation(validation), lines)
    }

    pub fn pilot_ran(&self, folder: &Path, unreviewed: usize) -> Result<()> {
        let next = if unreviewed > 0 { "review" } else { "report" };
        let lines = vec![
            format!("Every cell has run. Patches to review: {unreviewed}."),
            row("next", &format!("proofmark pilot {next} {}", text::path(folder))),
        ];
        self.conclude(JsonLine::PilotReview { unreviewed, case: None }, lines)
    }

    pub fn pilot_case(
        &self,
        folder: &Path,
        unreviewed: usize,
        case: Option<PilotCase>,
    ) -> Result<()> {
        let Some(PilotCase { label, task, issue, criteria, patch, .. }) = &case else {
            return self.pilot_ran(folder, unreviewed);
        };
        let mut lines =
            vec![style(format!("Patch {label}, for {}", text::line(task))).bold().to_string()];
        lines.push(format!("\n{}\n", text::inert(issue)));
        lines.extend(criteria.iter().map(|criterion| format!("- {}", text::inert(criterion))));
        lines.push(format!("\n{}", text::inert(patch)));
        let command = format!("proofmark pilot review {} {label}", text::path(folder));
        lines.push(row("to review", &unreviewed.to_string()));
        lines.push(row("next", &format!("{command} --accept|--reject --reviewer NAME")));
        self.conclude(JsonLine::PilotReview { unreviewed, case }, lines)
    }

    pub fn pilot_report(&self, report: pilot::PilotReport) -> Result<()> {
        let mut lines = vec![significance(report.p_value)];
        lines.push(row("both with", &text::line(&report.flags.join(" "))));
        lines.extend(tally("baseline", &report.baseline));
        lines.extend(tally("orchestrated", &report.orchestrated));
        let width = report.cells.iter().map(|it| it.task.len()).max().unwrap_or(0).max(12);
        lines.push(format!(
            "\n  {}",
            style(format!("{:width$} {:34} orchestrated", "", "baseline")).dim()
        ));
        for pair in report.cells.chunk_by(|_, next| next.arm == PilotArm::Orchestrated) {
            let cells: String =
                pair.iter().map(|cell| format!(" {:34}", cell_outcome(cell))).collect();
            lines.push(format!("  {:width$}{}", text::line(&pair[0].task), cells.trim_end()));
        }
        let unproving =
            report.unproving.iter().map(|it| format!("{it}: its validation passes with no patch"));
        lines.extend(first_rows("note", unproving.collect()));
        let retried = report.cells.iter().filter(|it| !it.earlier_attempts.is_empty());
        let retried = retried
            .map(|it| format!("{}, {:?}: {}", it.task, it.arm, it.earlier_attempts.join("; ")));
        lines.extend(first_rows("before", retried.collect()));
        self.conclude(JsonLine::PilotReport(report.into()), lines)
    }

    fn conclude(&self, record: JsonLine, lines: Vec<String>) -> Result<()> {
        self.progress.finish();
        self.result(&record, &lines.join("\n"))
    }
}

fn facts(report: &BenchReport) -> Vec<String> {
    report.facts().iter().map(|(label, text)| row(label, &text::line(text))).collect()
}

fn significance(p_value: f64) -> String {
    let text = if p_value < 0.05 { "The arms differ:" } else { "No difference is shown:" };
    let p = if p_value < 0.001 { "p < 0.001".into() } else { format!("p = {p_value:.3}") };
    format!("{} {p}, by McNemar's exact test", style(text).bold())
}

fn first_rows(label: &str, items: Vec<String>) -> Vec<String> {
    let more = (items.len() > MAX_SHOWN).then(|| format!("and {} more", items.len() - MAX_SHOWN));
    items
        .into_iter()
        .take(MAX_SHOWN)
        .chain(more)
        .map(|it| row(label, &text::clipped(&it, 400)))
        .collect()
}

fn tally(arm: &str, tally: &ArmTotals) -> [String; 2] {
    let ArmTotals { successes, false_dones, usage, duration_ms, review_minutes, .. } = tally;
    let (spent, time) = (text::spent(usage), text::clock(Duration::from_millis(*duration_ms)));
    let costs = format!(
        "{false_dones} wrongly called done; {spent}; {time} of work, {review_minutes} min of review"
    );
    [row(arm, &successes.to_string()), row("", &costs)]
}

fn cell_outcome(cell: &CellRow) -> String {
    let cell_outcome = match (cell.validated, cell.review.as_ref().map(|review| review.accepted)) {
        (Some(true), Some(true)) => "success".into(),
        (Some(true), _) => "rejected in review".into(),
        (Some(false), Some(true)) => "failed validation".into(),
        (Some(false), _) => "failed both".into(),
        (None, _) => cell.outcome.to_string(),
    };
    cell.limit.map_or(cell_outcome.clone(), |limit| format!("{cell_outcome} ({limit} limit)"))
}
