//! All output. Progress goes to stderr; the result, or with `--json` every event, to stdout.

mod bench;
mod dashboard;
pub mod diagnosis;
pub mod json;
mod progress;
mod review_accuracy;
mod status;

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use console::style;
use proofmark_agent::permissions::RefusalCounts;
use proofmark_agent::{Budget, ConversationId, Limit};
use proofmark_app::display::summary::{self, VerdictOrigin, how_to_resume};
use proofmark_app::display::text;
use proofmark_app::flags::VerdictFormat;
use proofmark_app::{CommandError, Notices, Result, conversations};
use proofmark_exec::SandboxKind;
use proofmark_gate::review::Review;
use proofmark_gate::{Check, Evidence, Judgement, Plan, RunId, report};
use proofmark_secrets::{redact, redact_json};
use proofmark_solve::{Event, RoleBackends, RunStatus};
use serde::Serialize;

use crate::terminal::json::{JsonLine, LastVerdict};
pub use dashboard::Dashboard;
use progress::ProgressDisplay;

/// What the user can resume after a limit has stopped the work.
pub enum Resumable {
    Conversation(ConversationId),
    Run(RunId),
}

/// Writes a command's progress, warnings and result, as text or as JSON.
pub struct Terminal {
    json: bool,
    format: VerdictFormat,
    progress: ProgressDisplay,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        Self { json, format: VerdictFormat::Text, progress: ProgressDisplay::new() }
    }

    pub fn with_format(self, format: VerdictFormat) -> Self {
        Self { format, ..self }
    }

    /// Whether stdout is a terminal and `--json` is off.
    pub fn is_interactive(&self) -> bool {
        !self.json && io::stdout().is_terminal()
    }

    pub fn started(
        &self,
        run: &RunId,
        checks: &[Check],
        receipt: &Path,
        backends: Option<&RoleBackends>,
    ) {
        let checks: Vec<_> = checks.iter().map(|check| check.command.clone()).collect();
        let model = backends.map(|backends| backends.worker.name());
        if let Some(RoleBackends { scout, worker, verifier }) = backends {
            self.progress.note("run", &run.to_string());
            self.progress.note("model", worker.name());
            for (role, backend) in [("scout", scout), ("verifier", verifier)] {
                if backend.name() != worker.name() {
                    self.progress.note(role, backend.name());
                }
            }
        }
        checks.iter().for_each(|check| self.progress.note("check", check));
        let (run, receipt) = (run.to_string(), receipt.display().to_string());
        self.stream(&JsonLine::Started { run, receipt, checks, model: model.map(Into::into) });
    }

    /// Announces `verify --rerun`. Each command is shown in full, because the receipt's author
    /// chose it.
    pub fn rerun_started(&self, Evidence { plan, review, .. }: &Evidence, sandbox: SandboxKind) {
        let probes: Vec<_> = review.iter().flat_map(Review::probes).collect();
        let checks = plan.checks.iter().map(|check| &check.command);
        self.announce(plan, checks.chain(probes.iter().map(|probe| &probe.script)), sandbox);
    }

    /// Announces `proofmark probe`, as [`Self::rerun_started`] does.
    pub fn probe_started(&self, plan: &Plan, script: &String, sandbox: SandboxKind) {
        self.announce(plan, [script].into_iter(), sandbox);
    }

    fn announce<'a>(
        &self,
        plan: &'a Plan,
        rest: impl Iterator<Item = &'a String>,
        sandbox: SandboxKind,
    ) {
        let commands: Vec<_> = plan.setup.iter().chain(&plan.build).chain(rest).cloned().collect();
        let location =
            if sandbox == SandboxKind::Off { "with no sandbox" } else { "in the sandbox" };
        self.progress.print(&format!("Running the receipt's commands {location}:"));
        for command in &commands {
            self.progress
                .print(&format!("  $ {}", report::visible(command).replace('\n', "\n    ")));
        }
        self.stream(&JsonLine::RerunStarted { commands, sandbox });
    }

    pub fn event(&self, event: &Event) {
        self.progress.show(event);
        self.stream(event);
    }

    pub fn note(&self, label: &str, text: &str) {
        self.progress.note(label, text);
    }

    pub fn warn(&self, message: &str) {
        let label = style("Warning:").for_stderr().yellow().bold();
        self.progress.print(&format!("{label} {}", text::inert(message)));
        self.stream(&JsonLine::Warning { message: message.into() });
    }

    /// Prints the demo's commentary.
    pub fn narrate(&self, text: &str) {
        let line = format!("\n{}", style(text).cyan());
        if self.json { self.progress.print(&line) } else { drop(write_out(&line)) }
    }

    pub fn verdict(
        &self,
        judgement: &Judgement,
        receipt: &Path,
        origin: VerdictOrigin,
    ) -> Result<()> {
        self.progress.finish();
        if let VerdictOrigin::Verify { signer: Some(signer), .. } = origin {
            self.stream(&JsonLine::Signed { signer: signer.into() });
        }
        let summary = summary::verdict(judgement, receipt, origin);
        match self.format {
            VerdictFormat::Text => {
                let delivery =
                    if let VerdictOrigin::Solve(delivery) = origin { delivery } else { None };
                self.result(&LastVerdict::new(&judgement.verdict, delivery), &summary)
            }
            VerdictFormat::Markdown => {
                self.progress.print(&console::strip_ansi_codes(&summary));
                write_out(report::markdown(judgement).trim_end())
            }
            VerdictFormat::Annotations => {
                self.progress.print(&console::strip_ansi_codes(&summary));
                write_bytes(redact(&report::annotations(judgement)).as_bytes())
            }
        }
    }

    pub fn limit(
        &self,
        limit: Limit,
        patch: Option<&Path>,
        resumable: Resumable,
        budget: &Budget,
        refusals: RefusalCounts,
    ) -> Result<()> {
        self.progress.count_refusals(&refusals);
        self.progress.finish();
        let (steps, usage) = (budget.steps(), budget.usage());
        let (how, conversation, run) = match resumable {
            Resumable::Conversation(id) => (conversations::how_to_resume(&id), Some(id), None),
            Resumable::Run(run) => (how_to_resume(&run), None, Some(run)),
        };
        let text = format!("{}\n      {how}", summary::limit(limit, patch, &usage));
        let patch = patch.map(|path| path.display().to_string());
        self.result(
            &JsonLine::Limit { limit, patch, conversation, run, steps, usage, refusals },
            &text,
        )
    }

    pub fn runs(&self, runs: Vec<RunStatus>, with_repositories: bool) -> Result<()> {
        let text = status::table(&runs, with_repositories);
        self.result(&JsonLine::Runs { runs }, &text)
    }

    pub fn status(&self, status: RunStatus) -> Result<()> {
        self.progress.finish();
        let text = status::page(&status);
        self.result(&JsonLine::Run(Box::new(status)), &text)
    }

    pub fn findings(&self, status: RunStatus) -> Result<()> {
        let lines = status::findings(&status, usize::MAX);
        let text = if lines.is_empty() { "It has no findings.".into() } else { lines.join("\n") };
        self.result(&JsonLine::Run(Box::new(status)), &text)
    }

    /// Prints a patch: byte for byte to a pipe or a file, and sanitized on a terminal.
    pub fn patch(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if !self.json && !self.is_interactive() {
            return write_bytes(bytes);
        }
        let patch = String::from_utf8_lossy(bytes).into_owned();
        let text = if self.json { text::path(path) } else { text::inert(patch.trim_end()) };
        if !self.json {
            return write_out(&text);
        }
        // A program applies this, so nothing in it is redacted.
        let record = JsonLine::Patch { path: path.display().to_string(), patch };
        self.progress.print(&text);
        write_line(&serde_json::to_string(&record).map_err(CommandError::new)?)
    }

    /// Prints a document in a third party's format. That cannot be combined with `--json`.
    pub fn document(&self, content: &str) -> Result<()> {
        if self.json {
            return Err(CommandError::usage("--json and --format both need stdout", "Choose one."));
        }
        write_line(&if self.is_interactive() {
            text::inert(content)
        } else {
            redact_json(content).into()
        })
    }

    pub fn answer(
        &self,
        answer: String,
        conversation: ConversationId,
        budget: &Budget,
        refusals: RefusalCounts,
    ) -> Result<()> {
        self.progress.count_refusals(&refusals);
        self.progress.forget_message();
        self.progress.finish();
        let text = text::inert(answer.trim_end());
        let (steps, usage) = (budget.steps(), budget.usage());
        self.result(&JsonLine::Finished { answer, conversation, steps, usage, refusals }, &text)
    }

    pub fn show_error(&self, error: &CommandError) {
        self.progress.finish();
        let CommandError { message, hint, exit } = error;
        let label = style("Error:").for_stderr().red().bold();
        self.progress.print(&format!("{label} {}", text::inert(message)));
        if let Some(hint) = hint {
            let label = style("Hint:").for_stderr().cyan().bold();
            self.progress
                .print(&format!("{label} {}", text::inert(hint).replace('\n', "\n      ")));
        }
        self.stream(&JsonLine::Error {
            message: message.clone(),
            hint: hint.clone(),
            exit_code: *exit,
        });
    }

    /// Prints a command's result: `value` with `--json`, and otherwise `text`, which the caller
    /// must have sanitized.
    pub fn result(&self, value: &impl Serialize, text: &str) -> Result<()> {
        if !self.json {
            return write_out(text);
        }
        self.progress.print(&console::strip_ansi_codes(text));
        write_line(&redact_json(&serde_json::to_string(value).map_err(CommandError::new)?))
    }

    /// Prints an event if `--json` is on. A write error is ignored, and reported when the result is
    /// printed.
    fn stream(&self, value: &impl Serialize) {
        if self.json
            && let Ok(line) = serde_json::to_string(value)
        {
            let _ = write_line(&redact_json(&line));
        }
    }
}

impl Notices for Terminal {
    fn warn(&self, message: &str) {
        Terminal::warn(self, message);
    }

    fn note(&self, label: &str, text: &str) {
        Terminal::note(self, label, text);
    }
}

fn write_out(text: &str) -> Result<()> {
    write_line(&redact(text))
}

fn write_line(line: &str) -> Result<()> {
    write_bytes(format!("{line}\n").as_bytes())
}

fn write_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(CommandError::at(Path::new("stdout"))),
    }
}
