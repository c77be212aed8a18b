//! The texts of `/status`, `/cost` and `/mcp`.

use proofmark_agent::ContextUse;
use proofmark_agent::mcp::ServerState;
use proofmark_app::display::text;

use super::Session;

const BYTES_PER_TOKEN: u64 = 4;

impl Session<'_> {
    pub(super) fn status(&self) -> String {
        let facts = [
            ("model", format!("{} at {}", self.client.name(), self.client.address())),
            ("mode", self.mode.to_string()),
            ("folder", text::path(&self.project.context.cwd)),
            ("conversation", self.id.to_string()),
            ("spent", text::spent(&self.spent)),
            ("context", self.context_use()),
        ];
        facts.map(|(name, value)| format!("{name:<13} {value}")).join("\n")
    }

    /// What fills the context. Providers count only the whole, so the parts are estimates.
    fn context_use(&self) -> String {
        let window = self.client.context_window().map(u64::from);
        let of_window = window.map_or(", in a window of unknown size".into(), |it| {
            format!(" of {}", text::tokens(it))
        });
        let Some(conversation) = &self.conversation else { return format!("0 tokens{of_window}") };
        let ContextUse { prompt, instructions, tools, messages, replies, tool_output, images } =
            conversation.context_use();
        let parts = [
            ("system prompt", prompt),
            ("instructions", instructions),
            ("tool definitions", tools),
            ("your messages", messages),
            ("replies", replies),
            ("tool output", tool_output),
            ("images", images),
        ];
        let parts = parts.map(|(name, bytes)| (name, bytes as u64 / BYTES_PER_TOKEN));
        let total = parts.iter().map(|(_, tokens)| tokens).sum();
        let line = |(name, tokens): &(&str, u64)| {
            format!(
                "\n  {name:<17} {:>6} {:>4}",
                text::tokens(*tokens),
                text::percent(*tokens, total)
            )
        };
        let lines: String = parts.iter().filter(|(_, tokens)| *tokens > 0).map(line).collect();
        format!("about {} tokens{of_window}{lines}", text::tokens(total))
    }

    pub(super) fn cost(&self) -> String {
        let usage = &self.spent;
        let cost = usage.cost.map_or("unknown for this model".into(), text::dollars);
        let (input, output) = (usage.input_tokens, usage.output_tokens);
        let cached = text::percent(usage.cached_tokens, input);
        format!(
            "input   {input} tokens, {cached} from the cache\noutput  {output} tokens\ncost    {cost}"
        )
    }

    pub(super) fn servers(&self) -> String {
        let line = |(name, state)| match state {
            ServerState::Starting => format!("{name}: starting"),
            ServerState::Failed(why) => format!("{name}: failed, since {why}"),
            ServerState::Ready(tools) if tools.is_empty() => {
                format!("{name}: ready, with no tools")
            }
            ServerState::Ready(tools) => format!("{name}: ready, with {}", tools.join(", ")),
        };
        let lines: Vec<_> = self.environment.settings.servers.states().map(line).collect();
        match lines.is_empty() {
            true => {
                "No MCP server is running. Declare one in ~/.config/proofmark/mcp.json, or in the \
                     project's .mcp.json and then run `proofmark trust`."
                    .into()
            }
            false => lines.join("\n"),
        }
    }
}
