//! Assembles tool calls from streamed fragments. Servers differ in how they mark which call a
//! fragment belongs to.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::ToolCall;
use crate::attempt_error::AttemptError;
use crate::decoder::{arguments_text, push_part};

#[derive(Deserialize)]
pub(super) struct CallFragment {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<Value>,
}

struct PartialCall {
    /// The index that the call's first fragment had.
    index: Option<u64>,
    call: ToolCall,
    signature: Value,
}

#[derive(Default)]
pub(super) struct ToolCallBuilder(Vec<PartialCall>);

impl ToolCallBuilder {
    pub fn add(&mut self, fragment: CallFragment) -> Result<(), AttemptError> {
        let id = fragment.id.unwrap_or_default();
        let function = fragment.function.unwrap_or_default();
        let name = function.name.unwrap_or_default();

        let arguments = function.arguments.map(arguments_text).unwrap_or_default();
        let position =
            self.continued_by(fragment.index, &id, &name, &arguments).unwrap_or(self.0.len());
        if position == self.0.len() {
            let call = ToolCall { id, ..ToolCall::default() };
            push_part(
                &mut self.0,
                PartialCall { index: fragment.index, call, signature: Value::Null },
            )?;
        }
        let PartialCall { call, signature, .. } = &mut self.0[position];
        // Some servers repeat the name in every fragment.
        if call.name != name {
            call.name.push_str(&name);
        }
        call.arguments.push_str(&arguments);
        if let Some(extra) = fragment.extra_content {
            *signature = extra;
        }
        Ok(())
    }

    /// The position of the call that a fragment continues, or `None` if it starts a new call. The
    /// index alone is not enough, since some servers omit it or send 0 for every call.
    fn continued_by(
        &self,
        index: Option<u64>,
        id: &str,
        name: &str,
        arguments: &str,
    ) -> Option<usize> {
        let position =
            self.0.iter().rposition(|PartialCall { index: opened_as, call, .. }| {
                (index.is_none() || index == *opened_as) && (id.is_empty() || id == call.id)
            })?;
        let call = &self.0[position].call;
        // If the last call is already complete, a fragment with a name starts a new one. One that
        // repeats the id must also open new arguments, since some servers repeat both throughout.
        let opens_next = (id.is_empty() || arguments.trim_start().starts_with('{'))
            && !name.is_empty()
            && !call.name.is_empty()
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
        (!opens_next).then_some(position)
    }

    /// Returns the calls, and Gemini's thought signature for each, which is null if there was none.
    pub fn finish(self) -> (Vec<ToolCall>, Vec<Value>) {
        self.0.into_iter().map(|partial| (partial.call, partial.signature)).unzip()
    }
}
