//! What the scripted server answers, in terms that belong to no one wire format.

use std::io::{self, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{chat, messages, responses};
use crate::WireFormat;

const BYTES_PER_TOKEN: usize = 4;

/// One answer of a script.
#[derive(Clone, Debug)]
pub struct Reply(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Turn(Content, Option<Fault>),
    Raw(Vec<u8>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Content {
    pub reasoning: Option<String>,
    pub text: String,
    /// Each call's name and arguments.
    pub calls: Vec<(String, String)>,
    pub truncated: bool,
}

/// What comes in place of a stream's ending, once all its content is out.
#[derive(Clone, Debug)]
enum Fault {
    Cut,
    Silence,
    Error(String),
}

/// What a reply takes from the request that it answers.
pub(super) struct Exchange {
    pub format: WireFormat,
    /// Counts from 1, and keeps ids apart.
    pub step: usize,
    pub request_bytes: usize,
}

/// A reply as the events of one wire format.
pub(super) struct Stream {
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
        let content = Content { text: text.into(), calls: calls.collect(), ..Content::default() };
        Reply(Kind::Turn(content, None))
    }

    /// One tool call whose arguments need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        let calls = vec![(name.into(), arguments.into())];
        Reply(Kind::Turn(Content { calls, ..Content::default() }, None))
    }

    /// An HTTP error, with the usual JSON body.
    pub fn error(status: u16, message: &str) -> Self {
        let body = json!({"error": {"message": message}}).to_string();
        Reply::raw(head(status, "application/json") + &body)
    }

    /// Exactly these bytes, from the status line on. The connection is then closed.
    pub fn raw(response: impl Into<Vec<u8>>) -> Self {
        Reply(Kind::Raw(response.into()))
    }

    /// Reasons first, with a signature where the format has one.
    pub fn after_reasoning(self, reasoning: &str) -> Self {
        self.with(|content, _| content.reasoning = Some(reasoning.into()))
    }

    /// Ends at the output limit.
    pub fn truncated(self) -> Self {
        self.with(|content, _| content.truncated = true)
    }

    /// Hangs up instead of ending the stream.
    pub fn then_cut(self) -> Self {
        self.with(|_, fault| *fault = Some(Fault::Cut))
    }

    /// Says no more, until the client hangs up.
    pub fn then_silence(self) -> Self {
        self.with(|_, fault| *fault = Some(Fault::Silence))
    }

    /// Ends the stream with an error event.
    pub fn then_error(self, message: &str) -> Self {
        self.with(|_, fault| *fault = Some(Fault::Error(message.into())))
    }

    fn with(mut self, change: impl FnOnce(&mut Content, &mut Option<Fault>)) -> Self {
        if let Kind::Turn(content, fault) = &mut self.0 {
            change(content, fault);
        }
        self
    }

    pub(super) fn send(&self, to: &mut TcpStream, exchange: &Exchange) -> io::Result<()> {
        let (content, fault) = match &self.0 {
            Kind::Raw(bytes) => return to.write_all(bytes),
            Kind::Turn(content, fault) => (content, fault),
        };
        let body = exchange.body(content, fault.as_ref());
        to.write_all((head(200, "text/event-stream") + &body).as_bytes())?;
        if let Some(Fault::Silence) = fault {
            to.set_read_timeout(None)?;
            io::copy(to, &mut io::sink())?;
        }
        Ok(())
    }
}

impl Content {
    pub fn output_tokens(&self) -> usize {
        let calls = self.calls.iter().flat_map(|(name, arguments)| [name, arguments]);
        let texts = calls.chain([&self.text]).chain(&self.reasoning);
        texts.map(String::len).sum::<usize>().div_ceil(BYTES_PER_TOKEN)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive(' ')
    }
}

impl Exchange {
    pub fn input_tokens(&self) -> usize {
        self.request_bytes.div_ceil(BYTES_PER_TOKEN)
    }

    pub fn id(&self, kind: &str, index: usize) -> String {
        format!("{kind}_{}_{index}", self.step)
    }

    fn body(&self, content: &Content, fault: Option<&Fault>) -> String {
        let (stream, error): (_, fn(&str) -> Value) = match self.format {
            WireFormat::Chat => (chat::stream(content, self), chat::error),
            WireFormat::Messages => (messages::stream(content, self), messages::error),
            WireFormat::Responses => (responses::stream(content, self), responses::error),
        };
        let ending = match fault {
            None => stream.ending,
            Some(Fault::Cut | Fault::Silence) => Vec::new(),
            Some(Fault::Error(message)) => vec![error(message)],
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
