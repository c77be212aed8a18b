//! The report's plots. Their labels are HTML and only their marks are SVG, so text never shrinks.

use maud::{Markup, html};
use proofmark_gate::report::visible;

use super::{Report, tokens};
use crate::Outcome;

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

pub fn outcomes(report: &Report) -> Markup {
    html! {
        div.plot { @for (outcome, count) in &report.outcomes {
            span { (outcome) }
            @let share = *count as f64 / report.resolved.of as f64;
            svg.(tone(*outcome)) { rect width=(percent(share)) height="100%" {} }
            span { (count) }
        } }
    }
}

pub fn repositories(report: &Report) -> Markup {
    html! {
        div.plot { @for (name, rate) in &report.by_repository {
            span { (visible(name)) }
            svg.good {
                line x1=(percent(rate.low)) x2=(percent(rate.high)) y1="50%" y2="50%" {}
                circle cx=(percent(rate.rate)) cy="50%" r="5" {}
            }
            span { (rate.count) " of " (rate.of) }
        } }
    }
}

pub fn within_tokens(report: &Report) -> Markup {
    let most = report.instances.iter().map(|row| tokens(&row.usage)).max().unwrap_or(0).max(1);
    let solves = report.instances.iter().filter(|row| row.is_resolved());
    let mut spent: Vec<_> = solves.map(|row| tokens(&row.usage)).collect();
    spent.sort();
    let step = |(before, tokens): (usize, &u64)| {
        let share = (before + 1) as f64 / report.resolved.of as f64;
        format!("H{:.2}V{:.2}", *tokens as f64 / most as f64 * 100.0, 100.0 - share * 100.0)
    };
    let path = format!("M0 100{}H100", spent.iter().enumerate().map(step).collect::<String>());
    html! {
        div.curve {
            div.up { span { "100%" } span { "50%" } span { "0%" } }
            svg.good viewBox="0 0 100 100" preserveAspectRatio="none" { path d=(path) {} }
            div.across { span { "0" } span { (most / 2) } span { (most) " tokens" } }
        }
    }
}

pub fn tone(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Resolved => "good",
        Outcome::Unresolved | Outcome::NoPatch | Outcome::GateRejected => "doubtful",
        Outcome::Submitted | Outcome::Pending => "open",
        _ => "bad",
    }
}
