//! What a user adds to a conversation besides words: images, and the output of their own commands.

use proofmark_exec::{Cancel, Sandbox};
use proofmark_model::{self as model, Image, Message};
use proofmark_secrets::redact;
use serde_json::json;

use crate::history::HistoryRecord;
use crate::tools::{self, ToolError};
use crate::{Agent, Error, Event, images, prompt};

/// The name in the `tool_call` and `tool_result` events of a command that the user ran.
pub const USER_COMMAND_TOOL: &str = "user_command";

impl Agent<'_> {
    /// Adds the images that `message` names. Call it before sending the message, and only for
    /// words that the user wrote: it reads files that the sandbox hides.
    pub fn attach_mentioned(
        &mut self,
        message: &str,
        sandbox: &Sandbox,
        events: &dyn Fn(Event),
    ) -> Result<(), Error> {
        for image in images::mentioned_in(message, sandbox, &self.settings.permissions) {
            match image {
                Ok(image) => self.attach(image, events)?,
                Err(message) => events(Event::Notice { message }),
            }
        }
        Ok(())
    }

    /// Adds an image, which the model sees with the next message.
    pub fn attach(&mut self, image: Image, events: &dyn Fn(Event)) -> Result<(), Error> {
        self.history.close_open_calls()?;
        if self.client.sees_images() {
            events(Event::ImageAttached { name: image.name.clone() });
            return self.history.add(HistoryRecord::Image(image));
        }
        let message =
            format!("{} cannot see images, so {} is not sent.", self.client.name(), image.name);
        events(Event::Notice { message });
        self.history.add(HistoryRecord::Note(image.placeholder()))
    }

    /// If images may be why the provider refused a request, takes them out of the conversation and
    /// returns true. Left in, they would have every later request refused too.
    pub(crate) fn leave_out_refused_images(
        &mut self,
        error: &model::Error,
        events: &dyn Fn(Event),
    ) -> Result<bool, Error> {
        let (model::Error::Refused { reason } | model::Error::UnknownModel { reason, .. }) = error
        else {
            return Ok(false);
        };
        let messages = &self.history.conversation().messages;
        let is_image = |it: &Message| matches!(it, Message::Image(_));
        let last_reply =
            messages.iter().rposition(|it| matches!(it, Message::Assistant(_))).unwrap_or(0);
        let lower = reason.to_lowercase();
        let is_about_images =
            ["image", "vision", "multimodal", "content"].iter().any(|it| lower.contains(it));
        // Older images were accepted once, though perhaps by another model.
        let first = match messages[last_reply..].iter().any(is_image) {
            true if is_about_images || matches!(error, model::Error::Refused { .. }) => last_reply,
            false if is_about_images && messages.iter().any(is_image) => 0,
            _ => return Ok(false),
        };
        let mut messages = messages.clone();
        messages[first..].iter_mut().for_each(Message::leave_out_image);
        self.history.add(HistoryRecord::Compacted(messages))?;
        let message = format!(
            "The provider refused the request. In case an image is why, it is sent again without the image: {reason}"
        );
        events(Event::Notice { message });
        Ok(true)
    }

    /// Runs a command that the user typed, and adds its output for the model to read with the next
    /// message. The permissions are for the model's commands, so they are not asked.
    pub fn run_for_user(
        &mut self,
        command: &str,
        sandbox: &Sandbox,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<(), Error> {
        self.history.close_open_calls()?;
        let (id, name, shown) =
            (String::from("user"), USER_COMMAND_TOOL.to_owned(), redact(command));
        let arguments = json!({"command": shown});
        events(Event::ToolCall {
            id: id.clone(),
            name: name.clone(),
            summary: shown.into(),
            arguments,
        });
        let live = |tail, lines| events(Event::ToolOutput { id: id.clone(), tail, lines });
        let (ok, mut output) = match tools::run_command(command, None, sandbox, cancel, &live) {
            Ok(output) => (true, output),
            Err(ToolError::Recoverable(output)) => (false, output),
            Err(ToolError::Fatal(error)) => return Err(error),
            Err(ToolError::Refused(_) | ToolError::Stopped { .. }) => {
                unreachable!("no rule or hook is asked")
            }
        };
        output += &tools::report_reverted(sandbox.take_reverted(true), events);
        let note = prompt::USER_COMMAND.replace("{command}", command) + &output;
        events(Event::ToolResult { id, name, ok, output });
        self.history.add(HistoryRecord::Note(note))
    }
}
