//! The status line: the mode, the context used, the cache rate, the cost and the model.

use proofmark_agent::Event;
use proofmark_app::display::text;
use proofmark_model::Usage;

use super::line::{StyledLine, dim};
use crate::session::mode::ModeSwitch;

pub struct StatusLine {
    pub model: String,
    pub mode: ModeSwitch,
    pub window: Option<u32>,
    /// The tokens in the conversation, as of the last reply.
    context: u64,
    spent: Usage,
}

impl StatusLine {
    pub fn new(mode: ModeSwitch) -> Self {
        Self { model: String::new(), mode, window: None, context: 0, spent: Usage::default() }
    }

    pub fn count(&mut self, event: &Event) {
        if let Event::Usage { latest, .. } = event.innermost() {
            self.spent += *latest;
        }
        match event {
            Event::Usage { latest, .. } => {
                self.context = latest.input_tokens.saturating_add(latest.output_tokens)
            }
            Event::Compacted { bytes_after, .. } => self.guess_context(*bytes_after),
            _ => {}
        }
    }

    /// Estimates the context's tokens from its bytes, until the provider next reports a count.
    pub fn guess_context(&mut self, bytes: usize) {
        self.context = bytes as u64 / 4;
    }

    /// Formats the line. The model comes last, so that a narrow terminal clips it first.
    pub fn line(&self) -> StyledLine {
        let Self { model, mode, window, context, spent } = self;
        let context =
            window.map_or(text::tokens(*context), |it| text::percent(*context, it.into()));
        let parts = [
            Some(mode.to_string()),
            Some(format!("context {context}")),
            Some(format!("cache {}", text::percent(spent.cached_tokens, spent.input_tokens))),
            spent.cost.map(text::dollars),
            Some(model.clone()),
        ];
        StyledLine::new(
            dim(),
            &format!("  {}", parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")),
        )
    }
}
