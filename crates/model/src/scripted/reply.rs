//! The replies that a script can hold, independent of any wire format.

use std::io::{self, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{chat, messages, responses};
use crate::WireFormat;

const BYTES_PER_TOKEN: usize = 4;

/// The scripted server's response to one request.
#[derive(Clone, Debug)]
pub struct Reply(ReplyKind);

#[derive(Clone, Debug)]
enum ReplyKind {
    Streamed(ReplyContent, Option<StreamFault>),
    Raw(Vec<u8>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct ReplyContent {
    pub reasoning: Option<String>,
    pub text: String,
    /// Each call's name and arguments.
    pub calls: Vec<(String, String)>,
    pub truncated: bool,
}

/// A failure that replaces the end of a stream, after all the content has been sent.
#[derive(Clone, Debug)]
enum StreamFault {
    Cut,
    Silence,
    Error(String),
}

/// The facts about a request that its reply depends on.
pub(super) struct RequestInfo {
    pub format: WireFormat,
    /// The request's number, from 1. It makes the ids in each reply unique.
    pub step: usize,
    pub request_bytes: usize,
}

/// A reply as the events of one wire format.
pub(super) struct StreamEvents {
    pub content: Vec<Value>,
    pub ending: Vec<Value>,
}

impl Reply {
    /// Text with no tool call, which ends an agent's turn.
    pub fn text(text: &str) -> Self {
        Reply::calls(text, [])
    }

    /// One tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Reply::calls("", [(name, arguments)])
    }

    /// Text, and then any number of tool calls.
    pub fn calls<'a>(text: &str, calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.into(), arguments.to_string()));
        let content =
            ReplyContent { text: text.into(), calls: calls.collect(), ..ReplyContent::default() };
        Reply(ReplyKind::Streamed(content, None))
    }

    /// One tool call whose arguments need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        let calls = vec![(name.into(), arguments.into())];
        Reply(ReplyKind::Streamed(ReplyContent { calls, ..ReplyContent::default() }, None))
    }

    /// An HTTP error, with the usual JSON body.
    pub fn error(status: u16, message: &str) -> Self {
        let body = json!({"error": {"message": message}}).to_string();
        Reply::raw(head(status, "application/json") + &body)
    }

    /// Exactly these bytes, from the status line on. The connection is then closed.
    pub fn raw(response: impl Into<Vec<u8>>) -> Self {
        Reply(ReplyKind::Raw(response.into()))
    }

    /// Adds reasoning before the reply, with a signature if the wire format has one.
    pub fn after_reasoning(self, reasoning: &str) -> Self {
        self.with(|content, _| content.reasoning = Some(reasoning.into()))
    }

    /// Marks the reply as cut off by the output limit.
    pub fn truncated(self) -> Self {
        self.with(|content, _| content.truncated = true)
    }

    /// Closes the connection instead of ending the stream.
    pub fn then_cut(self) -> Self {
        self.with(|_, fault| *fault = Some(StreamFault::Cut))
    }

    /// Stalls instead of ending the stream, until the client closes the connection.
    pub fn then_silence(self) -> Self {
        self.with(|_, fault| *fault = Some(StreamFault::Silence))
    }

    /// Ends the stream with an error event.
    pub fn then_error(self, message: &str) -> Self {
        self.with(|_, fault| *fault = Some(StreamFault::Error(message.into())))
    }

    fn with(mut self, change: impl FnOnce(&mut ReplyContent, &mut Option<StreamFault>)) -> Self {
        if let ReplyKind::Streamed(content, fault) = &mut self.0 {
            change(content, fault);
        }
        self
    }

    pub(super) fn send(&self, to: &mut TcpStream, request: &RequestInfo) -> io::Result<()> {
        let (content, fault) = match &self.0 {
            ReplyKind::Raw(bytes) => return to.write_all(bytes),
            ReplyKind::Streamed(content, fault) => (content, fault),
        };
        let body = request.body(content, fault.as_ref());
        to.write_all((head(200, "text/event-stream") + &body).as_bytes())?;
        if let Some(StreamFault::Silence) = fault {
            to.set_read_timeout(None)?;
            io::copy(to, &mut io::sink())?;
        }
        Ok(())
    }
}

impl ReplyContent {
    pub fn output_tokens(&self) -> usize {
        let calls = self.calls.iter().flat_map(|(name, arguments)| [name, arguments]);
        let texts = calls.chain([&self.text]).chain(&self.reasoning);
        texts.map(String::len).sum::<usize>().div_ceil(BYTES_PER_TOKEN)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive(' ')
    }
}

impl RequestInfo {
    pub fn input_tokens(&self) -> usize {
        self.request_bytes.div_ceil(BYTES_PER_TOKEN)
    }

    pub fn id(&self, kind: &str, index: usize) -> String {
        format!("{kind}_{}_{index}", self.step)
    }

    fn body(&self, content: &ReplyContent, fault: Option<&StreamFault>) -> String {
        let (stream, error): (_, fn(&str) -> Value) = match self.format {
            WireFormat::Chat => (chat::stream(content, self), chat::error),
            WireFormat::Messages => (messages::stream(content, self), messages::error),
            WireFormat::Responses => (responses::stream(content, self), responses::error),
        };
        let ending = match fault {
            None => stream.ending,
            Some(StreamFault::Cut | StreamFault::Silence) => Vec::new(),
            Some(StreamFault::Error(message)) => vec![error(message)],
        };
        let events = stream.content.into_iter().chain(ending).enumerate();
        events.map(|(number, event)| self.frame(number, event)).collect()
    }

    fn frame(&self, number: usize, mut event: Value) -> String {
        if self.format == WireFormat::Responses {
            event["sequence_number"] = number.into();
        }
        match (event.as_str(), event["type"].as_str()) {
            (Some(word), _) => format!("data: {word}\n\n"),
            (None, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
            (None, None) => format!("data: {event}\n\n"),
        }
    }
}

fn head(status: u16, content_type: &str) -> String {
    format!(
        "HTTP/1.1 {status} Scripted\r\nContent-Type: {content_type}\r\nConnection: close\r\n\r\n"
    )
}
