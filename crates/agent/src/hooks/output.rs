//! Interprets a hook's exit status and output.

use proofmark_exec::{Exit, PipedOutput};
use serde::Deserialize;

const BLOCK: Exit = Exit::Code(2);

/// What one hook had to say.
#[derive(Default)]
pub(super) struct HookOutput {
    pub objection: Option<HookObjection>,
    /// Extra text that the hook wants the model to read.
    pub context: Option<String>,
    /// Text that the hook wants the user to read.
    pub notice: Option<String>,
}

/// A hook's demand to end the turn, to block an action or to ask the user first, with the hook's
/// reason. The minimum of several objections is the strongest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HookObjection {
    Stop(String),
    Block(String),
    Ask(String),
}

/// The JSON that a hook may print on stdout.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonOutput {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    hook_specific_output: HookSpecificOutput,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HookSpecificOutput {
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    additional_context: Option<String>,
}

impl HookOutput {
    /// Exit status 2 blocks, and status 0 may come with JSON. Any other status returns an error
    /// that describes the failure. A failed hook blocks nothing.
    pub fn of(PipedOutput { exit, stdout, stderr, .. }: &PipedOutput) -> Result<Self, String> {
        if *exit == BLOCK {
            return Ok(Self {
                objection: Some(HookObjection::Block(reason(stderr))),
                ..Self::default()
            });
        }
        if !exit.success() {
            let last_line = stderr.lines().rfind(|line| !line.trim().is_empty());
            return Err(last_line.map_or(exit.to_string(), |words| format!("{exit}: {words}")));
        }
        let output: JsonOutput = serde_json::from_str(stdout).unwrap_or_default();
        let specific = output.hook_specific_output;
        let why =
            reason(&specific.permission_decision_reason.or(output.reason).unwrap_or_default());
        let objection = match specific.permission_decision.or(output.decision).as_deref() {
            _ if output.r#continue == Some(false) => {
                Some(HookObjection::Stop(reason(&output.stop_reason.unwrap_or_default())))
            }
            Some("deny" | "block") => Some(HookObjection::Block(why)),
            Some("ask") => Some(HookObjection::Ask(why)),
            _ => None,
        };
        Ok(Self { objection, context: specific.additional_context, notice: output.system_message })
    }
}

impl HookObjection {
    pub fn reason(self) -> String {
        let (Self::Stop(reason) | Self::Block(reason) | Self::Ask(reason)) = self;
        reason
    }
}

fn reason(words: &str) -> String {
    if words.trim().is_empty() { "It gave no reason." } else { words.trim() }.into()
}
