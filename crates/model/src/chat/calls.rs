//! Assembles tool calls from fragments, which servers label in many ways.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::ToolCall;
use crate::decoder::{arguments_text, push_part};
use crate::failure::Failure;

#[derive(Deserialize)]
pub(super) struct Fragment {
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

struct Partial {
    /// As its first fragment gave it.
    index: Option<u64>,
    call: ToolCall,
    signature: Value,
}

#[derive(Default)]
pub(super) struct Calls(Vec<Partial>);

impl Calls {
    pub fn add(&mut self, fragment: Fragment) -> Result<(), Failure> {
        let id = fragment.id.unwrap_or_default();
        let function = fragment.function.unwrap_or_default();
        let name = function.name.unwrap_or_default();

        let position = self.continued_by(fragment.index, &id, &name).unwrap_or(self.0.len());
        if position == self.0.len() {
            let call = ToolCall { id, ..ToolCall::default() };
            push_part(
                &mut self.0,
                Partial { index: fragment.index, call, signature: Value::Null },
            )?;
        }
        let Partial { call, signature, .. } = &mut self.0[position];
        // Some servers repeat the name in every fragment.
        if call.name != name {
            call.name.push_str(&name);
        }
        call.arguments.extend(function.arguments.map(arguments_text));
        if let Some(extra) = fragment.extra_content {
            *signature = extra;
        }
        Ok(())
    }

    /// The call that a fragment belongs to. An index alone cannot tell: it may be absent, or 0
    /// for every call.
    fn continued_by(&self, index: Option<u64>, id: &str, name: &str) -> Option<usize> {
        let position = self.0.iter().rposition(|Partial { index: opened_as, call, .. }| {
            (index.is_none() || index == *opened_as) && (id.is_empty() || id == call.id)
        })?;
        let call = &self.0[position].call;
        // With no id to go by, a name that follows a whole call opens the next.
        let opens_next = id.is_empty()
            && !name.is_empty()
            && !call.name.is_empty()
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
        (!opens_next).then_some(position)
    }

    /// The calls, and the signature of each, which is null where there was none.
    pub fn finish(self) -> (Vec<ToolCall>, Vec<Value>) {
        self.0.into_iter().map(|partial| (partial.call, partial.signature)).unzip()
    }
}
