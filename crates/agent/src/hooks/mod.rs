//! Runs the user's hooks: commands that run before a tool call, after one, or when the model stops.
//!
//! Hooks use the same settings format and the same input and output as in Claude Code and Codex.
//! They run in the agent's sandbox.

mod input;
mod matcher;
mod output;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use proofmark_exec::Job;
use proofmark_model::ToolCall;
use proofmark_secrets::redact;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracing::debug;

use crate::history::{ConversationLog, History};
use crate::permissions::{PermissionMode, Permissions};
use crate::turn::TurnContext;
use crate::{Budget, ConversationId, Error, Event};
pub(crate) use output::HookObjection;
use output::HookOutput;

const DEFAULT_SECONDS: f64 = 600.0;

/// All configured hooks, in the order in which they run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hooks(pub Vec<Hook>);

/// A shell command, and the event that triggers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    #[serde(rename = "moment")]
    pub event: HookEvent,
    /// The names of tools, or a regular expression for them. An empty one matches every tool.
    pub matcher: String,
    /// A permission rule that the call must match too.
    #[serde(default, rename = "if", skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    pub command: String,
    pub timeout: Duration,
}

/// When a hook runs. The variants have the names that settings files use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookEvent {
    PreToolUse,
    PostToolUse,
    Stop,
}

/// What hooks need to know about the conversation and turn that they run for.
#[derive(Clone, Copy)]
pub(crate) struct HookContext<'a> {
    pub conversation: Option<&'a ConversationId>,
    pub budget: &'a Budget,
    /// In `read-only` mode only `PreToolUse` hooks run, since other hooks are often formatters that
    /// change files.
    pub is_read_only: bool,
    pub turn: TurnContext<'a>,
}

impl<'a> HookContext<'a> {
    pub fn new(
        history: &'a History,
        budget: &'a Budget,
        permissions: &Permissions,
        turn: TurnContext<'a>,
    ) -> Self {
        let is_read_only = permissions.mode() == PermissionMode::ReadOnly;
        Self { conversation: history.log().map(ConversationLog::id), budget, is_read_only, turn }
    }
}

/// A settings file. `hooks` maps the name of an event to a list of [`MatcherGroup`]s.
#[derive(Deserialize)]
struct HookSettingsFile {
    #[serde(default)]
    hooks: BTreeMap<String, Value>,
}

/// The hooks in a settings file that share one matcher.
#[derive(Deserialize)]
struct MatcherGroup {
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

/// One hook in a settings file.
#[derive(Deserialize)]
struct Handler {
    command: Option<String>,
    /// If this is present, `command` is the name of a program, not a line for the shell.
    args: Option<Vec<String>>,
    timeout: Option<f64>,
    r#if: Option<String>,
}

/// What the `PostToolUse` hooks said of one call.
#[derive(Default)]
pub(crate) struct AfterTool {
    /// The messages to add to the call's result.
    pub messages: Vec<String>,
    /// Set if a hook has ended the turn.
    pub stop_reason: Option<String>,
}

impl Hooks {
    /// Parses a JSON settings file. Unknown keys, unsupported events and hooks that are not
    /// commands are ignored, since the file may have been written for another agent.
    pub fn parse(json: &str) -> Result<Self, String> {
        let mut settings: HookSettingsFile =
            serde_json::from_str(json).map_err(|it| it.to_string())?;
        let mut hooks = Vec::new();
        for event in [HookEvent::PreToolUse, HookEvent::PostToolUse, HookEvent::Stop] {
            let Some(groups) = settings.hooks.remove(&event.to_string()) else { continue };
            let groups: Vec<MatcherGroup> =
                serde_json::from_value(groups).map_err(|it| format!("hooks.{event}: {it}"))?;
            for MatcherGroup { matcher, hooks: handlers } in groups {
                let matcher = matcher.filter(|it| it != "*" && event != HookEvent::Stop);
                let matcher = matcher.unwrap_or_default();
                Regex::new(&matcher)
                    .map_err(|_| format!("`{matcher}` is no regular expression"))?;
                for Handler { command, args, timeout, r#if: condition } in handlers {
                    let Some(command) = command else { continue };
                    let command = args.map_or(command.clone(), |it| shell_line(command, it));
                    let timeout = Duration::try_from_secs_f64(timeout.unwrap_or(DEFAULT_SECONDS))
                        .map_err(|_| "a hook's timeout is a number of seconds")?;
                    hooks.push(Hook {
                        event,
                        matcher: matcher.clone(),
                        condition,
                        command,
                        timeout,
                    });
                }
            }
        }
        Ok(Self(hooks))
    }

