//! Describes a tool call to a hook with Claude Code's tool and field names, so that hooks written
//! for Claude Code work unchanged.

use proofmark_exec::Sandbox;
use proofmark_model::ToolCall;
use serde_json::{Value, json};

use crate::tools::{self, ToolPath};

pub(super) fn claude_code_name(tool: &str) -> &str {
    match tool {
        "bash" => "Bash",
        "read_file" => "Read",
        "write_file" => "Write",
        "edit_file" => "Edit",
        "grep" => "Grep",
        "glob" => "Glob",
        "task" => "Task",
        other => other,
    }
}

/// The fields of a hook's JSON input that describe the call.
pub(super) fn of_call(request: &ToolCall, sandbox: &Sandbox) -> Value {
    let mut arguments = tools::arguments(request);
    if let ("read_file" | "write_file" | "edit_file", Value::Object(fields)) =
        (request.name.as_str(), &mut arguments)
    {
        if let Some(Ok(path)) = fields.remove("path").map(serde_json::from_value::<ToolPath>) {
            let path = sandbox.cwd().join(path.resolve(sandbox));
            fields.insert("file_path".into(), path.to_string_lossy().into());
        }
        for (ours, theirs) in [("old", "old_string"), ("new", "new_string")] {
            let value = fields.remove(ours);
            fields.extend(value.map(|value| (theirs.into(), value)));
        }
    }
    json!({"tool_name": claude_code_name(&request.name), "tool_input": arguments, "tool_use_id": request.id})
}
