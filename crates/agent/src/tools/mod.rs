//! The tools: what the model is told of them, and from its request to a result.

mod ask_user;
mod background;
mod bash;
mod edit_file;
mod path;
mod read_file;
mod replace;
mod search;
mod seen;
mod withheld;
mod write_file;

use proofmark_exec::{self as exec, Cancel, Sandbox};
use proofmark_model::{Message, Tool, ToolCall};
use proofmark_secrets::{redact, redact_json};
use serde_json::{Map, Value, from_value};

use crate::excerpt::excerpt;
use crate::mcp::{self, Servers};
use crate::permissions::{Action, Permissions, Refusal};
use crate::subagent::Task;
use crate::{Budget, Error, Person, Question};
pub(crate) use background::Commands;
pub(crate) use path::ToolPath;
pub(crate) use seen::EditedLines;
pub(crate) use withheld::report_reverted;

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_SUMMARY_CHARS: usize = 120;

/// The same list in the same order for every turn and role, since it heads the cached prefix.
pub(crate) fn definitions(is_attended: bool, servers: &Servers) -> Vec<Tool> {
    let question = is_attended.then(ask_user::definition);
    built_in().into_iter().chain(question).chain(servers.definitions()).collect()
}

fn built_in() -> Vec<Tool> {
    serde_json::from_str(include_str!("definitions.json")).expect("the definitions are valid")
}

/// The arguments as JSON, or as a string of what the model wrote if that is not JSON.
pub(crate) fn arguments(request: &ToolCall) -> Value {
    serde_json::from_str(&redact_json(&request.arguments))
        .unwrap_or_else(|_| redact(&request.arguments).into())
}

/// What a call runs in.
pub(crate) struct Context<'a> {
    pub sandbox: &'a Sandbox,
    pub cancel: &'a Cancel,
    pub budget: &'a Budget,
    pub permissions: &'a Permissions,
    pub servers: &'a Servers,
    pub person: Option<&'a dyn Person>,
    pub background: &'a Commands,
    /// All that the model had before it when it made the call, and then its reply.
    pub messages: &'a [Message],
    pub edited_lines: &'a EditedLines,
    /// Unique in the conversation, so a background command's id never names an earlier one.
    pub call_number: u32,
}

impl Context<'_> {
    pub fn must_stop(&self) -> bool {
        self.cancel.is_cancelled() || self.budget.is_out_of_time()
    }
}

pub(crate) enum Failure {
    /// The model is told, and may try something else.
    Told(String),
    /// The call was not admitted, and none of it ran.
    Refused(Refusal),
    /// The work cannot go on.
    Fatal(Error),
}

impl Failure {
    pub fn not_run() -> Self {
        Failure::Told("Not run: the work was stopped first.".into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Fatal(error)
    }
}

impl From<exec::Error> for Failure {
    fn from(error: exec::Error) -> Self {
        match error {
            exec::Error::Request(_) | exec::Error::NotFound(_) => Failure::Told(error.to_string()),
            error => Failure::Fatal(error.into()),
        }
    }
}

/// A request of the model's, understood but not yet run.
pub(crate) enum Call {
    Bash(bash::Bash),
    ReadFile(read_file::ReadFile),
    WriteFile(write_file::WriteFile),
    EditFile(edit_file::EditFile),
    Grep(search::Grep),
    Glob(search::Glob),
    Background(background::Background),
    Task(Task),
    AskUser(Question),
    Server(mcp::Call),
    /// Says what is wrong with the request. Nothing is repaired: a guess could do harm.
    Malformed(String),
}

impl Call {
    pub fn parse(request: &ToolCall) -> Self {
        let name = request.name.as_str();
        let arguments = serde_json::from_str::<Map<_, _>>(&request.arguments).map(Value::Object);
        let call = match name {
            "bash" => arguments.and_then(from_value).map(Call::Bash),
            "read_file" => arguments.and_then(from_value).map(Call::ReadFile),
            "write_file" => arguments.and_then(from_value).map(Call::WriteFile),
            "edit_file" => arguments.and_then(from_value).map(Call::EditFile),
            "grep" => arguments.and_then(from_value).map(Call::Grep),
            "glob" => arguments.and_then(from_value).map(Call::Glob),
            "background" => arguments.and_then(from_value).map(Call::Background),
            "task" => arguments.and_then(from_value).map(Call::Task),
            "ask_user" => arguments.and_then(from_value).map(Call::AskUser),
            _ if name.starts_with(mcp::PREFIX) => arguments
                .and_then(from_value)
                .map(|arguments| Call::Server(mcp::Call { name: name.into(), arguments })),
            _ => {
                let names: Vec<_> = built_in().into_iter().map(|tool| tool.name).collect();
                let names = names.join(", ");
                Ok(Call::Malformed(format!("There is no tool {name:?}. The tools are {names}.")))
            }
        };
        call.unwrap_or_else(|error| {
            let problem = if error.is_eof() { "were cut short" } else { "are not valid" };
            Call::Malformed(format!(
                "Not run: the arguments {problem} ({error}). Call {name} again with one JSON \
                 object that fits its schema."
            ))
        })
    }

