//! Formats a report's figures as text.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::{BenchReport, GateAccuracy, tokens};
use crate::BenchPlan;

impl BenchReport {
    /// The report's figures as pairs of a label and a text, for the HTML page or a terminal.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let BenchPlan { suite, dataset, selection, arm, models, solver, replay_of, .. } =
            &self.plan;
        let backends = arm.arguments.iter().filter(|it| {
            ["--worker=", "--verifier=", "--scout="].iter().any(|role| it.starts_with(role))
        });
        let models = match replay_of {
            Some(run) => format!("none: a replay of {run}"),
            None => listed(models.iter().map(|(model, address)| format!("{model} at {address}"))),
        };
        let retried = self.instances.iter().filter(|it| !it.earlier_attempts.is_empty()).count();
        let per_solve =
            |tokens: f64| format!("{}, {tokens:.0} tokens", dollars(self.cost_per_solve));
        let facts = [
            ("suite", Some(format!("{suite}, {selection}"))),
            ("dataset", Some(dataset.to_string())),
            ("arm", Some(listed([arm.kind.to_string()].iter().chain(backends)))),
            ("models", Some(models)),
            ("solver", Some(solver.source.to_string())),
            ("outcomes", Some(counted(&self.outcomes))),
            ("at a limit", Some(counted(&self.limits))),
            ("retried", (retried > 0).then(|| format!("{retried} of the instances"))),
            (
                "spent",
                Some(format!("{}, {} tokens", dollars(self.usage.cost), tokens(&self.usage))),
            ),
            ("per solve", self.tokens_per_solve.map(per_solve)),
            ("cache rate", self.cache_rate.map(|rate| format!("{:.1}%", rate * 100.0))),
            (
                "refusals",
                Some(counted(&self.refusals)).filter(|it| !it.is_empty()).or(Some("none".into())),
            ),
            ("gate", self.gate.filter(|_| self.complete).map(|gate| gate.to_string())),
        ];
        facts
            .into_iter()
            .filter_map(|(label, text)| Some((label, text.filter(|it| !it.is_empty())?)))
            .collect()
    }
}

impl Display for GateAccuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { true_accepts, false_accepts, true_rejects, false_rejects, unknown } = self;
        let (accepts, rejects) = (true_accepts + false_accepts, true_rejects + false_rejects);
        write!(
            f,
            "{false_accepts} of {accepts} accepts false, {false_rejects} of {rejects} rejects false"
        )?;
        if *unknown > 0 { write!(f, ", {unknown} not known") } else { Ok(()) }
    }
}

fn dollars(cost: Option<f64>) -> String {
    let digits = |cost: f64| if cost < 0.1 { 4 } else { 2 };
    cost.map_or("unknown cost".into(), |cost| format!("${cost:.0$}", digits(cost)))
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|it| it.to_string()).collect::<Vec<_>>().join(", ")
}

fn counted(counts: &BTreeMap<impl Display, impl Display>) -> String {
    listed(counts.iter().map(|(what, count)| format!("{count} {what}")))
}
