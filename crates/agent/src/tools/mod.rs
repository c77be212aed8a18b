//! The agent's tools: their definitions, and the parsing and running of a call.
//!
//! To add a tool, describe it in `definitions.json`, write a file with its arguments and a `run`
//! method (`bash.rs` is a short example), and add a variant to [`ParsedCall`] and a line to
//! [`ParsedCall::parse`]. The compiler then points to the other matches, including
//! [`ParsedCall::action`], which says what permission the tool needs. A new definition changes the
//! prompt, so the golden files must be updated.

mod ask_user;
mod background;
mod background_commands;
mod bash;
mod context;
mod edit_file;
mod error;
mod full_output;
mod live_output;
mod overwrite_check;
mod path;
mod read_file;
mod replace;
mod sandbox_notices;
mod search;
mod write_file;

use proofmark_exec::Sandbox;
use proofmark_model::{ToolCall, ToolDefinition};
use proofmark_secrets::{redact, redact_json};
use serde::Deserialize;
use serde_json::{Map, Value, from_value};

use crate::UserQuestion;
use crate::excerpt::{MAX_BYTES, excerpt};
use crate::mcp::{self, McpServers};
use crate::permissions::{MCP_TOOL_PREFIX, ToolAction};
pub(crate) use background_commands::BackgroundCommands;
pub(crate) use bash::run_command;
pub(crate) use context::ToolContext;
pub(crate) use error::ToolError;
use full_output::FullOutput;
use live_output::OnTail;
pub use live_output::visible_lines;
pub(crate) use overwrite_check::EditedLines;
pub(crate) use path::ToolPath;
pub(crate) use sandbox_notices::report_reverted;

const MAX_SUMMARY_CHARS: usize = 120;

/// The tools to offer the model. The list and its order stay the same for every turn and role,
/// because providers cache requests by prefix and the tools come first.
pub(crate) fn definitions(is_interactive: bool, servers: &McpServers) -> Vec<ToolDefinition> {
    let question = is_interactive.then(ask_user::definition);
    built_in().into_iter().chain(question).chain(servers.definitions()).collect()
}

fn built_in() -> Vec<ToolDefinition> {
    serde_json::from_str(include_str!("definitions.json")).expect("the definitions are valid")
}

/// A call's redacted arguments as JSON, or as a string if the model did not write valid JSON.
pub(crate) fn arguments(request: &ToolCall) -> Value {
    serde_json::from_str(&redact_json(&request.arguments))
        .unwrap_or_else(|_| redact(&request.arguments).into())
}

/// The arguments of the `task` tool, which `subagent.rs` runs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TaskArguments {
    pub prompt: String,
}

/// A tool call whose arguments have been parsed, and which has not run yet.
pub(crate) enum ParsedCall {
    Bash(bash::Bash),
    ReadFile(read_file::ReadFile),
    WriteFile(write_file::WriteFile),
    EditFile(edit_file::EditFile),
    Grep(search::Grep),
    Glob(search::Glob),
    Background(background::BackgroundCall),
    Task(TaskArguments),
    AskUser(UserQuestion),
    Server(mcp::McpCall),
    /// A call that could not be parsed, with a message for the model. Arguments are never repaired,
    /// since a wrong guess could do harm.
    Malformed(String),
}

impl ParsedCall {
    pub fn parse(request: &ToolCall) -> Self {
        let name = request.name.as_str();
        let arguments = serde_json::from_str::<Map<_, _>>(&request.arguments).map(Value::Object);
        let call = match name {
            "bash" => arguments.and_then(from_value).map(ParsedCall::Bash),
            "read_file" => arguments.and_then(from_value).map(ParsedCall::ReadFile),
            "write_file" => arguments.and_then(from_value).map(ParsedCall::WriteFile),
            "edit_file" => arguments.and_then(from_value).map(ParsedCall::EditFile),
            "grep" => arguments.and_then(from_value).map(ParsedCall::Grep),
            "glob" => arguments.and_then(from_value).map(ParsedCall::Glob),
            "background" => arguments.and_then(from_value).map(ParsedCall::Background),
            "task" => arguments.and_then(from_value).map(ParsedCall::Task),
            "ask_user" => arguments.and_then(from_value).map(ParsedCall::AskUser),
            _ if name.starts_with(MCP_TOOL_PREFIX) => arguments
                .and_then(from_value)
                .map(|arguments| ParsedCall::Server(mcp::McpCall { name: name.into(), arguments })),
            _ => {
                let names: Vec<_> = built_in().into_iter().map(|tool| tool.name).collect();
                let names = names.join(", ");
                Ok(ParsedCall::Malformed(format!(
                    "There is no tool {name:?}. The tools are {names}."
                )))
            }
        };
        call.unwrap_or_else(|error| {
            let problem = if error.is_eof() { "were cut short" } else { "are not valid" };
            ParsedCall::Malformed(format!(
                "Not run: the arguments {problem} ({error}). Call {name} again with one JSON \
                 object that fits its schema."
            ))
        })
    }

    pub fn is_valid(&self) -> bool {
        !matches!(self, ParsedCall::Malformed(_))
    }

