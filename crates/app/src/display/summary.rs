//! The few lines that end a run: what was proved, and what to do next.

use std::path::Path;

use console::style;
use proofmark_agent::Limit;
use proofmark_exec::is_hook_setting;
use proofmark_gate::{
    Finding, FindingKind, Judgement, ProofStrength, RequirementResult, RequirementStatus, RunId,
    Verdict,
};
use proofmark_model::Usage;
use proofmark_repo::Isolation;
use proofmark_solve::Delivery;

use super::{defects, text};

/// The most of each list that is shown. The receipt has the rest.
const PROOFS_SHOWN: usize = 3;
const FINDINGS_SHOWN: usize = 8;

/// The command that produced a verdict. It decides which rows and next steps the summary has.
#[derive(Clone, Copy)]
pub enum VerdictOrigin<'a> {
    Solve(Option<&'a Delivery>),
    Gate,
    Verify { signer: Option<&'a str>, reran: bool },
}

/// Formats a verdict with its proof, findings, receipt and next steps.
pub fn verdict(judgement: &Judgement, receipt: &Path, origin: VerdictOrigin) -> String {
    let verdict = &judgement.verdict;
    let outcome = match verdict.is_accepted() {
        true => style("Accepted:").green().bold(),
        false => style("Rejected:").red().bold(),
    };
    let mut lines = vec![format!("{outcome} {}", text::line(&verdict.reason))];
    let mut shown = judgement.defects();
    shown.truncate(defects::SHOWN);
    lines.extend(shown.iter().flat_map(defects::lines));
    lines.extend(shown.first().map(|_| String::new()));
    let mut others = verdict.findings.clone();
    others.retain(|it| shown.iter().all(|defect| defect.finding.id != it.id));
    if verdict.is_accepted() {
        lines.extend(proof(verdict));
        lines.push(row("tests", &verdict.tests.to_string()));
    }
    lines.extend(ledger(&verdict.ledger));
    lines.extend(findings(&others, FINDINGS_SHOWN));
    lines.extend(verdict.notes.iter().map(|note| row("note", &text::line(note))));
    let patch = text::path(&receipt.join("change.patch"));
    if let VerdictOrigin::Solve(delivery) = origin {
        lines.push(row("patch", &describe_delivery(judgement, delivery)));
        let hooks =
            judgement.evidence.change.files.iter().filter(|it| is_hook_setting(it.path.as_ref()));
        lines.extend(hooks.map(|file| {
            row(
                "hooks",
                &format!(
                    "read {} first: what it names runs outside the sandbox",
                    text::line(&file.path)
                ),
            )
        }));
    }
    if let VerdictOrigin::Verify { signer, reran } = origin {
        lines.extend(signer.map(|signer| row("signed by", &text::line(signer))));
        lines.extend(reran.then(|| row("rerun", "this verdict comes from checks run just now")));
    }
    lines.push(row("receipt", &text::path(receipt)));
    lines.extend(
        next(verdict, origin, &patch)
            .iter()
            .map(|step| format!("{} {step}", style("Next:").bold())),
    );
    lines.join("\n")
}

/// Formats the result of work that a limit ended, with advice on what to try.
pub fn limit(limit: Limit, patch: Option<&Path>, usage: &Usage) -> String {
    let remedy = match limit {
        Limit::Cost if usage.cost.is_none() => {
            "again with no cost limit: this server reports no usage"
        }
        Limit::Steps => "a higher --max-steps",
        Limit::Time => "a longer --timeout",
        Limit::Cost => "a higher --max-cost",
        Limit::Context => "a smaller task, or a model with a larger context",
    };
    let stopped = format!(
        "{} the {limit} ended the work. Nothing is proved.",
        style("Stopped:").yellow().bold()
    );
    let next = match patch.map(text::path) {
        Some(patch) => {
            format!("Try {remedy}, or finish it by hand: {} {patch}", git_apply())
        }
        None => format!("Try {remedy}."),
    };
    format!("{stopped}\n{} {next}", style("Next:").bold())
}

/// The hint that tells the user how to continue a run.
pub fn how_to_resume(run: &RunId) -> String {
    format!("To go on: proofmark resume {run}")
}

/// The hint that tells the user how to waive what a verifier blocks, if it blocks anything.
pub fn how_to_overrule(verdict: &Verdict) -> Option<String> {
    let by_verifier =
        verdict.findings.iter().filter(|it| it.blocking && it.kind.is_from_a_verifier());
    let waivers: String = by_verifier.map(|it| format!(" --waive {}", it.id)).collect();
    (verdict.review.is_some() && !waivers.is_empty())
        .then(|| format!("If the verifier is mistaken: proofmark resume {}{waivers}", verdict.run))
}

/// The `git apply` command to suggest. In a subfolder it must run from the root, or git would
/// silently skip the patch's files outside that subfolder.
pub fn git_apply() -> &'static str {
    match Path::new(".git").exists() {
        true => "git apply",
        false => "git -C \"$(git rev-parse --show-toplevel)\" apply",
    }
}

