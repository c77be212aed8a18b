//! Formats a run's status: one line for `runs`, or the whole page for `show`.

use std::path::Path;

use console::{StyledObject, style};
use proofmark_app::display::summary::{self, how_to_resume, row};
use proofmark_app::display::text;
use proofmark_model::Usage;
use proofmark_solve::{Delivery, RoleCost, RunPhase, RunStatus};

const FINDINGS: usize = 20;

pub fn table(runs: &[RunStatus], with_repositories: bool) -> String {
    let line = |status: &RunStatus| {
        let kind = match status {
            RunStatus { review_only: true, .. } => "review",
            RunStatus { team: true, .. } => "team",
            _ => "solo",
        };
        let location = with_repositories.then(|| format!("{}  ", text::line(&status.repository)));
        let task = if status.task.is_empty() { "(no task)" } else { &status.task };
        let (run, task) = (&status.run, text::clipped(task, 60));
        format!(
            "{run}  {:<8}  {kind}  {}{task}",
            phase(&status.phase),
            location.unwrap_or_default()
        )
    };
    match runs {
        [] if with_repositories => "There are no runs. Start one with `proofmark solve`.".into(),
        [] => {
            "This repository has no runs. `proofmark runs --all` lists those of any other.".into()
        }
        _ => runs.iter().map(line).collect::<Vec<_>>().join("\n"),
    }
}

pub fn page(status: &RunStatus) -> String {
    let mut lines = heading(status);
    lines.extend(summary::ledger(&status.ledger));
    lines.extend(findings(status, FINDINGS));
    lines.extend(todos(status));
    lines.extend(costs(status));
    if let RunPhase::Accepted { delivery: Some(delivery), .. } = &status.phase {
        lines.push(row("patch", &text::line(&describe_delivery(delivery))));
    }
    lines.push(row("receipt", &text::path(Path::new(&status.receipt))));
    lines.extend(next(status).map(|step| format!("{} {step}", style("Next:").bold())));
    lines.join("\n")
}

pub fn heading(status: &RunStatus) -> Vec<String> {
    let detail = match &status.phase {
        RunPhase::Running => format!("round {}", status.round + 1),
        RunPhase::Stopped { reason }
        | RunPhase::Accepted { reason, .. }
        | RunPhase::Rejected { reason } => text::clipped(reason, 300),
    };
    let title = format!("Run {}, {}: {detail}", status.run, phase(&status.phase));
    vec![title, row("task", &text::clipped(&status.task, 200))]
}

/// Formats the latest round's findings, with those that the user has added or waived since.
pub fn findings(status: &RunStatus, most: usize) -> Vec<String> {
    let mut findings = status.findings.clone();
    for finding in findings.iter_mut().filter(|it| status.waived.contains(&it.id)) {
        (finding.blocking, finding.waived) = (false, true);
    }
    let added = status.unread.iter().map(|raised| {
        let label = if status.waived.contains(&raised.id()) { "waived" } else { "added" };
        row(label, &format!("review: {} [{}]", text::line(&raised.text), raised.id()))
    });
    summary::findings(&findings, most).into_iter().chain(added).collect()
}

/// Formats the todos, the open ones first.
pub fn todos(status: &RunStatus) -> Vec<String> {
    let mut todos: Vec<_> = status.todos.iter().collect();
    todos.sort_by_key(|todo| todo.closed.is_some());
    let shown = todos.iter().take(FINDINGS).map(|todo| {
        let (subject, owners) =
            (text::clipped(&todo.subject, 100), text::line(&todo.owners.join(", ")));
        let label = if todo.closed.is_some() { "done" } else { "todo" };
        row(label, &format!("{}: {subject} ({owners}; {})", todo.kind, todo.history()))
    });
    shown.chain(summary::more(todos.len(), FINDINGS)).collect()
}

pub fn costs(status: &RunStatus) -> Vec<String> {
    let line = |&RoleCost { ref role, ref backend, input_tokens, output_tokens, dollars: cost }| {
        let spent = text::spent(&Usage { input_tokens, output_tokens, cost, ..Usage::default() });
        row("spent", &text::line(&format!("{spent}: {role}, {backend}")))
    };
    status.costs.iter().map(line).collect()
}

fn phase(phase: &RunPhase) -> StyledObject<&'static str> {
    match phase {
        RunPhase::Running => style("running").cyan(),
        RunPhase::Stopped { .. } => style("stopped").yellow(),
        RunPhase::Accepted { .. } => style("accepted").green(),
        RunPhase::Rejected { .. } => style("rejected").red(),
    }
}

fn describe_delivery(delivery: &Delivery) -> String {
    match delivery {
        Delivery::Applied => "applied to the working tree".into(),
        Delivery::Committed { branch, commit } => format!("committed on {branch} as {commit:.10}"),
        Delivery::Kept { reason } => format!("not applied: {reason}"),
        _ => "kept in the receipt".into(),
    }
}

fn next(status: &RunStatus) -> Option<String> {
    let run = &status.run;
    match &status.phase {
        RunPhase::Running => Some(format!("To follow it: proofmark watch {run}")),
        RunPhase::Stopped { .. } => Some(how_to_resume(run)),
        RunPhase::Rejected { .. } if status.has_unread_input() => Some(how_to_resume(run)),
        RunPhase::Accepted { delivery: Some(Delivery::Stored | Delivery::Kept { .. }), .. } => {
            Some(format!("To take it: proofmark apply {run}"))
        }
        RunPhase::Accepted { .. } | RunPhase::Rejected { .. } => None,
    }
}
