//! The lines of `--json` that come from the command line itself, and not from a library.

use proofmark_agent::permissions::{RefusalCause, RefusalCounts};
use proofmark_agent::{ConversationId, Limit};
use proofmark_bench::{self as bench, pilot};
use proofmark_exec::SandboxKind;
use proofmark_gate::{FindingId, RunId, Verdict};
use proofmark_model::Usage;
use proofmark_solve::{Delivery, RunStatus};
use schemars::JsonSchema;
use serde::Serialize;

use super::diagnosis::Diagnosis;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum JsonLine {
    /// A run has begun, and `receipt` is its folder.
    Started {
        run: String,
        receipt: String,
        checks: Vec<String>,
        model: Option<String>,
    },
    /// `verify --rerun` is about to run these commands, which come from the receipt.
    RerunStarted {
        commands: Vec<String>,
        sandbox: SandboxKind,
    },
    /// `verify` found the receipt signed by this allowed signer.
    Signed {
        signer: String,
    },
    Warning {
        message: String,
    },
    /// The result of `run`. The answer is the model's claim, and no evidence.
    Finished {
        answer: String,
        /// For `run --resume`.
        conversation: ConversationId,
        steps: u32,
        usage: Usage,
        refusals: RefusalCounts,
    },
    /// The result when a limit ends the work. `patch` holds the work so far, if there is any.
    Limit {
        limit: Limit,
        patch: Option<String>,
        /// For `run --resume`. Null in `solve`.
        conversation: Option<ConversationId>,
        /// For `resume`. Null in `run`.
        run: Option<RunId>,
        steps: u32,
        usage: Usage,
        refusals: RefusalCounts,
    },
    /// The result of `--tmux`, while the run goes on. `attach` is the command that shows it.
    Detached {
        run: RunId,
        attach: Vec<String>,
    },
    /// The result of `show`, `watch` and `finding list`.
    Run(Box<RunStatus>),
    /// The result of `show --patch`. Bytes that are not UTF-8 are replaced; the file has them.
    Patch {
        path: String,
        patch: String,
    },
    /// The result of `runs`, the latest first.
    Runs {
        runs: Vec<RunStatus>,
    },
    /// The result of `finding add` and `finding waive`.
    Finding {
        run: RunId,
        id: FindingId,
        waived: bool,
    },
    /// The result of `undo`: what the run was asked, and the files that are back. `redo` is a patch
    /// that brings the run's changes back.
    Undone {
        prompt: String,
        files: Vec<String>,
        /// Files that the user may have written last.
        left_alone: Vec<String>,
        redo: Option<String>,
    },
    /// The result of `clean`: the folders that it deleted, or with `--dry-run` would.
    Cleaned {
        folders: Vec<String>,
        dry_run: bool,
    },
    /// The result of `init`: the config file, and the commands that were detected.
    Initialized {
        path: String,
        checks: Vec<String>,
        build: Vec<String>,
        setup: Vec<String>,
    },
    /// The result of `init --hook`: the agent's settings, and whether they lacked the hooks.
    HookInstalled {
        agent: HookAgent,
        path: String,
        changed: bool,
    },
    /// The result of `hook pre-commit` when the commit changes no file.
    NothingStaged,
    /// The result of `completions` and `man`.
    Generated {
        text: String,
    },
    /// The result of `man --out`.
    ManPages {
        paths: Vec<String>,
    },
    /// The result of `permit`. A refusal's `reason` ends with the way forward.
    Permit {
        decision: PermitDecision,
        cause: Option<RefusalCause>,
        reason: String,
    },
    /// The result of `trust`.
    Trust {
        path: String,
        trusted: bool,
    },
    /// The result of `doctor`.
    Doctor {
        diagnoses: Vec<Diagnosis>,
    },
    /// The result of `bench run --dry-run`.
    BenchPlan(Box<bench::BenchPlan>),
    /// The result of `bench run`, `bench grade` and `bench report`.
    BenchReport(Box<bench::BenchReport>),
    /// The result of `bench compare`.
    BenchComparison(bench::BenchComparison),
    /// The result of `bench capture` and `bench validate`.
    BenchValidation(bench::BundleValidation),
    /// The result of `pilot run` and `pilot review`. `case` is a patch to review.
    PilotReview {
        unreviewed: usize,
        case: Option<pilot::PilotCase>,
    },
    /// The result of `pilot report`.
    PilotReport(Box<pilot::PilotReport>),
    /// The result when a command fails.
    Error {
        message: String,
        hint: Option<String>,
        exit_code: u8,
    },
}

/// The result of a command that judges.
#[derive(Serialize, JsonSchema)]
pub struct LastVerdict<'a> {
    #[serde(flatten)]
    verdict: &'a Verdict,
    /// Why an accepted patch did not go where it was meant to. Only with exit 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    not_delivered: Option<&'a str>,
}

impl<'a> LastVerdict<'a> {
    pub fn new(verdict: &'a Verdict, delivery: Option<&'a Delivery>) -> Self {
        let not_delivered = match delivery {
            Some(Delivery::Kept { reason }) => Some(reason.as_str()),
            _ => None,
        };
        Self { verdict, not_delivered }
    }
}

/// What a headless agent is answered.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Answer")]
pub enum PermitDecision {
    Allow,
    Deny,
}

/// An agent that can have the gate as its stop hook.
#[derive(Clone, Copy, clap::ValueEnum, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Peer")]
pub enum HookAgent {
    Claude,
    Codex,
}
