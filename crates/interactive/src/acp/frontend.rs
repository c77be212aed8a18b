//! The editor front end: sends a session's events and questions to the editor as ACP messages.

use std::sync::{Mutex, MutexGuard, PoisonError};

use proofmark_agent::{
    self as agent, ApprovalRequest, ApprovalResponse, ConversationId, InteractiveUser, UserQuestion,
};
use proofmark_app::display::{events, text};
use proofmark_exec::Cancel;
use proofmark_solve::{Event, RunEvent};
use serde_json::{Value, json};

use super::requests::fenced;
use super::rpc::RpcConnection;
use crate::session::{Frontend, Session};

/// The [`Frontend`] of one ACP session. A new one is made for each prompt.
#[derive(Debug)]
pub struct AcpFrontend<'a> {
    rpc: &'a RpcConnection,
    session: ConversationId,
    window: Option<u32>,
    cancel: Cancel,
    calls: Mutex<ToolCallIds>,
}

/// Maps the model's tool call ids to ours. A model may reuse an id, but an editor needs unique
/// ones.
#[derive(Debug, Default)]
struct ToolCallIds(Vec<ToolCallId>);

#[derive(Debug)]
struct ToolCallId {
    model_id: String,
    id: String,
    shows_diff: bool,
}

impl<'a> AcpFrontend<'a> {
    pub fn new(rpc: &'a RpcConnection, session: &Session, cancel: Cancel) -> Self {
        let (session, window) = (session.id.clone(), session.client.context_window());
        Self { rpc, session, window, cancel, calls: Mutex::default() }
    }

    pub fn update(&self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        self.rpc.notify("session/update", json!({"sessionId": self.session, "update": update}));
    }

    pub fn chunk(&self, kind: &str, text: &str) {
        self.update(kind, json!({"content": {"type": "text", "text": text}}));
    }

    /// Sends text as a code block, because it quotes paths and output that must not be read as
    /// Markdown.
    fn block(&self, language: &str, text: &str) {
        self.chunk(
            "agent_message_chunk",
            &format!("\n\n{}\n\n", fenced(language, &text::inert(text))),
        );
    }

    /// Asks the user to choose among `options`, each an ACP kind and a name. Returns the chosen
    /// index.
    fn choose(&self, call: Value, options: &[(&str, String)]) -> Option<usize> {
        let option = |(index, (kind, name)): (usize, &(_, _))| json!({"optionId": index.to_string(), "kind": kind, "name": name});
        let options: Vec<_> = options.iter().enumerate().map(option).collect();
        let params = json!({"sessionId": self.session, "toolCall": call, "options": options});
        let outcome =
            &self.rpc.request("session/request_permission", params, &self.cancel)["outcome"];
        outcome["optionId"].as_str().filter(|_| outcome["outcome"] == "selected")?.parse().ok()
    }

    fn show_call(&self, event: &agent::Event) {
        let mut calls = self.calls();
        match event {
            agent::Event::ToolCall { id, name, summary, arguments } => {
                let title = format!("{} {summary}", events::verb(name));
                let call = ToolCallId {
                    model_id: id.clone(),
                    id: self.rpc.unique_name(),
                    shows_diff: false,
                };
                let shown = json!({
                    "toolCallId": call.id, "title": title, "kind": kind(name), "status": "pending",
                    "rawInput": arguments,
                });
                calls.0.push(call);
                self.update("tool_call", shown);
            }
            agent::Event::Edit { id, path, old, new } => {
                let Some(call) = calls.find(id) else { return };
                call.shows_diff = true;
                let diff = json!({"type": "diff", "path": path, "oldText": old, "newText": new});
                let update = json!({"toolCallId": call.id, "content": [diff], "locations": [{"path": path}]});
                self.update("tool_call_update", update);
            }
            agent::Event::ToolOutput { id, tail, .. } => {
                let Some(call) = calls.find(id) else { return };
                let update = json!({"toolCallId": call.id, "status": "in_progress", "content": content(tail)});
                self.update("tool_call_update", update);
            }
            agent::Event::ToolResult { id, ok, output, .. } => {
                let Some(call) = calls.find(id) else { return };
                let status = if *ok { "completed" } else { "failed" };
                let mut update = json!({"toolCallId": call.id, "status": status});
                if !(*ok && call.shows_diff) {
                    update["content"] = content(output);
                }
                self.update("tool_call_update", update);
                calls.forget(id);
            }
            _ => events::warning(event).into_iter().for_each(|text| self.say(&text)),
        }
    }

