//! Decides whether a hook is for a tool call, by its `matcher` and its `if`, as Claude Code does.

use proofmark_exec::Sandbox;
use proofmark_model::ToolCall;
use regex::Regex;

use super::Hook;
use super::input::claude_code_name;
use crate::permissions::{self, MCP_TOOL_PREFIX, ProjectPaths};
use crate::tools::ParsedCall;

impl Hook {
    pub(super) fn is_for(&self, request: &ToolCall, sandbox: &Sandbox) -> bool {
        let names = [&request.name, claude_code_name(&request.name)];
        matches_name(&self.matcher, names)
            && self.condition.as_ref().is_none_or(|it| meets(it, request, sandbox))
    }
}

/// A matcher of plain names, with `|` or `,` between them, lists tools exactly. Any other is a
/// regular expression, which may match a part of the name.
fn matches_name(matcher: &str, names: [&str; 2]) -> bool {
    let is_list = matcher.chars().all(|it| it.is_ascii_alphanumeric() || "_- ,|".contains(it));
    match is_list {
        _ if matcher.is_empty() => true,
        true => matcher.split(['|', ',']).any(|listed| names.contains(&listed.trim())),
        false => Regex::new(matcher).is_ok_and(|it| names.iter().any(|name| it.is_match(name))),
    }
}

/// `condition` has the form of a permission rule, such as `Bash(git *)` or `Edit(*.ts)`.
fn meets(condition: &str, request: &ToolCall, sandbox: &Sandbox) -> bool {
    let parts = condition.trim().strip_suffix(')').and_then(|it| it.split_once('('));
    let (tool, pattern) = parts.unwrap_or((condition.trim(), "*"));
    let name = claude_code_name(&request.name);
    let server = tool.trim_end_matches('*').trim_end_matches("__");
    let is_of_server =
        tool.starts_with(MCP_TOOL_PREFIX) && name.starts_with(&format!("{server}__"));
    // An `Edit` rule covers every tool that changes a file.
    if ![name, &request.name].contains(&tool) && (tool, name) != ("Edit", "Write") && !is_of_server
    {
        return false;
    }
    let call = ParsedCall::parse(request);
    let action = call.action(sandbox, &Default::default());
    pattern == "*"
        || action.is_none_or(|it| permissions::may_match(pattern, &it, &ProjectPaths::of(sandbox)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matcher_is_a_list_of_names_or_a_regular_expression() {
        for (matcher, tool, expected) in [
            ("Edit,Write", "write_file", true),
            ("Edit | Write", "edit_file", true),
            ("Edit, Write", "read_file", false),
            ("bash", "bash", true),
            ("mcp__lab", "mcp__lab__run", false),
            ("^mcp__", "mcp__lab__run", true),
            ("mcp__other__.*", "mcp__lab__run", false),
        ] {
            assert_eq!(
                matches_name(matcher, [tool, claude_code_name(tool)]),
                expected,
                "{matcher}"
            );
        }
    }
}