pub fn row(label: &str, text: &str) -> String {
    format!("  {:<12} {text}", style(label).dim())
}

fn proof(verdict: &Verdict) -> Vec<String> {
    let shown = verdict.proof.iter().take(PROOFS_SHOWN).map(|proof| {
        let weak = proof.strength == ProofStrength::DidNotLoad;
        let remark = if weak { " (without the change it did not load)" } else { "" };
        row("red to green", &format!("{}{remark}", text::line(&proof.subject)))
    });
    shown.chain(more(verdict.proof.len(), PROOFS_SHOWN)).collect()
}

pub fn ledger(entries: &[RequirementResult]) -> Vec<String> {
    let line = |RequirementResult { requirement, standing, .. }: &RequirementResult| {
        let label = match standing {
            RequirementStatus::Measured => style(standing).green(),
            RequirementStatus::Judged => style(standing).yellow(),
            RequirementStatus::Unmet | RequirementStatus::Uncovered => style(standing).red(),
        };
        format!("  {label:<12} {}", text::clipped(&requirement.subject(), 300))
    };
    entries.iter().map(line).collect()
}

pub fn findings(findings: &[Finding], most: usize) -> Vec<String> {
    let is_old = |finding: &&Finding| finding.kind == FindingKind::PreexistingFailure;
    let (old, new): (Vec<_>, Vec<_>) = findings.iter().partition(is_old);
    let mut lines: Vec<_> = new.iter().take(most).flat_map(|it| finding(it)).collect();
    lines.extend(more(new.len(), most));
    lines.extend(old.first().map(|first| {
        let (count, example) = (first.kind.counted(old.len()), text::line(&first.subject));
        row(
            "warning",
            &format!(
                "{count}, with the change and without it: {example}{}",
                if old.len() > 1 { ", …" } else { "" }
            ),
        )
    }));
    lines
}

fn finding(finding: &Finding) -> Vec<String> {
    let label = match finding {
        Finding { blocking: true, .. } => style("blocks").red(),
        Finding { waived: true, .. } => style("waived").yellow(),
        _ if finding.is_excused() => style("judged").yellow(),
        _ => style("warning").yellow(),
    };
    let (kind, subject) = (finding.kind, text::line(&finding.subject));
    let mut lines = vec![
        format!("  {label:<12} {kind}: {subject} {}", style(format!("[{}]", finding.id)).dim()),
        row("", &text::clipped(&finding.detail, 600)),
    ];
    if finding.blocking {
        lines.extend(
            key_lines(finding)
                .into_iter()
                .map(|key_lines| row("", &format!("> {}", text::clipped(key_lines, 160)))),
        );
    }
    lines
}

/// Picks the most useful lines of a finding's output. For one test that is the first line. For a
/// whole command it is the last error and the final line.
fn key_lines(finding: &Finding) -> Vec<&str> {
    let lines: Vec<_> = finding.output.lines().filter(|it| !it.trim().is_empty()).collect();
    let Some(last) = lines.len().checked_sub(1) else { return Vec::new() };
    if !finding.subject.contains(' ') || finding.subject.contains("::") {
        return vec![lines[0].trim()];
    }
    let error = lines.iter().rposition(|line| line.to_lowercase().contains("error:"));
    // An error line that ends in a colon is a heading, and the reason is on the next line.
    let reason = error.map_or(last, |at| at + usize::from(lines[at].trim_end().ends_with(':')));
    // An indented final line is probably part of a stack trace, so it is skipped.
    let end = (reason < last && !lines[last].starts_with(char::is_whitespace)).then_some(last);
    [reason.min(last)].into_iter().chain(end).map(|at| lines[at].trim()).collect()
}

pub fn more(count: usize, shown: usize) -> Option<String> {
    (count > shown).then(|| row("", &format!("and {} more", count - shown)))
}

