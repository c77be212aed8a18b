//! The thread of one ACP session: opens the session, then handles its prompts in order.

use std::sync::OnceLock;
use std::sync::mpsc::Receiver;

use proofmark_agent::{ConversationId, Limit, VisibleMessage};
use proofmark_app::{CommandError, Context, Result};
use proofmark_exec::Cancel;
use serde_json::{Value, json};

use super::AcpServer;
use super::editor::AcpFrontend;
use super::requests::OpenSessionParams;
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
    Prompt { request: Value, line: String, cancel: Cancel },
    Replay(Value),
}

pub fn run(
    service: &AcpServer,
    request: &Value,
    id: &ConversationId,
    is_new: bool,
    opening: OpenSessionParams,
    orders: Receiver<SessionRequest>,
    switch: &OnceLock<ModeSwitch>,
) {
    let rpc = &service.rpc;
    let mut session = match open(service, id, is_new, opening) {
        Ok(session) => session,
        Err(failure) => {
            drop(orders);
            return rpc.respond(request, Err(failure.into()));
        }
    };
    switch.get_or_init(|| session.mode.clone());
    let editor = |session: &Session, cancel| AcpFrontend::new(rpc, session, cancel);
    for order in [SessionRequest::Replay(request.clone())].into_iter().chain(orders) {
        match order {
            SessionRequest::Replay(request) => {
                let editor = editor(&session, Cancel::default());
                replay(&session, &editor);
                rpc.respond(&request, Ok(json!({"sessionId": id, "modes": modes(&session)})));
                let commands: Vec<_> = session.offers(&[]).iter().map(command).collect();
                editor.update("available_commands_update", json!({"availableCommands": commands}));
            }
            SessionRequest::Prompt { request, line, cancel } => {
                let (editor, mode) = (editor(&session, cancel.clone()), session.mode.get());
                session.warnings.drain(..).for_each(|warning| editor.say(&warning));
                let ending = session.take(&line, TurnHandle { frontend: &editor, cancel: &cancel });
                if session.mode.get() != mode {
                    editor.update(
                        "current_mode_update",
                        json!({"currentModeId": session.mode.to_string()}),
                    );
                }
                let response = ending.map(|ending| json!({"stopReason": stop_reason(ending)}));
                rpc.respond(&request, response.map_err(RpcError::from));
            }
        }
    }
}

fn open<'a>(
    service: &AcpServer<'a>,
    id: &ConversationId,
    is_new: bool,
    opening: OpenSessionParams,
) -> Result<Session<'a>> {
    let here =
        opening.cwd.canonicalize().ok().filter(|it| it.is_dir() && opening.cwd.is_absolute());
    let here = here.ok_or_else(|| {
        CommandError::usage(
            format!("{} is no folder", opening.cwd.display()),
            "Give an absolute path.",
        )
    })?;
    let place = LoadedProject::of(Context { here, ..Context::of_user(service.notices)? })?;
    let model = service.model.clone();
    let mut session = Session::open(place, model, &service.permissions, opening.servers())?;
    match is_new {
        true => session.start_afresh(id.clone()),
        false => session.resume(id)?,
    }
    Ok(session)
}

fn replay(session: &Session, editor: &AcpFrontend) {
    for remark in session.conversation.iter().flat_map(|it| it.visible_messages()) {
        match remark {
            VisibleMessage::User(words) => editor.chunk("user_message_chunk", words),
            VisibleMessage::Model(words) => editor.chunk("agent_message_chunk", words),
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

fn stop_reason(ending: TurnEnd) -> &'static str {
    match ending {
        TurnEnd::Done => "end_turn",
        TurnEnd::Interrupted => "cancelled",
        TurnEnd::Limit(Limit::Steps | Limit::Time) => "max_turn_requests",
        TurnEnd::Limit(Limit::Cost | Limit::Context) => "max_tokens",
    }
}
