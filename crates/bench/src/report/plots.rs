//! Draws the plots of the HTML report. Only their shapes are SVG. Their labels are HTML, so that
//! text does not shrink with the plot.

use maud::{Markup, html};
use proofmark_gate::report::visible;

use super::{BenchReport, tokens};
use crate::InstanceOutcome;

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

pub fn outcomes(report: &BenchReport) -> Markup {
    html! {
        div.plot { @for (outcome, count) in &report.outcomes {
            span { (outcome) }
            @let share = *count as f64 / report.resolved.of as f64;
            svg.(tone(*outcome)) { rect width=(percent(share)) height="100%" {} }
            span { (count) }
        } }
    }
}

pub fn repositories(report: &BenchReport) -> Markup {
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

/// Plots the share of instances that were resolved within each number of tokens.
pub fn within_tokens(report: &BenchReport) -> Markup {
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

/// The CSS class that gives an outcome its colour.
pub fn tone(outcome: InstanceOutcome) -> &'static str {
    match outcome {
        InstanceOutcome::Resolved => "good",
        InstanceOutcome::Unresolved | InstanceOutcome::NoPatch | InstanceOutcome::GateRejected => {
            "doubtful"
        }
        InstanceOutcome::Submitted | InstanceOutcome::Pending => "open",
        _ => "bad",
    }
}
