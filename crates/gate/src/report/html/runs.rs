//! The HTML section "How it was run": the settings, and each command with a link to its log.

use maud::{Markup, html};

use super::name;
use crate::receipt::log_name;
use crate::report::{text, wording};
use crate::{AttemptKind, Evidence, Execution, TestScope};

pub fn section(evidence: &Evidence) -> Markup {
    let executions = &evidence.executions;
    html! {
        section #run {
            h2 { "How it was run" }
            dl {
                @for (label, value) in wording::run_details(evidence) {
                    dt { (label) }
                    dd { code { (name(&value)) } }
                }
            }
            @if !executions.is_empty() {
                div.sheet {
                    table.runs {
                        thead { tr { th { "Trial" } th { "Command" } th { "Result" } th { "Time" } } }
                        tbody {
                            @for (index, it) in executions.iter().enumerate() { (row(index, it)) }
                        }
                    }
                }
            }
        }
    }
}

fn row(index: usize, execution: &Execution) -> Markup {
    html! {
        tr {
            td {
                a href=(log_name(index, execution)) { (execution.trial) }
                @if execution.attempt != AttemptKind::First { small { (wording::name(&execution.attempt)) } }
            }
            td {
                code { (name(&execution.command)) }
                @match &execution.scope {
                    TestScope::All => {},
                    TestScope::Files(files) => small { "asked for " (text::counted(files.len(), "file")) },
                    TestScope::Tests(tests) => small { "asked for " (text::counted(tests.len(), "test")) },
                    TestScope::Except(tests) => small { "left out " (text::counted(tests.len(), "test")) },
                }
            }
            td {
                (execution.exit)
                @if let Some(report) = &execution.report { small { (report.counts()) } }
            }
            td {
                (format!("{:.1} s", execution.duration_ms as f64 / 1000.0))
                @if execution.cached { small { "cached" } }
            }
        }
    }
}
