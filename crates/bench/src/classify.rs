//! Computes an attempt's outcome from its stored files. Anything that is not clearly a submission
//! or a rejection counts as an error.

use std::collections::BTreeMap;

use proofmark_exec::Exit;
use proofmark_gate::{Judgement, Receipt};
use proofmark_model::Usage;
use proofmark_repo::Sha256;
use serde::Deserialize;
use serde_json::Value;

use crate::attempt::{self, AttemptFolder, AttemptResult, CollectedPatch, EndRecord, StartRecord};
use crate::relay::TapeTotals;
use crate::{ArmKind, InstanceLimit, InstanceOutcome, Result, files, patch};

// Proofmark's documented exit codes. They are repeated here because the solver may be a different
// release from the harness.
const ACCEPTED: Exit = Exit::Code(0);
const FAILED: Exit = Exit::Code(1);
const REJECTED: Exit = Exit::Code(3);
const AT_ITS_OWN_LIMIT: Exit = Exit::Code(4);
const UNDELIVERED: Exit = Exit::Code(5);

/// A summary of the JSON events that the arm's command printed.
#[derive(Default)]
struct EventSummary {
    run: Value,
    last: Value,
    refusals: BTreeMap<String, u32>,
    steps: u32,
    usage: Usage,
}

/// An ordinary outcome, or an error outcome with its explanation.
type Classification = std::result::Result<InstanceOutcome, (InstanceOutcome, String)>;

/// Computes the result of an attempt whose model requests went through the relay.
pub(crate) fn classify(attempt: &AttemptFolder, arm: ArmKind) -> Result<AttemptResult> {
    let totals = TapeTotals::of_tape(&attempt.file(attempt::TAPE))?;
    let fault = attempt.file(attempt::FAULT);
    if !fault.exists() {
        return classify_ended(attempt, arm, Some(totals));
    }
    Ok(AttemptResult {
        outcome: InstanceOutcome::InfrastructureError,
        detail: String::from_utf8_lossy(&files::read(&fault)?).into(),
        steps: totals.steps,
        usage: totals.usage,
        ..AttemptResult::default()
    })
}

/// Computes the result of an attempt that had no relay, in a pilot or under another harness. Steps
/// and usage then come from the command's own events.
pub(crate) fn classify_unmetered(attempt: &AttemptFolder, arm: ArmKind) -> Result<AttemptResult> {
    classify_ended(attempt, arm, None)
}

fn classify_ended(
    attempt: &AttemptFolder,
    arm: ArmKind,
    totals: Option<TapeTotals>,
) -> Result<AttemptResult> {
    let records = AttemptRecords {
        attempt,
        start: files::read_json(&attempt.file(attempt::START_RECORD))?,
        end: files::read_json(&attempt.file(attempt::END_RECORD))?,
        events: EventSummary::read(attempt)?,
    };
    let AttemptRecords { end: EndRecord { exit, duration_ms, .. }, events, .. } = &records;
    let totals = totals.unwrap_or(TapeTotals {
        steps: events.steps,
        usage: events.usage,
        ..TapeTotals::default()
    });
    let mut result = AttemptResult {
        limit: match *exit {
            Exit::TimedOut => Some(InstanceLimit::Time),
            AT_ITS_OWN_LIMIT => InstanceLimit::deserialize(&events.last["limit"]).ok(),
            _ => totals.limit,
        },
        steps: totals.steps,
        usage: totals.usage,
        refusals: events.refusals.clone(),
        duration_ms: *duration_ms,
        ..AttemptResult::default()
    };
    let provider_failed = totals.provider_fault.is_some();
    tracing::debug!(%exit, limit = ?result.limit, provider_failed, "classifying an attempt");
    let classification = match (*exit, result.limit, totals.provider_fault) {
        (ACCEPTED | REJECTED | UNDELIVERED, ..) if arm.is_gated() => {
            records.classify_by_verdict(&mut result)
        }
        (_, Some(limit), _) if arm.is_gated() => {
            Err((InstanceOutcome::LimitError, format!("the {limit} limit came before a verdict")))
        }
        (ACCEPTED, ..) | (_, Some(_), _) => records.classify_by_tree(&mut result),
        (FAILED, _, Some(fault)) => {
            Err((InstanceOutcome::InfrastructureError, format!("the provider failed: {fault}")))
        }
        (exit, ..) => Err((InstanceOutcome::SolverError, events.error_message(exit))),
    };
    Ok(match classification {
        Ok(outcome) => AttemptResult { outcome, ..result },
        Err((outcome, detail)) => AttemptResult { outcome, detail, patch_sha256: None, ..result },
    })
}

/// The parsed records of an attempt whose command has ended.
struct AttemptRecords<'a> {
    attempt: &'a AttemptFolder,
    start: StartRecord,
    end: EndRecord,
    events: EventSummary,
}

