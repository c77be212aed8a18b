//! The HTML table of test results by trial.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{left_out, name};
use crate::report::table::{TestTable, TestTableRow, describe_state, describe_trial};
use crate::verdict::TestState;
use crate::{Trial, receipt};

const FEWEST_ROWS: usize = 10;
const MOST_ROWS: usize = 100;
/// The most test names in one collapsed list.
const MOST_NAMES: usize = 30_000;

pub fn section(table: &TestTable) -> Markup {
    let rows = table.notable().clamp(FEWEST_ROWS, MOST_ROWS).min(table.tests.len());
    let (shown, rest) = table.tests.split_at(rows);
    html! {
        section #tests {
            h2 { "Tests by trial " span.quiet { (table.tests.len()) } }
            @if shown.is_empty() {
                p.quiet { "No test was run." }
            } @else {
                div.sheet {
                    table.trials {
                        thead { tr {
                            th { "Test" }
                            @for &trial in &table.trials { th { (trial) small { (describe_trial(trial)) } } }
                        } }
                        tbody { @for test in shown { (row(test)) } }
                    }
                }
                (folded(&table.trials, rest))
            }
        }
    }
}

fn row(test: &TestTableRow) -> Markup {
    html! {
        tr {
            td {
                code { (name(test.id)) }
                @if let Some(old) = test.old_id { small { "was " code { (name(old)) } } }
            }
            @for &state in &test.states { td { (badge(state)) } }
        }
    }
}

/// Lists the tests that got no row, in one collapsed list for each combination of results. That is
/// far smaller than table rows, and the browser can still search it.
fn folded(trials: &[Trial], tests: &[TestTableRow]) -> Markup {
    let mut alike: BTreeMap<String, Vec<&TestTableRow>> = BTreeMap::new();
    for test in tests {
        let results = trials.iter().zip(&test.states);
        let results = results.map(|(trial, &state)| format!("{trial} {}", describe_state(state)));
        alike.entry(results.collect::<Vec<_>>().join(", ")).or_default().push(test);
    }
    html! {
        @for (results, tests) in alike {
            details.more {
                summary { (tests.len()) " more: " (results) }
                pre { @for test in tests.iter().take(MOST_NAMES) { (name(test.id)) "\n" } }
                (left_out(tests.len().saturating_sub(MOST_NAMES), "test", receipt::EVIDENCE))
            }
        }
    }
}

fn badge(state: Option<TestState>) -> Markup {
    let tone = match state {
        Some(TestState::Passed) => "badge good",
        Some(TestState::Failed | TestState::Unloaded) => "badge bad",
        Some(TestState::Flaky | TestState::Skipped) => "badge doubtful",
        Some(TestState::Missing) | None => "quiet",
    };
    html! { span class=(tone) { (describe_state(state)) } }
}
