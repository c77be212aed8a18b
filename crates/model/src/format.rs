//! The wire formats, and the interface that each one implements.
//!
//! A new format needs a variant of [`WireFormat`], and a folder like `chat/` with a function that
//! writes a request's body and a [`ReplyBuilder`]. Its headers go in `http.rs`, and its fake
//! replies in `scripted/`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::attempt_error::AttemptError;
use crate::decoder::ReplyDecoder;
use crate::endpoint::Endpoint;
use crate::{Conversation, ModelReply, ReplyProgress, Usage, chat, messages, responses};

/// The HTTP API that a provider speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WireFormat {
    /// OpenAI's chat completions, which most servers speak.
    #[default]
    Chat,
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
}

/// The inputs from which a wire format builds a request's body.
pub(crate) struct RequestParts<'a> {
    pub endpoint: &'a Endpoint,
    pub conversation: &'a Conversation,
    pub max_output_tokens: Option<u32>,
}

/// A callback that receives each piece of a reply's text or reasoning as it arrives.
pub(crate) type OnProgress<'a> = &'a dyn Fn(ReplyProgress);

/// Accumulates a reply as its events arrive. Each wire format has one implementation.
pub(crate) trait ReplyBuilder: Send + Sync {
    /// Adds the data of one server-sent event.
    fn add_event(&mut self, data: &str, on_progress: OnProgress) -> Result<(), AttemptError>;

    /// Adds the whole response body of a server that does not stream.
    fn add_document(&mut self, body: &str, on_progress: OnProgress) -> Result<(), AttemptError>;

    /// Whether the server has sent the stream's closing event.
    fn is_closed(&self) -> bool;

    /// Whether the server has said why the reply ended, which means that its token counts are
    /// final.
    fn has_ended(&self) -> bool;

    /// The token counts that the server has reported so far.
    fn usage(&self) -> Option<Usage>;

    /// Returns the reply, or an error if it is incomplete.
    fn finish(self: Box<Self>) -> Result<ModelReply, AttemptError>;
}

impl WireFormat {
    /// Decodes a recorded stream, given as the chunks in which it was read. Returns `None` unless
    /// it holds a complete reply.
    pub fn decode<'a>(self, reads: impl IntoIterator<Item = &'a [u8]>) -> Option<ModelReply> {
        let mut decoder = ReplyDecoder::new(self);
        reads.into_iter().try_for_each(|bytes| decoder.add_stream(bytes, &|_| ()).ok())?;
        decoder.finish(&[]).ok()
    }

    pub(crate) fn path(self, base: &str) -> String {
        let base = base.trim_end_matches('/');
        match self {
            WireFormat::Chat => format!("{base}/chat/completions"),
            // Anthropic's base URLs leave out `/v1`, but a gateway's base URL often includes it.
            WireFormat::Messages => format!("{}/v1/messages", base.trim_end_matches("/v1")),
            WireFormat::Responses => format!("{base}/responses"),
        }
    }

    pub(crate) fn body(self, request: &RequestParts) -> String {
        let body = match self {
            WireFormat::Chat => chat::body(request),
            WireFormat::Messages => messages::body(request),
            WireFormat::Responses => responses::body(request),
        };
        body.expect("strings and JSON values always serialize")
    }

    pub(crate) fn builder(self) -> Box<dyn ReplyBuilder> {
        match self {
            WireFormat::Chat => Box::new(chat::ChatReplyBuilder::default()),
            WireFormat::Messages => Box::new(messages::MessagesReplyBuilder::default()),
            WireFormat::Responses => Box::new(responses::ResponsesReplyBuilder::default()),
        }
    }
}
