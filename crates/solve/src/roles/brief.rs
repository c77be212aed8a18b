//! Formats the sections of a role's brief that come from the run, such as the task and the diff.
//!
//! The sections are concatenated, not substituted into a template, so that text in one section can
//! never be mistaken for another's placeholder.

use std::fmt::Display;

use proofmark_gate::review::{Contract, Review};
use proofmark_gate::{FileClass, Finding, FindingKind, Judgement, Plan, SimilarCode};
use proofmark_repo::FileDiff;

use crate::run_context::RunContext;

/// The most of a diff that a brief quotes. The whole diff is also given as a file.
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
pub fn evidence(judgement: &Judgement) -> String {
    use FindingKind::{
        CheckLoosened, ExpectationChanged, PreexistingFailure, TestLoosened, TestRemoved,
        UntestedChange,
    };
    let Judgement { evidence, verdict, .. } = judgement;
    let warnings = |is_wanted: &dyn Fn(FindingKind) -> bool| {
        let found = verdict.findings.iter().filter(|it| it.is_warning() && is_wanted(it.kind));
        bullets(found.map(|Finding { kind, subject, detail, .. }| match kind {
            PreexistingFailure => format!("{kind}: {subject}"),
            _ => format!("{kind}: {subject}. {detail}"),
        }))
    };
    let is_loosening =
        |kind| matches!(kind, TestLoosened | CheckLoosened | ExpectationChanged | TestRemoved);
    [
        section(
            "Checks",
            &format!("{}\nWith the patch: {}.", commands(&evidence.plan), verdict.tests),
        ),
        section("From red to green", &bullets(verdict.proof.iter().map(|it| &it.subject))),
        section("Changed lines that never ran", &warnings(&|it| it == UntestedChange)),
        section("Tests and checks that were loosened or changed", &warnings(&is_loosening)),
        section("Other warnings", &warnings(&|it| it != UntestedChange && !is_loosening(it))),
        similar_code(&evidence.change.similar_code),
        diff(judgement),
    ]
    .concat()
}

pub fn similar_code<'a>(found: impl IntoIterator<Item = &'a SimilarCode>) -> String {
    let lines = found.into_iter().map(|it| format!("{it}: `{}`", it.text));
    section("Similar code, which may have the same fault", &bullets(lines))
}

/// The diff in three sections: source, tests and the rest. A file that does not fit is only named.
fn diff(Judgement { patch, evidence, .. }: &Judgement) -> String {
    let (diffs, mut room) = (FileDiff::parse(patch), DIFF_BYTES);
    let mut part = |title: &str, classes: &[FileClass]| {
        let files = evidence.change.files.iter().zip(&diffs);
        let (mut shown, mut left_out) = (String::new(), Vec::new());
        for (file, diff) in files.filter(|(file, _)| classes.contains(&file.side)) {
            match room.checked_sub(diff.bytes.len()).filter(|_| !diff.is_binary) {
                Some(left) => {
                    room = left;
                    shown += &indented(&String::from_utf8_lossy(diff.bytes));
                }
                None => left_out
                    .push(format!("`{}` is only in `$PROOFMARK_SCRATCH/{PATCH_FILE}`.", file.path)),
            }
        }
        section(title, &(bullets(left_out) + &shown))
    };
    [
        part("Diff of the source", &[FileClass::Source, FileClass::Both]),
        part("Diff of the tests", &[FileClass::Tests]),
        part("Diff of the other files", &[FileClass::Docs]),
    ]
    .concat()
}
