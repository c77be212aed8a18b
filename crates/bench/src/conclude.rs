//! From an attempt's files to its outcome. Whatever is not plainly a submission or a rejection
//! is an error.

use std::collections::BTreeMap;

use proofmark_exec::Exit;
use proofmark_gate::{Judgement, Receipt};
use proofmark_model::Usage;
use proofmark_repo::Sha256;
use serde::Deserialize;
use serde_json::Value;

use crate::attempt::{self, Attempt, Collected, Conclusion, Ending, Setting};
use crate::relay::Meter;
use crate::{Kind, Limit, Outcome, Result, files, patch};

// The documented exit codes. The solver may be another release, so they are not taken from ours.
const ACCEPTED: Exit = Exit::Code(0);
const FAILED: Exit = Exit::Code(1);
const REJECTED: Exit = Exit::Code(3);
const AT_ITS_OWN_LIMIT: Exit = Exit::Code(4);
const UNDELIVERED: Exit = Exit::Code(5);

/// What the arm's own events say.
#[derive(Default)]
struct Said {
    run: Value,
    last: Value,
    refusals: BTreeMap<String, u32>,
    steps: u32,
    usage: Usage,
}

type Ruling = std::result::Result<Outcome, (Outcome, String)>;

pub(crate) fn conclude(attempt: &Attempt, arm: Kind) -> Result<Conclusion> {
    let meter = Meter::of_tape(&attempt.file(attempt::TAPE))?;
    let fault = attempt.file(attempt::FAULT);
    if !fault.exists() {
        return by_its_ending(attempt, arm, Some(meter));
    }
    Ok(Conclusion {
        outcome: Outcome::InfrastructureError,
        detail: String::from_utf8_lossy(&files::read(&fault)?).into(),
        steps: meter.steps,
        usage: meter.usage,
        ..Conclusion::default()
    })
}

/// With no relay, as in a pilot or another's harness: what it used is the command's own word.
pub(crate) fn conclude_unmetered(attempt: &Attempt, arm: Kind) -> Result<Conclusion> {
    by_its_ending(attempt, arm, None)
}

fn by_its_ending(attempt: &Attempt, arm: Kind, meter: Option<Meter>) -> Result<Conclusion> {
    let case = Case {
        attempt,
        setting: files::read_json(&attempt.file(attempt::SETTING))?,
        ending: files::read_json(&attempt.file(attempt::ENDING))?,
        said: Said::during(attempt)?,
    };
    let Case { ending: Ending { exit, duration_ms, .. }, said, .. } = &case;
    let meter = meter.unwrap_or(Meter { steps: said.steps, usage: said.usage, ..Meter::default() });
    let mut conclusion = Conclusion {
        limit: match *exit {
            Exit::TimedOut => Some(Limit::Time),
            AT_ITS_OWN_LIMIT => Limit::deserialize(&said.last["limit"]).ok(),
            _ => meter.limit,
        },
        steps: meter.steps,
        usage: meter.usage,
        refusals: said.refusals.clone(),
        duration_ms: *duration_ms,
        ..Conclusion::default()
    };
    let ruling = match (*exit, conclusion.limit, meter.provider_fault) {
        (ACCEPTED | REJECTED | UNDELIVERED, ..) if arm.is_gated() => {
            case.by_its_verdict(&mut conclusion)
        }
        (_, Some(limit), _) if arm.is_gated() => {
            Err((Outcome::LimitError, format!("the {limit} limit came before a verdict")))
        }
        (ACCEPTED, ..) | (_, Some(_), _) => case.what_is_left(&mut conclusion),
        (FAILED, _, Some(fault)) => {
            Err((Outcome::InfrastructureError, format!("the provider failed: {fault}")))
        }
        (exit, ..) => Err((Outcome::SolverError, said.complaint(exit))),
    };
    Ok(match ruling {
        Ok(outcome) => Conclusion { outcome, ..conclusion },
        Err((outcome, detail)) => Conclusion { outcome, detail, patch_sha256: None, ..conclusion },
    })
}

