//! Prints the progress and the result of `bench review`.

use console::style;
use proofmark_app::Result;
use proofmark_app::display::summary::row;
use proofmark_app::display::text;
use proofmark_bench::{PatchOutcome, Rate, ReviewAccuracy, ReviewedPatch, Spread};

use super::Terminal;
use super::json::JsonLine;

impl Terminal {
    pub fn patch_reviewed(&self, patch: &ReviewedPatch, done: usize, all: usize) {
        let outcome = match patch.outcome {
            PatchOutcome::Accepted => "accepted",
            PatchOutcome::RejectedByGate => "rejected by the gate",
            PatchOutcome::RejectedByVerifier => "rejected by the verifier",
            PatchOutcome::NoVerdict => "no verdict",
        };
        self.note(&format!("{done}/{all}"), &format!("{} {outcome}: {}", patch.name, patch.reason));
    }

    pub fn review_accuracy(&self, accuracy: ReviewAccuracy) -> Result<()> {
        let rate =
            |rate: Rate| if rate.of == 0 { "there are none".into() } else { rate.to_string() };
        let mut lines = vec![
            format!("{} {}", style("Wrong patches caught:").bold(), rate(accuracy.wrong_caught)),
            row("gate alone", &rate(accuracy.wrong_caught_by_gate)),
            format!("{} {}", style("Right patches blocked:").bold(), rate(accuracy.right_blocked)),
            row("gate alone", &rate(accuracy.right_blocked_by_gate)),
        ];
        if accuracy.patches.iter().any(|it| it.was_examined) {
            let count = |value: f64| format!("{}", (value * 10.0).round() / 10.0);
            lines.push(style("For each review that reached the verifier:").bold().to_string());
            lines.push(row("requests", &spread(accuracy.requests, count)));
            lines.push(row("tokens", &spread(accuracy.tokens, |it| format!("{it:.0}"))));
            lines.push(row("cost", &spread(accuracy.dollars, text::dollars)));
        }
        for patch in accuracy.patches.iter().filter(|it| it.outcome == PatchOutcome::NoVerdict) {
            lines.push(row(
                "no verdict",
                &text::clipped(&format!("{}: {}", patch.name, patch.reason), 300),
            ));
        }
        self.progress.finish();
        self.result(&JsonLine::ReviewAccuracy(accuracy.into()), &lines.join("\n"))
    }
}

fn spread(spread: Option<Spread>, format: impl Fn(f64) -> String) -> String {
    let Some(Spread { median, low, high, total }) = spread else { return "not reported".into() };
    let [median, low, high, total] = [median, low, high, total].map(format);
    format!("median {median} (middle half {low} to {high}), {total} in all")
}
