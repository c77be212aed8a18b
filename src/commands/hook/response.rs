//! The JSON response of a hook, in the form that Claude Code and Codex both read.

use std::path::Path;

use proofmark_app::CommandError;
use proofmark_app::display::{summary, text};
use proofmark_gate::{Finding, ReceiptFolder, Verdict};
use proofmark_solve::{probe_instructions, repair_brief};
use serde::Serialize;

use super::state::JudgedTree;

/// Added to the last retry. A headless agent may show only its own final message, not the hook's.
const LAST_RETRY: &str = "\nYou will not be sent back again. Unless you have seen these checks \
                         pass, tell the user that the gate rejected the change, and why.";

/// The size limit of the findings, because Claude Code cuts a hook's text at 10,000 characters.
const FINDINGS_BYTES: usize = 7_000;
const BLOCKERS_NAMED: usize = 3;

/// A hook's response. It must have no other keys, because Codex refuses unknown ones.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookResponse {
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'static str>,
    /// The text that the model is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// The text that the user is shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    system_message: Option<String>,
}

impl HookResponse {
    pub fn accepted(JudgedTree { verdict, receipt }: &JudgedTree) -> Self {
        let (reason, receipt) = (&verdict.reason, text::path(receipt));
        Self::for_user(&format!("Proofmark accepted the change: {reason}. Receipt: {receipt}"))
    }

    pub fn accepted_but_unfinished(JudgedTree { verdict, receipt }: &JudgedTree) -> Self {
        Self::for_user(&format!(
            "The agent says that it could NOT COMPLETE the task. What it changed passes the gate: \
             {}. Receipt: {}",
            verdict.reason,
            text::path(receipt)
        ))
    }

    pub fn sent_back(
        JudgedTree { verdict, receipt }: &JudgedTree,
        retry: u32,
        max_retries: u32,
    ) -> Self {
        let terms = include_str!("terms.md").replace("{reason}", &verdict.reason);
        let last_retry = if retry == max_retries { LAST_RETRY } else { "" };
        let reason = format!(
            "{}\n{terms}{}\nThe whole evidence is in {}.{last_retry}",
            repair_brief(),
            findings(verdict, receipt),
            text::path(receipt)
        );
        let text =
            format!("Proofmark found {}. Retry {retry} of {max_retries}.", blockers(verdict));
        Self {
            decision: Some("block"),
            reason: Some(text::inert(&reason)),
            ..Self::for_user(&text)
        }
    }

    pub fn rejected(JudgedTree { verdict, receipt }: &JudgedTree, why_it_stands: &str) -> Self {
        Self::for_user(&format!(
            "Proofmark REJECTED the change: {}. {why_it_stands} It is still in your tree, and \
             counts until it is mended or undone, or you next commit. Receipt: {} {}",
            blockers(verdict),
            text::path(receipt),
            summary::how_to_overrule(verdict).unwrap_or_default()
        ))
    }

    pub fn not_judged(CommandError { message, hint, .. }: &CommandError) -> Self {
        let hint = hint.as_deref().unwrap_or_default();
        Self::for_user(&format!("Proofmark could not run, so NOTHING IS PROVED: {message}. {hint}"))
    }

    fn for_user(text: &str) -> Self {
        Self { system_message: Some(text::line(text)), ..Self::default() }
    }
}

fn blockers(verdict: &Verdict) -> String {
    let named = verdict.blockers.iter().take(BLOCKERS_NAMED).map(|it| text::clipped(it, 200));
    let more = (verdict.blockers.len() > BLOCKERS_NAMED).then(|| "…".into());
    format!("{} ({})", verdict.reason, named.chain(more).collect::<Vec<_>>().join(", "))
}

/// Formats as many blocking findings as fit, the first ones with their output.
fn findings(verdict: &Verdict, receipt: &Path) -> String {
    let mut all = String::new();
    for (index, finding) in verdict.findings.iter().filter(|it| it.blocking).enumerate() {
        let Finding { kind, subject, detail, output, .. } = finding;
        let (subject, detail) = (text::clipped(subject, 300), text::clipped(detail, 600));
        let probe = Some(ReceiptFolder::probe_in(receipt, &finding.id)).filter(|it| it.exists());
        let probe = probe.map(|it| probe_instructions(&text::path(&it))).unwrap_or_default();
        let named = format!("\n## {kind}: {subject}\n{detail}\n{probe}");
        if all.len() + named.len() > FINDINGS_BYTES {
            return format!("{all}\nAnd {} more.\n", verdict.blockers.len() - index);
        }
        all += &named;
        let output: String = output.lines().map(|line| format!("    {line}\n")).collect();
        if all.len() + output.len() < FINDINGS_BYTES * 4 / 5 {
            all += &output;
        }
    }
    all
}