impl AttemptRecords<'_> {
    /// Takes the patch in the working tree as the submission, and records its digests.
    fn classify_by_tree(&self, result: &mut AttemptResult) -> Classification {
        let (whole, text, dropped) = match &self.end.patch {
            CollectedPatch::Read { whole_sha256, text_sha256, dropped } => {
                (whole_sha256, text_sha256, dropped)
            }
            CollectedPatch::Unreadable(why) => {
                return Err((InstanceOutcome::PatchError, why.clone()));
            }
        };
        let stored = Sha256::of_file(&self.attempt.file(attempt::PATCH)).ok();
        if stored.as_ref() != Some(text) {
            return Err((
                InstanceOutcome::PatchError,
                "the stored patch is not the one that was read".into(),
            ));
        }
        (result.whole_sha256, result.dropped) = (Some(whole.clone()), dropped.clone());
        result.patch_sha256 = stored.filter(|stored| *stored != Sha256::of(""));
        Ok(if result.patch_sha256.is_some() {
            InstanceOutcome::Submitted
        } else {
            InstanceOutcome::NoPatch
        })
    }

    /// Follows the gate's verdict. An accepted patch counts only if the working tree holds exactly
    /// that patch.
    fn classify_by_verdict(&self, result: &mut AttemptResult) -> Classification {
        let verdict_error = |why: &str| (InstanceOutcome::VerdictError, why.to_owned());
        let Judgement { verdict, patch, .. } =
            self.judgement().map_err(|why| verdict_error(&why))?;
        let judged =
            patch::without_binaries(&patch).map_err(|why| verdict_error(&why.to_string()))?;
        let judged_sha256 = Some(Sha256::of(&judged.text)).filter(|_| !judged.text.is_empty());
        result.detail = verdict.reason.clone();
        if !verdict.is_accepted() {
            (result.patch_sha256, result.dropped) = (judged_sha256, judged.dropped);
            result.whole_sha256 = Some(verdict.patch_sha256);
            return Ok(InstanceOutcome::GateRejected);
        }
        let outcome = self.classify_by_tree(result)?;
        let is_the_accepted_patch = result.whole_sha256 == Some(verdict.patch_sha256)
            && result.patch_sha256 == judged_sha256
            && result.dropped == judged.dropped;
        match is_the_accepted_patch {
            true => Ok(outcome),
            false => Err(verdict_error("the tree does not hold the patch that the verdict names")),
        }
    }

    /// Reads the judgement from the receipt. Fails unless the receipt is intact, belongs to this
    /// run, and agrees with the exit status.
    fn judgement(&self) -> std::result::Result<Judgement, String> {
        let (receipt, exit) = (self.attempt.file(attempt::RECEIPT), self.end.exit);
        if !receipt.join("verdict.json").is_file() {
            return Err(format!("{exit} came with no verdict"));
        }
        let judgement = Receipt::open(&receipt).map_err(|error| error.to_string())?.judgement;
        let (verdict, EventSummary { run, last, .. }) = (&judgement.verdict, &self.events);
        if *run != verdict.run.to_string() || verdict.base_tree != self.start.base_tree {
            Err("the verdict is another run's".into())
        } else if last["type"] != "verdict" || last["tree"] != verdict.tree.as_str() {
            Err("the verdict is not the one that the run ended with".into())
        } else if verdict.is_accepted() == (exit == REJECTED) {
            Err(format!("the verdict goes against {exit}"))
        } else {
            Ok(judgement)
        }
    }
}

impl EventSummary {
    fn read(attempt: &AttemptFolder) -> Result<Self> {
        let mut events = Self::default();
        for line in files::json_lines::<Value>(&attempt.file(attempt::EVENTS))? {
            // The events of roles and subagents are nested in outer events. Take the innermost.
            let event = std::iter::successors(Some(&line), |it| it.get("event")).last();
            let event = event.unwrap_or(&line);
            match event["type"].as_str().unwrap_or_default() {
                "started" if events.run.is_null() => events.run = event["run"].clone(),
                "refused" => {
                    let cause = event["cause"].as_str().unwrap_or_default();
                    *events.refusals.entry(cause.into()).or_default() += 1;
                }
                "usage" => {
                    events.steps += 1;
                    events.usage += Usage::deserialize(&event["latest"]).unwrap_or_default();
                }
                _ => {}
            }
            events.last = line;
        }
        Ok(events)
    }

    fn error_message(&self, exit: Exit) -> String {
        match self.last["message"].as_str().filter(|_| self.last["type"] == "error") {
            Some(message) => format!("{exit}: {message}"),
            None => exit.to_string(),
        }
    }
}
