//! Renders `report.html`, a single page that runs no script and makes no network request.

mod change;
mod extra_tables;
mod requirements;
mod runs;
mod trials;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::table::{ProofLine, TestTable};
use super::{diff, text, wording};
use crate::receipt::VERDICT;
use crate::review::Defect;
use crate::{Finding, Judgement, Verdict};
pub use extra_tables::{ExtraTable, TableCell};

/// The Content Security Policy. Even if some escaping were wrong, the browser would run and fetch
/// nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

const LONGEST_NAME: usize = 500;

pub fn html(judgement: &Judgement, task: Option<&str>, extra: &[ExtraTable]) -> String {
    let Judgement { verdict, evidence, .. } = judgement;
    let (table, diffs) = (TestTable::new(judgement), diff::files(judgement));
    let [blockers, warnings, waived, judged] =
        wording::findings(judgement).map(|those| findings(those, judgement));
    let body = html! {
        (banner(verdict, &diff::summary(&diffs)))
        @if let Some(task) = task { (task_section(task)) }
        (cards("Defects", &judgement.defects(), |it, _| defect(it)))
        (blockers)
        (warnings)
        (requirements::ledger(judgement))
        (proof(&table.proof_lines(&verdict.proof)))
        (waived)
        (judged)
        (notes(&verdict.notes))
        (change::section(&diffs))
        (trials::section(&table))
        @for it in extra { (extra_tables::section(it, evidence.review.as_ref())) }
        (runs::section(evidence))
        footer {
            "This page is a view of the receipt around it. Check that with "
            code { "proofmark verify" } "."
        }
    };
    let title = format!("{}: {}", wording::headline(verdict), name(&verdict.reason));
    page(&title, "", &body.into_string())
}

/// Wraps the HTML `body` in a page with the styling of Proofmark's reports. `style` is extra CSS.
pub fn page(title: &str, style: &str, body: &str) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Proofmark" }
                style { (PreEscaped(include_str!("style.css"))) (PreEscaped(style)) }
            }
            body { (PreEscaped(body)) }
        }
    };
    page.into_string()
}

fn banner(verdict: &Verdict, size: &str) -> Markup {
    let (tone, mark) = match (verdict.is_accepted(), verdict.proved) {
        (true, true) => ("good", "✓"),
        (true, false) => ("doubtful", "✓"),
        (false, _) => ("bad", "✕"),
    };
    html! {
        header class=(tone) {
            span.mark aria-hidden="true" { (mark) }
            div {
                h1 { (wording::headline(verdict)) }
                p.reason { (name(&verdict.reason)) }
            }
            nav {
                a href="#tests" { (verdict.tests) }
                a href="#change" { (size) }
                a href="#run" { "tree " code { (verdict.tree.short()) } }
            }
        }
    }
}

fn task_section(task: &str) -> Markup {
    const LONGEST_TITLE: usize = 140;
    const LONGEST_TASK: usize = 50_000;
    let title = text::line(task.trim().lines().next().unwrap_or_default(), LONGEST_TITLE);
    html! {
        @if title == task.trim() {
            p.task { b { "Task " } (title) }
        } @else {
            details.task {
                summary { b { "Task " } (title) }
                pre { (text::output(&text::clipped(task, LONGEST_TASK))) }
            }
        }
    }
}

fn proof(proof_lines: &[ProofLine]) -> Markup {
    let card = |proof_line: &ProofLine, _| {
        html! {
            article.good {
                h3 { code { (name(proof_line.subject)) } }
                p.quiet {
                    (proof_line.before)
                    @if !proof_line.reason.is_empty() { ": " code.was { (proof_line.reason) } }
                }
            }
        }
    };
    cards("Red to green", proof_lines, card)
}

fn defect(defect @ Defect { finding, probe }: &Defect) -> Markup {
    html! {
        article.bad {
            h3 { span.badge { (finding.kind) } " " (name(&finding.subject)) }
            p { (sentence(&finding.detail)) code.id { (name(&finding.id.to_string())) } }
            (requirements::script_and_output(probe))
            p { "Run it again: " code { (name(&defect.command())) } }
        }
    }
}

fn findings((heading, findings): (&str, Vec<&Finding>), judgement: &Judgement) -> Markup {
    let card = |finding: &&Finding, is_first: bool| {
        html! {
            article.bad[finding.blocking].doubtful[finding.is_warning()] {
                h3 { span.badge { (finding.kind) } " " code { (name(&finding.subject)) } }
                p { (sentence(&finding.detail)) code.id { (name(&finding.id.to_string())) } }
                @if let Some(probe) = judgement.probe_of(finding) {
                    (requirements::probe(probe))
                }
                @if !finding.output.is_empty() {
                    details open[is_first && finding.blocking] {
                        summary { "Output" }
                        pre { (text::output(&finding.output)) }
                    }
                }
            }
        }
    };
    cards(heading, &findings, card)
}

/// A section that shows its first few items and collapses the rest. The second argument of `card`
/// is true for the first item.
fn cards<T>(heading: &str, items: &[T], card: impl Fn(&T, bool) -> Markup) -> Markup {
    const OPEN: usize = 5;
    const FOLDED: usize = 300;
    html! {
        @if !items.is_empty() {
            section {
                h2 { (heading) " " span.quiet { (items.len()) } }
                @for (index, item) in items.iter().take(OPEN).enumerate() { (card(item, index == 0)) }
                @if items.len() > OPEN {
                    details.more {
                        summary { (items.len() - OPEN) " more" }
                        @for item in items[OPEN..].iter().take(FOLDED) { (card(item, false)) }
                        (left_out(items.len().saturating_sub(OPEN + FOLDED), "item", VERDICT))
                    }
                }
            }
        }
    }
}

fn notes(notes: &[String]) -> Markup {
    html! {
        @if !notes.is_empty() {
            section {
                h2 { "What was not seen" }
                ul { @for note in notes { li { (sentence(note)) } } }
            }
        }
    }
}

/// A note that `count` items did not fit on the page, with a link to the receipt file that has
/// them.
fn left_out(count: usize, noun: &str, file: &str) -> Markup {
    html! {
        @if count > 0 {
            p.left-out { (text::counted(count, &format!("more {noun}"))) " in " a href=(file) { (file) } }
        }
    }
}

fn sentence(sentence: &str) -> Markup {
    html! {
        @for word in text::words(sentence) {
            @if word.is_code { code { (word.text) } } @else { (word.text) }
            (word.ending)
        }
    }
}

fn name(name: &str) -> String {
    text::line(name, LONGEST_NAME)
}
