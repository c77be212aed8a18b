//! A server for version 1 of the Agent Client Protocol (ACP). Each session has its own thread.
//!
//! The protocol is implemented here instead of with the `agent-client-protocol` crate, for two
//! reasons. Measured at opt-level 1, version 5.2 of that crate and its dependencies add about 100 s
//! of processor time to a cold install, a third of the whole. It also turns on serde_json's
//! `preserve_order` for the whole binary, which changes the bytes of prompts.

mod frontend;
mod requests;
mod rpc;
mod session;

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Scope};

use proofmark_agent::ConversationId;
use proofmark_app::flags::{ModelFlags, PermissionFlags};
use proofmark_app::{Notices, signals};
use proofmark_exec::Cancel;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::session::mode::ModeSwitch;
use requests::OpenSessionParams;
use rpc::{RpcConnection, RpcError, RpcMessage};
use session::SessionRequest;

/// The server's connection to the editor, and the flags that all its sessions share.
pub struct AcpServer<'a> {
    notices: &'a dyn Notices,
    model: ModelFlags,
    permissions: PermissionFlags,
    rpc: RpcConnection,
}

/// The server's means of controlling one session's thread.
struct SessionHandle {
    requests: Sender<SessionRequest>,
    /// Cancels every prompt that has been sent to the session so far.
    cancel: Cancel,
    /// The server changes the mode directly, because the session's thread may be busy with a turn.
    mode: Arc<OnceLock<ModeSwitch>>,
}

impl<'a> AcpServer<'a> {
    pub fn new(notices: &'a dyn Notices, model: ModelFlags, permissions: PermissionFlags) -> Self {
        Self { notices, model, permissions, rpc: RpcConnection::default() }
    }

    /// Handles messages until the editor closes stdin or a signal arrives.
    pub fn serve(&self) {
        let (stop, (sender, messages)) = (signals::listen().until(None), mpsc::channel());
        thread::spawn(move || rpc::read(&sender));
        thread::scope(|scope| {
            let mut sessions = BTreeMap::new();
            while !stop.is_cancelled() {
                match messages.recv_timeout(rpc::POLL_INTERVAL) {
                    Ok(Ok(message)) => {
                        let id = message.id.clone();
                        if let (Err(error), Some(id)) =
                            (self.handle_message(message, &mut sessions, scope, &stop), id)
                        {
                            self.rpc.respond(&id, Err(error));
                        }
                    }
                    Ok(Err(error)) => self.rpc.respond(&Value::Null, Err(error)),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => stop.cancel(),
                }
            }
        });
    }

    /// Handles one message. If a request is passed on to a session's thread, that thread responds.
    fn handle_message<'s>(
        &'s self,
        message: RpcMessage,
        sessions: &mut BTreeMap<ConversationId, SessionHandle>,
        scope: &'s Scope<'s, '_>,
        stop: &Cancel,
    ) -> Result<(), RpcError> {
        let Some(method) = message.method.as_deref() else {
            self.rpc.take_response(message);
            return Ok(());
        };
        let (request, params) = (message.id.clone().unwrap_or_default(), &message.params);
        let named = || {
            let id = params["sessionId"].as_str().and_then(|id| id.parse::<ConversationId>().ok());
            id.ok_or(RpcError::invalid("there is no such session"))
        };
        let gone = || RpcError::invalid("that session is not open");
        match method {
            "initialize" => self.rpc.respond(&request, Ok(capabilities())),
            "session/new" | "session/load" => {
                let is_new = method == "session/new";
                let id = if is_new { ConversationId::generate() } else { named()? };
                let open_params: OpenSessionParams = parsed(params)?;
                let open = sessions.get(&id).filter(|_| !is_new);
                if open.is_some_and(|it| {
                    it.requests.send(SessionRequest::Replay(request.clone())).is_ok()
                }) {
                    return Ok(());
                }
                let (requests, receiver) = mpsc::channel();
                let mode = Arc::default();
                let session =
                    SessionHandle { requests, cancel: stop.until(None), mode: Arc::clone(&mode) };
                sessions.insert(id.clone(), session);
                scope.spawn(move || {
                    session::run(self, &request, &id, is_new, open_params, receiver, &mode)
                });
            }
            "session/cancel" => {
                let session = sessions.get_mut(&named()?).ok_or_else(gone)?;
                std::mem::replace(&mut session.cancel, stop.until(None)).cancel();
            }
            "session/prompt" => {
                let SessionHandle { requests, cancel, .. } =
                    sessions.get(&named()?).ok_or_else(gone)?;
                let prompt = requests::prompt_from_blocks(parsed(&params["prompt"])?)?;
                let work = SessionRequest::Prompt { request, prompt, cancel: cancel.clone() };
                requests.send(work).map_err(|_| gone())?;
            }
            "session/set_mode" => {
                let switch =
                    sessions.get(&named()?).and_then(|it| it.mode.get()).ok_or_else(gone)?;
                switch.set(requests::parse_mode(&params["modeId"])?);
                self.rpc.respond(&request, Ok(json!({})));
            }
            _ => return Err(RpcError::unknown_method(method)),
        }
        Ok(())
    }
}

fn capabilities() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "proofmark", "title": "Proofmark", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"embeddedContext": true, "image": true},
            "mcpCapabilities": {"http": true},
        },
        "authMethods": [],
    })
}

fn parsed<T: DeserializeOwned>(params: &Value) -> Result<T, RpcError> {
    T::deserialize(params).map_err(RpcError::invalid)
}
