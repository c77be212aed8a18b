//! One row of the output of `proofmark doctor`.

use console::{Color, style};
use proofmark_app::{CommandError, Result};
use proofmark_gate::report::visible;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    pub subject: &'static str,
    pub health: Health,
    pub detail: String,
    hint: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// Proofmark can run, but some commands are unavailable or work less well.
    Limited,
    Broken,
}

impl Health {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Limited => "limited",
            Self::Broken => "broken",
        }
    }
}

impl Diagnosis {
    /// Makes a diagnosis from a check's result. `otherwise` is the health to report if the check
    /// failed.
    pub fn new(subject: &'static str, otherwise: Health, result: Result<String>) -> Self {
        match result {
            Ok(detail) => Self { subject, health: Health::Ok, detail, hint: None },
            Err(CommandError { message, hint, .. }) => {
                Self { subject, health: otherwise, detail: message, hint }
            }
        }
    }

    pub fn text(&self) -> String {
        let health = style(self.health.word()).fg(match self.health {
            Health::Ok => Color::Green,
            Health::Limited => Color::Yellow,
            Health::Broken => Color::Red,
        });
        let lines: Vec<_> =
            [&self.detail].into_iter().chain(&self.hint).map(|it| visible(it)).collect();
        let text = lines.join("\n").replace('\n', &format!("\n{:19}", ""));
        format!("{health:<8} {:<9} {text}", self.subject)
    }
}