    /// Runs the `PreToolUse` hooks, and returns the strongest objection that any of them raised.
    pub(crate) fn before_tool(
        &self,
        request: &ToolCall,
        context: HookContext,
    ) -> Result<Option<HookObjection>, Error> {
        let input_fields = || input::of_call(request, context.turn.sandbox);
        let outputs = self.run(HookEvent::PreToolUse, Some(request), input_fields, context)?;
        Ok(outputs.into_iter().filter_map(|output| output.objection).min())
    }

    /// Runs the `PostToolUse` hooks.
    pub(crate) fn after_tool(
        &self,
        request: &ToolCall,
        (ok, output): (bool, &str),
        context: HookContext,
    ) -> Result<AfterTool, Error> {
        let input_fields = || {
            let mut input_fields = input::of_call(request, context.turn.sandbox);
            input_fields["tool_response"] = json!({"success": ok, "output": output});
            input_fields
        };
        let outputs = self.run(HookEvent::PostToolUse, Some(request), input_fields, context)?;
        let mut said = AfterTool::default();
        for HookOutput { objection, context, .. } in outputs {
            match objection {
                Some(HookObjection::Stop(reason)) => said.stop_reason = Some(reason),
                other => said.messages.extend(other.map(HookObjection::reason)),
            }
            said.messages.extend(context);
        }
        Ok(said)
    }

    /// Runs the `Stop` hooks, and returns their reasons for sending the model back to work, if any.
    pub(crate) fn at_stop(
        &self,
        answer: &str,
        was_blocked: bool,
        context: HookContext,
    ) -> Result<Vec<String>, Error> {
        let input_fields =
            || json!({"last_assistant_message": answer, "stop_hook_active": was_blocked});
        let outputs = self.run(HookEvent::Stop, None, input_fields, context)?;
        let objections: Vec<_> = outputs.into_iter().filter_map(|it| it.objection).collect();
        if let Some(HookObjection::Stop(reason)) = objections.iter().min() {
            (context.turn.events)(Event::Notice {
                message: format!("A hook ends the turn: {reason}"),
            });
            return Ok(Vec::new());
        }
        Ok(objections.into_iter().map(HookObjection::reason).collect())
    }

    fn run(
        &self,
        event: HookEvent,
        request: Option<&ToolCall>,
        input_fields: impl Fn() -> Value,
        HookContext { conversation, budget, is_read_only, turn }: HookContext,
    ) -> Result<Vec<HookOutput>, Error> {
        let TurnContext { sandbox, cancel, events } = turn;
        let mut outputs = Vec::new();
        if is_read_only && event != HookEvent::PreToolUse {
            return Ok(outputs);
        }
        let is_due = |hook: &&Hook| {
            hook.event == event
                && request.map_or(hook.condition.is_none(), |it| hook.is_for(it, sandbox))
        };
        for hook in self.0.iter().filter(is_due) {
            let tool = request.map(|it| &it.name);
            let mut input = input_fields();
            input["hook_event_name"] = event.to_string().into();
            input["session_id"] = json!(conversation);
            input["cwd"] = sandbox.cwd().to_string_lossy().into();
            let timeout = budget.time_left().map_or(hook.timeout, |left| left.min(hook.timeout));
            let script = format!("cd \"$CLAUDE_PROJECT_DIR\" || exit\n{}", hook.command);
            let job = Job::shell(script).timeout(timeout);
            let job = job.env("CLAUDE_PROJECT_DIR", sandbox.root());
            debug!(%event, tool, command = &*redact(&hook.command), ?timeout, "starting a hook");
            let finished = sandbox.exchange(&job, input.to_string().into(), cancel)?;
            let output = HookOutput::of(&finished);
            let objected = output.as_ref().is_ok_and(|output| output.objection.is_some());
            debug!(%event, exit = %finished.exit, failed = output.is_err(), objected, "a hook ended");
            match output {
                Ok(output) => {
                    output
                        .notice
                        .iter()
                        .for_each(|it| events(Event::Notice { message: redact(it).into() }));
                    outputs.push(output)
                }
                Err(problem) => {
                    events(Event::HookFailed { command: hook.command.clone(), problem })
                }
            }
        }
        Ok(outputs)
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Quotes a program and its arguments for the shell, so that only `${CLAUDE_PROJECT_DIR}` expands.
fn shell_line(program: String, arguments: Vec<String>) -> String {
    const FOLDER: &str = "${CLAUDE_PROJECT_DIR}";
    let quoted = |word: String| {
        let word = word.replace('\'', r"'\''").replace(FOLDER, &format!("'\"{FOLDER}\"'"));
        format!("'{word}'")
    };
    [program].into_iter().chain(arguments).map(quoted).collect::<Vec<_>>().join(" ")
}