struct Case<'a> {
    attempt: &'a Attempt,
    setting: Setting,
    ending: Ending,
    said: Said,
}

impl Case<'_> {
    fn what_is_left(&self, conclusion: &mut Conclusion) -> Ruling {
        let (whole, text, dropped) = match &self.ending.patch {
            Collected::Read { whole_sha256, text_sha256, dropped } => {
                (whole_sha256, text_sha256, dropped)
            }
            Collected::Unreadable(why) => return Err((Outcome::PatchError, why.clone())),
        };
        let stored = Sha256::of_file(&self.attempt.file(attempt::PATCH)).ok();
        if stored.as_ref() != Some(text) {
            return Err((
                Outcome::PatchError,
                "the stored patch is not the one that was read".into(),
            ));
        }
        (conclusion.whole_sha256, conclusion.dropped) = (Some(whole.clone()), dropped.clone());
        conclusion.patch_sha256 = stored.filter(|stored| *stored != Sha256::of(""));
        Ok(if conclusion.patch_sha256.is_some() { Outcome::Submitted } else { Outcome::NoPatch })
    }

    fn by_its_verdict(&self, conclusion: &mut Conclusion) -> Ruling {
        let unsound = |why: &str| (Outcome::VerdictError, why.to_owned());
        let Judgement { verdict, patch, .. } = self.judgement().map_err(|why| unsound(&why))?;
        let judged = patch::without_binaries(&patch).map_err(|why| unsound(&why.to_string()))?;
        let judged_sha256 = Some(Sha256::of(&judged.text)).filter(|_| !judged.text.is_empty());
        conclusion.detail = verdict.reason.clone();
        if !verdict.is_accepted() {
            (conclusion.patch_sha256, conclusion.dropped) = (judged_sha256, judged.dropped);
            conclusion.whole_sha256 = Some(verdict.patch_sha256);
            return Ok(Outcome::GateRejected);
        }
        let outcome = self.what_is_left(conclusion)?;
        let is_the_accepted_patch = conclusion.whole_sha256 == Some(verdict.patch_sha256)
            && conclusion.patch_sha256 == judged_sha256
            && conclusion.dropped == judged.dropped;
        match is_the_accepted_patch {
            true => Ok(outcome),
            false => Err(unsound("the tree does not hold the patch that the verdict names")),
        }
    }

    /// The receipt's judgement, if it is whole, of this run, and agrees with the exit status.
    fn judgement(&self) -> std::result::Result<Judgement, String> {
        let (receipt, exit) = (self.attempt.file(attempt::RECEIPT), self.ending.exit);
        if !receipt.join("verdict.json").is_file() {
            return Err(format!("{exit} came with no verdict"));
        }
        let judgement = Receipt::open(&receipt).map_err(|error| error.to_string())?.judgement;
        let (verdict, Said { run, last, .. }) = (&judgement.verdict, &self.said);
        if *run != verdict.run.to_string() || verdict.base_tree != self.setting.base_tree {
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

impl Said {
    fn during(attempt: &Attempt) -> Result<Self> {
        let mut said = Self::default();
        for line in files::json_lines::<Value>(&attempt.file(attempt::EVENTS))? {
            // A role's or a subagent's event is wrapped in another.
            let event = std::iter::successors(Some(&line), |it| it.get("event")).last();
            let event = event.unwrap_or(&line);
            match event["type"].as_str().unwrap_or_default() {
                "started" if said.run.is_null() => said.run = event["run"].clone(),
                "refused" => {
                    let cause = event["cause"].as_str().unwrap_or_default();
                    *said.refusals.entry(cause.into()).or_default() += 1;
                }
                "usage" => {
                    said.steps += 1;
                    said.usage += Usage::deserialize(&event["latest"]).unwrap_or_default();
                }
                _ => {}
            }
            said.last = line;
        }
        Ok(said)
    }

    fn complaint(&self, exit: Exit) -> String {
        match self.last["message"].as_str().filter(|_| self.last["type"] == "error") {
            Some(message) => format!("{exit}: {message}"),
            None => exit.to_string(),
        }
    }
}
