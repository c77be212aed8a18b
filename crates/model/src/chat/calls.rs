//! Assembles tool calls from fragments, which servers label in many ways.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::ToolCall;

#[derive(Deserialize)]
pub(super) struct Fragment {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<Value>,
}

/// The calls so far, each with the index that its first fragment gave.
#[derive(Default)]
pub(super) struct Calls(Vec<(Option<u64>, ToolCall)>);

impl Calls {
    pub fn add(&mut self, fragment: Fragment) {
        let id = fragment.id.unwrap_or_default();
        let function = fragment.function.unwrap_or_default();
        let name = function.name.unwrap_or_default();

        let position = self.continued_by(fragment.index, &id, &name).unwrap_or_else(|| {
            self.0.push((fragment.index, ToolCall { id, ..ToolCall::default() }));
            self.0.len() - 1
        });
        let (_, call) = &mut self.0[position];
        // Some servers repeat the name in every fragment.
        if call.name != name {
            call.name.push_str(&name);
        }
        match function.arguments {
            Some(Value::String(text)) => call.arguments.push_str(&text),
            Some(object) => call.arguments.push_str(&object.to_string()),
            None => {}
        }
    }

    /// The call that a fragment belongs to. An index alone cannot tell: it may be absent, or 0
    /// for every call.
    fn continued_by(&self, index: Option<u64>, id: &str, name: &str) -> Option<usize> {
        let position = self.0.iter().rposition(|(opened_as, call)| {
            (index.is_none() || index == *opened_as) && (id.is_empty() || id == call.id)
        })?;
        let (_, call) = &self.0[position];
        // With no id to go by, a name that follows a whole call opens the next.
        let opens_next = id.is_empty()
            && !name.is_empty()
            && !call.name.is_empty()
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
        (!opens_next).then_some(position)
    }

    /// `turn` makes an id unique in the conversation, where the server gave none.
    pub fn finish(self, turn: usize) -> Vec<ToolCall> {
        let mut calls: Vec<_> = self.0.into_iter().map(|(_, call)| call).collect();
        for (position, call) in calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                call.id = format!("call_{turn}_{position}");
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".into();
            }
        }
        calls
    }
}
