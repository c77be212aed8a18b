//! Formats the sections of a role's brief that come from the run, such as the task and the diff.
//!
//! The sections are concatenated, not substituted into a template, so that text in one section can
//! never be mistaken for another's placeholder.

use std::fmt::Display;

use proofmark_gate::review::{Contract, Review};
use proofmark_gate::{Finding, Judgement, Plan};

use crate::run_context::RunContext;

/// A diff of this size or more is not quoted in the brief, and is only given as a file.
const DIFF_BYTES: usize = 60_000;
const LISTED: usize = 60;

pub const PATCH_FILE: &str = "change.patch";

pub fn section(title: &str, body: &str) -> String {
    match body.trim_end() {
        "" => String::new(),
        body => format!("\n# {title}\n\n{body}\n"),
    }
}

pub fn bullets(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| format!("- {item}\n")).collect();
    match items.split_at_checked(LISTED) {
        Some((shown, rest @ [_, ..])) => format!("{}- and {} more\n", shown.concat(), rest.len()),
        _ => items.concat(),
    }
}

pub fn indented(text: &str) -> String {
    format!("\n    {}\n", text.trim_end().replace('\n', "\n    "))
}

pub fn task(context: &RunContext) -> String {
    let location = match context.solver.repository.subfolder().display().to_string().as_str() {
        "" => String::new(),
        folder => format!("(Given in the folder `{folder}`.)\n\n"),
    };
    section("Task", &(location + &context.request.task))
}

pub fn commands(plan: &Plan) -> String {
    let builds = plan.build.iter().map(|command| format!("`{command}`"));
    bullets(builds.chain(plan.checks.iter().map(|check| match check.folder.as_str() {
        "" => format!("`{}`", check.command),
        folder => format!("`{}`, in `{folder}`", check.command),
    })))
}

pub fn contract(review: &Review) -> String {
    let requirements = |contract: &Contract| {
        let lines = contract.requirements.iter().map(|it| {
            let kind = if contract.asks_for_change(it) { "must change" } else { "must hold" };
            format!("- {} ({kind}): {} The task says: {:?}\n", it.id, it.statement, it.quote)
        });
        lines.collect::<String>()
    };
    section("Requirements", &review.contract.as_ref().map(requirements).unwrap_or_default())
}

/// The sections with the gate's results and the diff.
pub fn evidence(Judgement { patch, evidence, verdict, .. }: &Judgement) -> String {
    let found = verdict.findings.iter().filter(|it| it.is_warning());
    let diff = match patch.len() {
        ..DIFF_BYTES => indented(&String::from_utf8_lossy(patch)),
        _ => {
            "It is too long to show here.\n\n".to_owned()
                + &bullets(evidence.change.files.iter().map(|file| &file.path))
        }
    };
    [
        section(
            "Checks",
            &format!("{}\nWith the patch: {}.", commands(&evidence.plan), verdict.tests),
        ),
        section("From red to green", &bullets(verdict.proof.iter().map(|it| &it.subject))),
        section("Warnings", &bullets(found.map(|it| format!("{}: {}", it.kind, it.subject)))),
        section("Diff", &format!("It is also in `$PROOFMARK_SCRATCH/{PATCH_FILE}`.\n{diff}")),
    ]
    .concat()
}

/// Formats the probe script of a verifier's finding. Empty if the finding has none.
pub fn probe_of(finding: &Finding, judgement: &Judgement, review: &Review) -> String {
    let tree = &judgement.verdict.tree;
    let objection = review.findings_for(tree).find(|it| it.id() == finding.id);
    let entry =
        judgement.verdict.ledger.iter().find(|it| it.requirement.subject() == finding.subject);
    let cover = || review.report_for(tree)?.failing_probe_for(&entry?.requirement.id);
    let script = objection
        .and_then(|it| it.probe.as_ref())
        .or_else(cover)
        .map(|probe| indented(&probe.script));
    script.map(|script| format!("\nThe probe, run from the root:\n{script}")).unwrap_or_default()
}
