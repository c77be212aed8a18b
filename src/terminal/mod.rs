//! All output. Progress goes to stderr; the result, or with `--json` every event, to stdout.

mod progress;
mod summary;
mod text;

use std::io::{self, Write};
use std::path::Path;

use console::style;
use proofmark_agent::permissions::Refusals;
use proofmark_agent::{Budget, ConversationId, Limit};
use proofmark_exec::Confinement;
use proofmark_gate::{Judgement, Plan, RunId, report};
use proofmark_solve::Event;
use serde::Serialize;

use crate::conversations::how_to_resume;
use crate::failure::{Failure, Result};
use crate::record::Record;
use progress::Progress;
pub use summary::Occasion;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
}

pub struct Terminal {
    json: bool,
    format: Format,
    progress: Progress,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        Self { json, format: Format::Text, progress: Progress::new() }
    }

    pub fn with_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    pub fn started(&self, run: &RunId, plan: &Plan, receipt: &Path, model: Option<&str>) {
        let checks: Vec<_> = plan.checks.iter().map(|check| check.command.clone()).collect();
        model.iter().for_each(|model| self.progress.note("model", model));
        checks.iter().for_each(|check| self.progress.note("check", check));
        let (run, receipt) = (run.to_string(), receipt.display().to_string());
        self.stream(&Record::Started { run, receipt, checks, model: model.map(Into::into) });
    }

    /// Shows each command in full, since whoever made the receipt chose them.
    pub fn rerun_started(&self, plan: &Plan, sandbox: Confinement) {
        let checks = plan.checks.iter().map(|check| &check.command);
        let commands: Vec<_> =
            plan.setup.iter().chain(&plan.build).chain(checks).cloned().collect();
        let place = if sandbox == Confinement::Off { "with no sandbox" } else { "in the sandbox" };
        self.progress.print(&format!("Running the receipt's commands {place}:"));
        for command in &commands {
            self.progress
                .print(&format!("  $ {}", report::visible(command).replace('\n', "\n    ")));
        }
        self.stream(&Record::RerunStarted { commands, sandbox });
    }

    pub fn event(&self, event: &Event) {
        self.progress.show(event);
        self.stream(event);
    }

    pub fn note(&self, label: &str, words: &str) {
        self.progress.note(label, words);
    }

    pub fn warn(&self, message: &str) {
        let label = style("Warning:").for_stderr().yellow().bold();
        self.progress.print(&format!("{label} {}", text::inert(message)));
        self.stream(&Record::Warning { message: message.into() });
    }

    /// The demo's commentary.
    pub fn narrate(&self, words: &str) {
        let line = format!("\n{}", style(words).cyan());
        if self.json { self.progress.print(&line) } else { drop(write_out(&line)) }
    }

    pub fn verdict(&self, judgement: &Judgement, receipt: &Path, occasion: Occasion) -> Result<()> {
        self.progress.finish();
        if let Occasion::Verify { signer: Some(signer), .. } = occasion {
            self.stream(&Record::Signed { signer: signer.into() });
        }
        let summary = summary::verdict(judgement, receipt, occasion);
        match self.format {
            Format::Text => self.result(&judgement.verdict, &summary),
            Format::Markdown => {
                self.progress.print(&console::strip_ansi_codes(&summary));
                write_out(report::markdown(judgement).trim_end())
            }
        }
    }

    pub fn limit(
        &self,
        limit: Limit,
        patch: Option<&Path>,
        conversation: Option<ConversationId>,
        budget: &Budget,
        refusals: Refusals,
    ) -> Result<()> {
        self.progress.count_refusals(&refusals);
        self.progress.finish();
        let mut words = summary::limit(limit, patch, &budget.usage());
        words.extend(conversation.iter().map(|id| format!("\n      {}", how_to_resume(id))));
        let (patch, steps) = (patch.map(|path| path.display().to_string()), budget.steps());
        let usage = budget.usage();
        self.result(&Record::Limit { limit, patch, conversation, steps, usage, refusals }, &words)
    }

    pub fn answer(
        &self,
        answer: String,
        conversation: ConversationId,
        budget: &Budget,
        refusals: Refusals,
    ) -> Result<()> {
        self.progress.count_refusals(&refusals);
        self.progress.forget_message();
        self.progress.finish();
        let words = text::inert(answer.trim_end());
        let (steps, usage) = (budget.steps(), budget.usage());
        self.result(&Record::Finished { answer, conversation, steps, usage, refusals }, &words)
    }

    pub fn failure(&self, failure: &Failure) {
        self.progress.finish();
        let Failure { message, hint, exit } = failure;
        let label = style("Error:").for_stderr().red().bold();
        self.progress.print(&format!("{label} {}", text::inert(message)));
        if let Some(hint) = hint {
            let label = style("Hint:").for_stderr().cyan().bold();
            self.progress
                .print(&format!("{label} {}", text::inert(hint).replace('\n', "\n      ")));
        }
        self.stream(&Record::Error {
            message: message.clone(),
            hint: hint.clone(),
            exit_code: *exit,
        });
    }

    /// A command's last word: `value` with `--json`, and otherwise `words`, which must be inert.
    pub fn result(&self, value: &impl Serialize, words: &str) -> Result<()> {
        if !self.json {
            return write_out(words);
        }
        self.progress.print(&console::strip_ansi_codes(words));
        write_out(&serde_json::to_string(value).map_err(Failure::new)?)
    }

    /// If stdout is broken, the result will say so.
    fn stream(&self, value: &impl Serialize) {
        if self.json
            && let Ok(line) = serde_json::to_string(value)
        {
            let _ = write_out(&line);
        }
    }
}

fn write_out(line: &str) -> Result<()> {
    match writeln!(io::stdout().lock(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(Failure::at(Path::new("stdout"))),
    }
}