    fn calls(&self) -> MutexGuard<'_, ToolCallIds> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ToolCallIds {
    fn find(&mut self, model_id: &str) -> Option<&mut ToolCallId> {
        self.0.iter_mut().rfind(|call| call.model_id == model_id)
    }

    fn forget(&mut self, model_id: &str) {
        let index = self.0.iter().rposition(|call| call.model_id == model_id);
        index.map(|index| self.0.remove(index));
    }
}

impl InteractiveUser for AcpFrontend<'_> {
    fn approve(
        &self,
        ApprovalRequest { id, subject, reason, rules, .. }: &ApprovalRequest,
    ) -> ApprovalResponse {
        let known = self.calls().find(id).map(|call| (call.id.clone(), call.shows_diff));
        let (id, shows_diff) = known.unwrap_or_default();
        let mut call = json!({"toolCallId": id});
        if !shows_diff {
            call["content"] = content(&format!("{}\n\n{reason}", text::escaped(subject)));
        }
        let rules: Vec<_> = rules.iter().map(ToString::to_string).collect();
        let mut options = vec![("allow_once", "Yes, once".into()), ("reject_once", "No".into())];
        if !rules.is_empty() {
            options.insert(1, ("allow_always", format!("Always: save {}", rules.join(" and "))));
        }
        match self.choose(call, &options).and_then(|index| options.get(index)) {
            Some(("allow_once", _)) => ApprovalResponse::Once,
            Some(("allow_always", _)) => ApprovalResponse::Always,
            _ => ApprovalResponse::No { reason: None },
        }
    }

    /// Asks the question as a permission request, which is the protocol's only way to offer
    /// choices.
    fn answer(&self, UserQuestion { question, choices }: &UserQuestion) -> Option<String> {
        let id = self.rpc.unique_name();
        let call = json!({"toolCallId": id, "title": question, "kind": "other"});
        self.update("tool_call", call.clone());
        let options = choices.iter().map(|choice| ("allow_once", choice.clone()));
        let options: Vec<_> = options.chain([("reject_once", "None of these".into())]).collect();
        let answer = self.choose(call, &options).and_then(|index| choices.get(index).cloned());
        self.update("tool_call_update", json!({"toolCallId": id, "status": "completed"}));
        answer
    }

    fn take_queued_messages(&self) -> Vec<agent::UserMessage> {
        Vec::new()
    }
}

impl Frontend for AcpFrontend<'_> {
    fn event(&self, event: &Event) {
        match event {
            Event::Agent(agent::Event::TextDelta { text }) => {
                self.chunk("agent_message_chunk", text)
            }
            Event::Agent(agent::Event::ReasoningDelta { text }) => {
                self.chunk("agent_thought_chunk", text)
            }
            Event::Agent(agent::Event::Retry { reason, .. }) => {
                self.say(&format!("Trying again: {reason}"))
            }
            Event::Agent(agent::Event::Compacted { .. }) => {
                self.say("The conversation was compacted.")
            }
            Event::Agent(agent::Event::Usage { latest, .. }) => {
                let used = latest.input_tokens.saturating_add(latest.output_tokens);
                self.window.inspect(|size| {
                    self.update("usage_update", json!({"used": used, "size": size}))
                });
            }
            Event::Agent(event) => self.show_call(event.innermost()),
            Event::Run(RunEvent::EditsRescued { patch }) => self.say(&events::edits_rescued(patch)),
            _ => events::progress_lines(event).iter().for_each(|line| {
                self.chunk(
                    "agent_thought_chunk",
                    &format!("{}\n\n", text::inert(&line.render(200))),
                );
            }),
        }
    }

    fn say(&self, text: &str) {
        self.block("", text);
    }

    fn patch(&self, patch: &str) {
        self.block("diff", patch);
    }

    fn verdict(&self, summary: &str) {
        self.block("", summary);
    }
}

fn content(output: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": fenced("", &text::inert(output))}}])
}

fn kind(tool: &str) -> &'static str {
    match tool {
        "bash" | "background" | agent::USER_COMMAND_TOOL => "execute",
        "read_file" => "read",
        "write_file" | "edit_file" => "edit",
        "grep" | "glob" => "search",
        "task" => "think",
        _ => "other",
    }
}
