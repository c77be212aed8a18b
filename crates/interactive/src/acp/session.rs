//! The thread of one ACP session: opens the session, then handles its prompts in order.

use std::sync::OnceLock;
use std::sync::mpsc::Receiver;

use proofmark_agent::{ConversationId, Limit, VisibleMessage};
use proofmark_app::{CommandError, Context, Result};
use proofmark_exec::Cancel;
use serde_json::{Value, json};

use super::AcpServer;
use super::frontend::AcpFrontend;
use super::requests::{OpenSessionParams, Prompt};
use super::rpc::RpcError;
use crate::session::commands::SlashCommand;
use crate::session::mode::{ModeSwitch, PLAN};
use crate::session::{Frontend, LoadedProject, Session, TurnEnd, TurnHandle};

const MODES: [(&str, &str, &str); 5] = [
    ("ask", "Ask", "Asks before anything that changes a file"),
    ("auto", "Auto", "Asks only for what cannot be audited or undone"),
    (PLAN, "Plan", "Changes nothing, and answers with a plan"),
    ("read-only", "Read only", "Changes nothing"),
    ("yolo", "Yolo", "Never asks"),
];

/// Work for a session's thread. Each variant holds the JSON-RPC id to respond to.
pub enum SessionRequest {
    Prompt { request: Value, prompt: Prompt, cancel: Cancel },
    Replay(Value),
}

pub fn run(
    server: &AcpServer,
    request: &Value,
    id: &ConversationId,
    is_new: bool,
    open_params: OpenSessionParams,
    requests: Receiver<SessionRequest>,
    switch: &OnceLock<ModeSwitch>,
) {
    let rpc = &server.rpc;
    let mut session = match open(server, id, is_new, open_params) {
        Ok(session) => session,
        Err(error) => {
            drop(requests);
            return rpc.respond(request, Err(error.into()));
        }
    };
    switch.get_or_init(|| session.mode.clone());
    let frontend = |session: &Session, cancel| AcpFrontend::new(rpc, session, cancel);
    for work in [SessionRequest::Replay(request.clone())].into_iter().chain(requests) {
        match work {
            SessionRequest::Replay(request) => {
                let frontend = frontend(&session, Cancel::default());
                replay(&session, &frontend);
                rpc.respond(&request, Ok(json!({"sessionId": id, "modes": modes(&session)})));
                let commands: Vec<_> = session.slash_commands(&[]).iter().map(command).collect();
                frontend
                    .update("available_commands_update", json!({"availableCommands": commands}));
            }
            SessionRequest::Prompt { request, prompt: Prompt { line, images }, cancel } => {
                session.images = images;
                let (frontend, mode) = (frontend(&session, cancel.clone()), session.mode.get());
                session.warnings.drain(..).for_each(|warning| frontend.say(&warning));
                let turn_end =
                    session.handle_line(&line, TurnHandle { frontend: &frontend, cancel: &cancel });
                if session.mode.get() != mode {
                    frontend.update(
                        "current_mode_update",
                        json!({"currentModeId": session.mode.to_string()}),
                    );
                }
                let response =
                    turn_end.map(|turn_end| json!({"stopReason": stop_reason(turn_end)}));
                rpc.respond(&request, response.map_err(RpcError::from));
            }
        }
    }
}

fn open<'a>(
    server: &AcpServer<'a>,
    id: &ConversationId,
    is_new: bool,
    open_params: OpenSessionParams,
) -> Result<Session<'a>> {
    let cwd = open_params
        .cwd
        .canonicalize()
        .ok()
        .filter(|it| it.is_dir() && open_params.cwd.is_absolute());
    let cwd = cwd.ok_or_else(|| {
        CommandError::usage(
            format!("{} is no folder", open_params.cwd.display()),
            "Give an absolute path.",
        )
    })?;
    let project = LoadedProject::load(Context { cwd, ..Context::load(server.notices)? })?;
    let model = server.model.clone();
    let mut session = Session::open(project, model, &server.permissions, open_params.servers())?;
    match is_new {
        true => session.start_new(id.clone()),
        false => session.resume(id)?,
    }
    Ok(session)
}

fn replay(session: &Session, frontend: &AcpFrontend) {
    for message in session.conversation.iter().flat_map(|it| it.visible_messages()) {
        match message {
            VisibleMessage::User(text) => frontend.chunk("user_message_chunk", text),
            VisibleMessage::Model(text) => frontend.chunk("agent_message_chunk", text),
        }
    }
}

fn modes(session: &Session) -> Value {
    let all = MODES
        .map(|(id, name, description)| json!({"id": id, "name": name, "description": description}));
    json!({"currentModeId": session.mode.to_string(), "availableModes": all})
}

fn command(SlashCommand { name, arguments, description }: &SlashCommand) -> Value {
    let input = (!arguments.is_empty()).then(|| json!({"hint": arguments}));
    json!({"name": name, "description": description, "input": input})
}

fn stop_reason(turn_end: TurnEnd) -> &'static str {
    match turn_end {
        TurnEnd::Done => "end_turn",
        TurnEnd::Interrupted => "cancelled",
        TurnEnd::Limit(Limit::Steps | Limit::Time) => "max_turn_requests",
        TurnEnd::Limit(Limit::Cost | Limit::Context) => "max_tokens",
    }
}
