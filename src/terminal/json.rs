//! The lines of `--json` that come from the command line itself, and not from a library.

use proofmark_agent::permissions::{RefusalCause, RefusalCounts};
use proofmark_agent::{ConversationId, Limit};
use proofmark_bench::{self as bench, pilot};
use proofmark_exec::SandboxKind;
use proofmark_gate::review::ProbeRun;
use proofmark_gate::{FindingId, RunId, Verdict};
use proofmark_model::Usage;
use proofmark_solve::{Delivery, RunStatus};
use schemars::JsonSchema;
use serde::Serialize;

use super::diagnosis::Diagnosis;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum JsonLine {
    /// A run has begun. `receipt` is the folder that its receipt is written to.
    Started {
        run: String,
        receipt: String,
        checks: Vec<String>,
        model: Option<String>,
    },
    /// `verify --rerun` or `probe` is about to run these commands, which come from the receipt.
    RerunStarted {
        commands: Vec<String>,
        sandbox: SandboxKind,
    },
    /// The result of `probe`. `working_tree` is null if that is the old or the new code.
    Probed {
        old: ProbeRun,
        new: ProbeRun,
        working_tree: Option<ProbeRun>,
    },
    /// `verify` found the receipt signed by this allowed signer.
    Signed {
        signer: String,
    },
    Warning {
        message: String,
    },
    /// The result of `run`. `answer` is the model's final message, which nothing has verified.
    Finished {
        answer: String,
        /// The id to pass to `run --resume`.
        conversation: ConversationId,
        steps: u32,
        usage: Usage,
        refusals: RefusalCounts,
    },
    /// The result when a limit ends the work. `patch` holds the work so far, if there is any.
    Limit {
        limit: Limit,
        patch: Option<String>,
        /// The id to pass to `run --resume`. Null for `solve`.
        conversation: Option<ConversationId>,
        /// The id to pass to `resume`. Null for `run`.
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
    /// The result of `show --patch`. In `patch`, bytes that are not UTF-8 are replaced. The file at
    /// `path` has the exact bytes.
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
    /// The result of `undo`: the prompt of the run that was undone, and the files that were
    /// restored. `redo` is a patch that applies the run's changes again.
    Undone {
        prompt: String,
        files: Vec<String>,
        /// Files that were not restored, because the user may have been the last to write them.
        left_alone: Vec<String>,
        redo: Option<String>,
    },
    /// The result of `clean`: the folders that were deleted, or that would be without `--dry-run`.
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
    /// The result of `init --hook`. `path` is the agent's settings file, and `changed` is false if
    /// it already had the hooks.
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
    /// The result of `permit`. For a refusal, `reason` ends with what to do instead.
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
        /// With `--live`: a text for a bug report, with no key, path or private address.
        #[serde(skip_serializing_if = "Option::is_none")]
        report: Option<String>,
    },
    /// The result of `bench run --dry-run`.
    BenchPlan(Box<bench::BenchPlan>),
    /// The result of `bench run`, `bench grade` and `bench report`.
    BenchReport(Box<bench::BenchReport>),
    /// The result of `bench compare`.
    BenchComparison(bench::BenchComparison),
    /// The result of `bench capture` and `bench validate`.
    BenchValidation(bench::BundleValidation),
    /// The result of `bench review`.
    ReviewAccuracy(Box<bench::ReviewAccuracy>),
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

/// The verdict, as the last line of a command that runs the gate or verifies a receipt.
#[derive(Serialize, JsonSchema)]
pub struct LastVerdict<'a> {
    #[serde(flatten)]
    verdict: &'a Verdict,
    /// Why an accepted patch could not be applied or committed. Set only with exit code 5.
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

/// Whether an agent may run the command when there is no user to ask.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Answer")]
pub enum PermitDecision {
    Allow,
    Deny,
}

/// A coding agent in which the gate can be installed as a stop hook.
#[derive(Clone, Copy, clap::ValueEnum, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Peer")]
pub enum HookAgent {
    Claude,
    Codex,
}