    pub fn is_valid(&self) -> bool {
        !matches!(self, Call::Malformed(_))
    }

    /// What it is about, in full.
    pub fn subject(&self) -> String {
        let subject = match self {
            Call::Bash(call) => &call.command,
            Call::ReadFile(call) => call.path.as_str(),
            Call::WriteFile(call) => call.path.as_str(),
            Call::EditFile(call) => call.path.as_str(),
            Call::Grep(call) => &call.pattern,
            Call::Glob(call) => call.pattern.as_str(),
            Call::Background(call) => &call.id.to_string(),
            Call::Task(call) => &call.prompt,
            Call::AskUser(call) => &call.question,
            Call::Server(call) => &Value::from(call.arguments.clone()).to_string(),
            Call::Malformed(_) => "(malformed call)",
        };
        subject.into()
    }

    /// One line for a person, safe to print on a terminal.
    pub fn summary(&self) -> String {
        let subject = redact(&self.subject()).into_owned();
        let subject = subject.trim();
        let line = subject.lines().next().unwrap_or_default();
        let shown: String = line.chars().take(MAX_SUMMARY_CHARS).collect();
        let ellipsis = if shown.len() < subject.len() { " …" } else { "" };
        shown.replace(char::is_control, " ") + ellipsis
    }

    /// Whether it may run side by side with others that do.
    pub fn only_reads(&self) -> bool {
        matches!(self, Call::ReadFile(_) | Call::Grep(_) | Call::Glob(_))
    }

    /// What the permissions must allow first.
    pub fn action(&self, sandbox: &Sandbox, servers: &Servers) -> Option<Action<'_>> {
        match self {
            Call::Bash(call) => Some(Action::Run(&call.command)),
            Call::ReadFile(call) => Some(Action::Read(call.path.resolve(sandbox))),
            Call::WriteFile(call) => Some(Action::Write(call.path.resolve(sandbox))),
            Call::EditFile(call) => Some(Action::Edit(call.path.resolve(sandbox))),
            Call::Grep(call) => Some(Action::Read(call.path.as_ref()?.resolve(sandbox))),
            Call::Server(mcp::Call { name, .. }) => {
                Some(Action::Call { tool: name, impact: servers.impact_of(name)? })
            }
            Call::Glob(_) | Call::Background(_) | Call::Task(_) => None,
            Call::AskUser(_) | Call::Malformed(_) => None,
        }
    }

    /// The file that it would change, with the text before and after. An edit that cannot be made
    /// fails here already, so that nobody is asked to approve it.
    pub fn preview(
        &self,
        context: &Context,
    ) -> Result<Option<(String, Option<String>, String)>, Failure> {
        let (sandbox, text) =
            (context.sandbox, |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
        let (path, old, new) = match self {
            Call::WriteFile(call) => {
                let (old, new) = call.before_and_after(context)?;
                (&call.path, old, new)
            }
            Call::EditFile(call) => {
                let (old, new) = call.before_and_after(sandbox).map_err(bounded)?;
                (&call.path, Some(old), text(&new))
            }
            _ => return Ok(None),
        };
        let path = sandbox.root().join(path.resolve(sandbox)).to_string_lossy().into();
        Ok(Some((path, old.as_deref().map(text), new)))
    }

    /// The call must have been admitted.
    pub fn run(self, context: &Context) -> Result<String, Failure> {
        if matches!(self, Call::Bash(_) | Call::Server(_)) {
            withheld::refuse_markers(&self.subject())?;
        }
        let notice = match &self {
            Call::Bash(call) => withheld::notice(&call.command, context.sandbox),
            Call::ReadFile(call) => withheld::notice(call.path.as_str(), context.sandbox),
            _ => String::new(),
        };
        let result = match self {
            Call::Bash(call) => call.run(context),
            Call::ReadFile(call) => call.run(context.sandbox),
            Call::WriteFile(call) => call.run(context),
            Call::EditFile(call) => call.run(context),
            Call::Grep(call) => call.run(context.sandbox, context.permissions),
            Call::Glob(call) => call.run(context.sandbox),
            Call::Background(call) => call.run(context),
            Call::AskUser(question) => ask_user::run(&question, context.person),
            Call::Server(call) => {
                context.sandbox.guarding(|| context.servers.call(call, context))?
            }
            Call::Task(_) => unreachable!("a subagent is started by its agent"),
            Call::Malformed(problem) => Err(Failure::Told(problem)),
        };
        let mut result = result.map(excerpt).map_err(bounded);
        if let Ok(output) | Err(Failure::Told(output)) = &mut result {
            *output += &notice;
        }
        result
    }
}

fn bounded(failure: Failure) -> Failure {
    match failure {
        Failure::Told(output) => Failure::Told(excerpt(output)),
        failure => failure,
    }
}
