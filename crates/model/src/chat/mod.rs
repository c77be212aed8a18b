//! The chat-completions wire format.

mod calls;
mod reasoning;
mod request;
mod response;

use futures_util::TryStreamExt;

use crate::choice::Endpoint;
use crate::failure::Failure;
use crate::http::{Answer, Http};
use crate::{Conversation, Turn};
use response::Draft;

/// One attempt at the next turn.
pub(crate) async fn ask(
    http: &Http,
    endpoint: &Endpoint,
    conversation: &Conversation,
    on_text: &dyn Fn(&str),
) -> Result<Turn, Failure> {
    let mut draft = Draft::default();
    match http.post(endpoint, "chat/completions", request::body(endpoint, conversation)).await? {
        Answer::Whole(body) => draft.add_completion(&body, on_text)?,
        Answer::Events(mut events) => {
            while !draft.is_closed()
                && let Some(data) = events.try_next().await?
            {
                draft.add_event(&data, on_text)?;
            }
        }
    }
    draft.finish(endpoint.price, conversation.messages.len())
}