    /// The call's main argument in full, such as its command, path or pattern.
    pub fn subject(&self) -> String {
        let subject = match self {
            ParsedCall::Bash(call) => &call.command,
            ParsedCall::ReadFile(call) => call.path.as_str(),
            ParsedCall::WriteFile(call) => call.path.as_str(),
            ParsedCall::EditFile(call) => call.path.as_str(),
            ParsedCall::Grep(call) => &call.pattern,
            ParsedCall::Glob(call) => call.pattern.as_str(),
            ParsedCall::Background(call) => &call.id.to_string(),
            ParsedCall::Task(call) => &call.prompt,
            ParsedCall::AskUser(call) => &call.question,
            ParsedCall::Server(call) => &Value::from(call.arguments.clone()).to_string(),
            ParsedCall::Malformed(_) => "(malformed call)",
        };
        subject.into()
    }

    /// The subject as one short, redacted line that is safe to print on a terminal.
    pub fn summary(&self) -> String {
        let subject = redact(&self.subject()).into_owned();
        let subject = subject.trim();
        let line = subject.lines().next().unwrap_or_default();
        let shown: String = line.chars().take(MAX_SUMMARY_CHARS).collect();
        let ellipsis = if shown.len() < subject.len() { " …" } else { "" };
        shown.replace(char::is_control, " ") + ellipsis
    }

    /// Whether the call only reads, and so may run in parallel with other such calls.
    pub fn only_reads(&self) -> bool {
        matches!(self, ParsedCall::ReadFile(_) | ParsedCall::Grep(_) | ParsedCall::Glob(_))
    }

    /// The action that the permissions must allow before the call runs, or `None` if it needs no
    /// permission.
    pub fn action(&self, sandbox: &Sandbox, servers: &McpServers) -> Option<ToolAction<'_>> {
        match self {
            ParsedCall::Bash(call) => Some(ToolAction::Run(&call.command)),
            ParsedCall::ReadFile(call) => Some(ToolAction::Read(call.path.resolve(sandbox))),
            ParsedCall::WriteFile(call) => Some(ToolAction::Write(call.path.resolve(sandbox))),
            ParsedCall::EditFile(call) => Some(ToolAction::Edit(call.path.resolve(sandbox))),
            ParsedCall::Grep(call) => Some(ToolAction::Read(call.path.as_ref()?.resolve(sandbox))),
            ParsedCall::Server(mcp::McpCall { name, .. }) => {
                Some(ToolAction::Call { tool: name, impact: servers.impact_of(name)? })
            }
            ParsedCall::Glob(_) | ParsedCall::Background(_) | ParsedCall::Task(_) => None,
            ParsedCall::AskUser(_) | ParsedCall::Malformed(_) => None,
        }
    }

    /// For a call that writes a file, the file's path and its text before and after. An edit that
    /// cannot be made fails here, so that the user is not asked to approve it.
    pub fn preview(
        &self,
        context: &ToolContext,
    ) -> Result<Option<(String, Option<String>, String)>, ToolError> {
        let (sandbox, text) =
            (context.sandbox, |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
        let (path, old, new) = match self {
            ParsedCall::WriteFile(call) => {
                let (old, new) = call.before_and_after(context)?;
                (&call.path, old, new)
            }
            ParsedCall::EditFile(call) => {
                let (old, new) = call.before_and_after(sandbox).map_err(bounded)?;
                (&call.path, Some(old), text(&new.file))
            }
            _ => return Ok(None),
        };
        let path = sandbox.cwd().join(path.resolve(sandbox)).to_string_lossy().into();
        Ok(Some((path, old.as_deref().map(text), new)))
    }

    /// Runs the call, which must already have passed `authorize`. Long output is shortened.
    pub fn run(self, context: &ToolContext, on_tail: OnTail) -> Result<String, ToolError> {
        if matches!(self, ParsedCall::Bash(_) | ParsedCall::Server(_)) {
            sandbox_notices::refuse_markers(&self.subject())?;
        }
        let notice = match &self {
            ParsedCall::Bash(call) => sandbox_notices::notice(&call.command, context.sandbox),
            ParsedCall::ReadFile(call) => {
                sandbox_notices::notice(call.path.as_str(), context.sandbox)
            }
            _ => String::new(),
        };
        let mut result = match self {
            ParsedCall::Bash(call) => call.run(context, on_tail),
            ParsedCall::ReadFile(call) => call.run(context),
            ParsedCall::WriteFile(call) => call.run(context),
            ParsedCall::EditFile(call) => call.run(context),
            ParsedCall::Grep(call) => call.run(context.sandbox, context.permissions),
            ParsedCall::Glob(call) => call.run(context.sandbox),
            ParsedCall::Background(call) => call.run(context),
            ParsedCall::AskUser(question) => ask_user::run(&question, context.user),
            ParsedCall::Server(call) => {
                let send = || context.servers.call(call, &|| context.must_stop());
                context.sandbox.with_guard(send)?.map_err(ToolError::Recoverable)
            }
            ParsedCall::Task(_) => unreachable!("a subagent is started by its agent"),
            ParsedCall::Malformed(problem) => Err(ToolError::Recoverable(problem)),
        };
        if let Ok(output) | Err(ToolError::Recoverable(output)) = &mut result {
            *output = shortened(std::mem::take(output), context.sandbox) + &notice;
        }
        result
    }
}

/// Cuts the middle out of a long output, and says in which file the whole of it is.
fn shortened(output: String, sandbox: &Sandbox) -> String {
    let mut full = FullOutput::new(sandbox.scratch());
    if output.len() > MAX_BYTES {
        full.push(redact(&output).as_bytes());
    }
    full.point_to_file(excerpt(output))
}

fn bounded(failure: ToolError) -> ToolError {
    match failure {
        ToolError::Recoverable(output) => ToolError::Recoverable(excerpt(output)),
        failure => failure,
    }
}