fn describe_delivery(judgement: &Judgement, delivery: Option<&Delivery>) -> String {
    let untouched = match judgement.evidence.isolation {
        Isolation::InPlace => "your tree is restored",
        _ => "your tree is as it was",
    };
    let files = match judgement.evidence.change.files.len() {
        0 => return format!("empty; {untouched}"),
        1 => "1 file".into(),
        count => format!("{count} files"),
    };
    match delivery {
        Some(Delivery::Applied) => format!("{files}, applied to your working tree"),
        Some(Delivery::Committed { branch, commit }) => {
            format!("{files}, committed on {} as {commit:.10}", text::line(branch))
        }
        Some(Delivery::Kept { reason }) => {
            format!("{files}, {}: {}", style("not applied").yellow().bold(), text::line(reason))
        }
        _ => format!("{files}, kept in the receipt; {untouched}"),
    }
}

fn next(verdict: &Verdict, origin: VerdictOrigin, patch: &str) -> Vec<String> {
    let blockers = |kind| verdict.findings.iter().filter(move |it| it.blocking && it.kind == kind);
    let has = |kind| blockers(kind).next().is_some();
    let changed_expectation = verdict
        .findings
        .iter()
        .find(|it| it.kind == FindingKind::ExpectationChanged && it.is_warning());
    let (mut steps, apply) = (Vec::new(), git_apply());
    steps.extend(match origin {
        VerdictOrigin::Solve(Some(Delivery::Applied)) => {
            Some("Review it with `git status` and `git diff`.".into())
        }
        VerdictOrigin::Solve(Some(Delivery::Committed { commit, .. })) => {
            Some(format!("Review it with `git show {commit:.10}`."))
        }
        VerdictOrigin::Solve(Some(Delivery::Kept { .. })) => {
            Some(format!("Merge it by hand, then run `proofmark gate`: {apply} --reject {patch}"))
        }
        VerdictOrigin::Solve(Some(_)) => Some(format!("To take it: proofmark apply {}", verdict.run)),
        VerdictOrigin::Solve(None) if has(FindingKind::EmptyDiff) || has(FindingKind::GaveUp) => {
            Some("Make the task more specific.".into())
        }
        VerdictOrigin::Solve(None) => Some(format!("Finish it by hand: {apply} {patch}")),
        VerdictOrigin::Verify { .. } if has(FindingKind::StaleEvidence) => {
            Some("Run `proofmark gate` to judge the tree as it is now.".into())
        }
        VerdictOrigin::Gate if has(FindingKind::EmptyDiff) => {
            Some("To judge work that is already committed, name where it began with --base.".into())
        }
        VerdictOrigin::Gate if !verdict.is_accepted() && verdict.review.is_some() => {
            Some("Mend what blocks, and review the change again.".into())
        }
        VerdictOrigin::Gate if !verdict.is_accepted() => {
            Some("Mend what blocks, and run the gate again.".into())
        }
        VerdictOrigin::Gate if !verdict.proved && verdict.untested.is_some_and(|it| it.test_files > 0) => {
            Some("Name a check that runs the changed tests, with --check.".into())
        }
        VerdictOrigin::Gate if !verdict.proved && changed_expectation.is_some() => changed_expectation.map(|it| {
            format!("If the new expectation is right, say so with `--waive {}`. It then counts as proof.", it.id)
        }),
        VerdictOrigin::Gate if !verdict.proved => {
            Some("If behaviour changed, add a test that fails without the change.".into())
        }
        VerdictOrigin::Gate | VerdictOrigin::Verify { .. } => None,
    });
    if let VerdictOrigin::Solve(Some(Delivery::Kept { .. })) = origin {
        steps.push(format!("Or remove the cause, and run `proofmark apply {}`.", verdict.run));
    }
    if let VerdictOrigin::Solve(None) = origin {
        let run = &verdict.run;
        steps.push(format!("For another try, give `proofmark resume {run}` more --max-rounds, or another --model or --worker."));
    }
    steps.extend(
        how_to_overrule(verdict).filter(|_| !matches!(origin, VerdictOrigin::Verify { .. })),
    );
    if has(FindingKind::NoProof) && verdict.blockers.len() == 1 {
        steps.push("If no behaviour was meant to change, use `--proof optional`.".into());
    }
    let changed =
        blockers(FindingKind::TestWeakened).chain(blockers(FindingKind::ExpectationChanged));
    let unproving = changed_expectation.filter(|_| has(FindingKind::NoProof));
    let ids: Vec<_> = changed.chain(unproving).map(|it| it.id.to_string()).collect();
    if (1..=FINDINGS_SHOWN).contains(&ids.len()) {
        let how = match origin {
            VerdictOrigin::Solve(_) => format!("proofmark resume {} --waive", verdict.run),
            _ => "--waive".into(),
        };
        let ids = ids.join(" --waive ");
        steps.push(format!("If the old behaviour is meant to go, say so with `{how} {ids}`."));
    }
    steps
}
