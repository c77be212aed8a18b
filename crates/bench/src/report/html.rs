//! Renders a report as one HTML page, with no scripts and no external resources.

use maud::{Markup, html};
use proofmark_gate::report::{page, visible};

use super::{BenchReport, InstanceRow, plots, tokens};

impl BenchReport {
    pub fn html(&self) -> String {
        let plan = &self.plan;
        let body = html! {
            header .(if self.complete { "good" } else { "doubtful" }) {
                div {
                    @if self.complete {
                        h1 { (format!("{:.1}% resolved", self.resolved.rate * 100.0)) }
                        p.reason { (self.resolved) }
                    } @else {
                        h1 { "No score yet" }
                        p.reason { "Some instances are not run or graded." }
                    }
                }
            }
            h2 { "The run" }
            dl { @for (label, text) in self.facts() { dt { (label) } dd { (visible(&text)) } } }
            h2 { "Outcomes" }
            (plots::outcomes(self))
            h2 { "Resolved, by repository" span.quiet { "with 95% intervals" } }
            (plots::repositories(self))
            h2 { "Resolved, by tokens" span.quiet { "with a lower limit on each instance" } }
            (plots::within_tokens(self))
            h2 { "Instances" }
            div.sheet { table {
                tr { th { "Instance" } th { "Outcome" } th { "Steps" } th { "Tokens" } th { "Time" } }
                @for row in &self.instances { (instance(row)) }
            } }
            footer {
                "Run " (plan.run) ", on a dataset with hash " code { (plan.dataset.sha256) } ". "
                "A score is publishable only if " code { "proofmark bench validate" } " says so."
            }
        };
        let title = format!("{}: {}", plan.suite, plan.arm.kind);
        page(&title, include_str!("plots.css"), &body.into_string())
    }
}

fn instance(row: &InstanceRow) -> Markup {
    html! {
        tr {
            td {
                code { (row.id) }
                @if !row.detail.is_empty() { small { (visible(&row.detail)) } }
                @if let Some(limit) = row.limit { small { "Ended by the " (limit) " limit" } }
                @if let Some(official_outcome) = row.if_submitted { small { "Graded apart: " (official_outcome) } }
                @if !row.dropped.is_empty() { small { "Dropped: " (visible(&row.dropped.join(", "))) } }
                @for why in &row.earlier_attempts { small { "An earlier attempt: " (visible(why)) } }
            }
            td.fixed { span.badge.(plots::tone(row.outcome)) { (row.outcome) } }
            td.fixed { (row.steps) }
            td.fixed { (tokens(&row.usage)) }
            td.fixed { (row.duration_ms / 1000) " s" }
        }
    }
}
