//! One session, from its opening to the editor's end.

use std::sync::OnceLock;
use std::sync::mpsc::Receiver;

use proofmark_agent::{ConversationId, Limit, VisibleMessage};
use proofmark_app::{Context, Failure, Result};
use proofmark_exec::Cancel;
use serde_json::{Value, json};

use super::Service;
use super::editor::Editor;
use super::requests::Opening;
use super::rpc::Fault;
use crate::session::commands::Offer;
use crate::session::mode::{ModeSwitch, PLAN};
use crate::session::{Audience, Company, Dialogue, Ending, Place};

const MODES: [(&str, &str, &str); 5] = [
    ("ask", "Ask", "Asks before anything that changes a file"),
    ("auto", "Auto", "Asks only for what cannot be audited or undone"),
    (PLAN, "Plan", "Changes nothing, and answers with a plan"),
    ("read-only", "Read only", "Changes nothing"),
    ("yolo", "Yolo", "Never asks"),
];

/// Each holds the id of the request to answer.
pub enum Order {
    Prompt { request: Value, line: String, cancel: Cancel },
    Replay(Value),
}

pub fn run(
    service: &Service,
    request: &Value,
    id: &ConversationId,
    is_new: bool,
    opening: Opening,
    orders: Receiver<Order>,
    switch: &OnceLock<ModeSwitch>,
) {
    let rpc = &service.rpc;
    let mut dialogue = match open(service, id, is_new, opening) {
        Ok(dialogue) => dialogue,
        Err(failure) => {
            drop(orders);
            return rpc.respond(request, Err(failure.into()));
        }
    };
    switch.get_or_init(|| dialogue.mode.clone());
    let editor = |dialogue: &Dialogue, cancel| Editor::new(rpc, dialogue, cancel);
    for order in [Order::Replay(request.clone())].into_iter().chain(orders) {
        match order {
            Order::Replay(request) => {
                let editor = editor(&dialogue, Cancel::default());
                replay(&dialogue, &editor);
                rpc.respond(&request, Ok(json!({"sessionId": id, "modes": modes(&dialogue)})));
                let commands: Vec<_> = dialogue.offers(&[]).iter().map(command).collect();
                editor.update("available_commands_update", json!({"availableCommands": commands}));
            }
            Order::Prompt { request, line, cancel } => {
                let (editor, mode) = (editor(&dialogue, cancel.clone()), dialogue.mode.get());
                dialogue.warnings.drain(..).for_each(|warning| editor.say(&warning));
                let ending = dialogue.take(&line, Company { audience: &editor, cancel: &cancel });
                if dialogue.mode.get() != mode {
                    editor.update(
                        "current_mode_update",
                        json!({"currentModeId": dialogue.mode.to_string()}),
                    );
                }
                let response = ending.map(|ending| json!({"stopReason": stop_reason(ending)}));
                rpc.respond(&request, response.map_err(Fault::from));
            }
        }
    }
}

fn open<'a>(
    service: &Service<'a>,
    id: &ConversationId,
    is_new: bool,
    opening: Opening,
) -> Result<Dialogue<'a>> {
    let here =
        opening.cwd.canonicalize().ok().filter(|it| it.is_dir() && opening.cwd.is_absolute());
    let here = here.ok_or_else(|| {
        Failure::usage(format!("{} is no folder", opening.cwd.display()), "Give an absolute path.")
    })?;
    let place = Place::of(Context { here, ..Context::of_user(service.notices)? })?;
    let model = service.model.clone();
    let mut dialogue = Dialogue::open(place, model, &service.permissions, opening.servers())?;
    match is_new {
        true => dialogue.start_afresh(id.clone()),
        false => dialogue.resume(id)?,
    }
    Ok(dialogue)
}

fn replay(dialogue: &Dialogue, editor: &Editor) {
    for remark in dialogue.conversation.iter().flat_map(|it| it.visible_messages()) {
        match remark {
            VisibleMessage::User(words) => editor.chunk("user_message_chunk", words),
            VisibleMessage::Model(words) => editor.chunk("agent_message_chunk", words),
        }
    }
}

fn modes(dialogue: &Dialogue) -> Value {
    let all = MODES
        .map(|(id, name, description)| json!({"id": id, "name": name, "description": description}));
    json!({"currentModeId": dialogue.mode.to_string(), "availableModes": all})
}

fn command(Offer { name, arguments, description }: &Offer) -> Value {
    let input = (!arguments.is_empty()).then(|| json!({"hint": arguments}));
    json!({"name": name, "description": description, "input": input})
}

fn stop_reason(ending: Ending) -> &'static str {
    match ending {
        Ending::Done => "end_turn",
        Ending::Interrupted => "cancelled",
        Ending::Limit(Limit::Steps | Limit::Time) => "max_turn_requests",
        Ending::Limit(Limit::Cost | Limit::Context) => "max_tokens",
    }
}
