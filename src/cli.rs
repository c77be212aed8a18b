//! The command line: lists the commands, and dispatches to their files in `commands/`.
//!
//! To add a command, create its file in `commands/` and list it in `commands/mod.rs`. Then add a
//! variant to [`Command`], whose doc comment is its `--help` text, and an arm to `Command::run`. A
//! new kind of `--json` result also needs a variant of `JsonLine` in `terminal/json.rs`.

use std::io::Write;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use proofmark_app::flags::{AgentFlags, VerdictFormat};
use proofmark_app::{CommandError, Context, Result, exit};
use proofmark_interactive::chat::has_terminal;

use crate::commands::{
    acp, apply, bench, chat, clean, completions, demo, doctor, finding, gate, hook, init, man,
    permit, pilot, probe, resume, review, run, runs, schema, show, solve, trust, undo, verify,
    watch,
};
use crate::runs::housekeeping;
use crate::terminal::Terminal;

const EXIT_CODES: &str = "\
Exit codes: 0 accepted, 1 failed, 2 bad usage or config, 3 rejected, 4 limit reached, \
5 accepted but not delivered, 130 or 143 interrupted.";

/// A coding agent whose "done" is proved: a patch with a receipt, or a rejection with reasons.
///
/// With no command, it is the interactive agent.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The same as `proofmark run PROMPT`
    #[arg(short, long, allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    agent: AgentFlags,
    /// One JSON event a line on stdout, with the result last
    #[arg(long, global = true, help_heading = "Output")]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Work on a task in private until the gate and a verifier accept, apply the patch, and leave a receipt
    Solve(Box<solve::Args>),
    /// Judge anyone's change, with no model. By default, HEAD against the working tree
    Gate(Box<gate::Args>),
    /// Run the gate on anyone's change, then have a model hold it to its task with scripts
    Review(Box<review::Args>),
    /// Run the script that shows a defect again, on the old code, the new code and your tree
    Probe(probe::Args),
    /// Check a receipt, and that the working tree is the one it names
    Verify(verify::Args),
    /// Run one agent in the current folder, with no gate
    Run(run::Args),
    /// Take back what the last `run` did to this repository's files
    Undo,
    /// Work with that agent in the terminal. The same as `proofmark` alone
    Chat(AgentFlags),
    /// Be that agent for an editor, over the Agent Client Protocol
    Acp(acp::Args),
    /// List this repository's `solve` and `review` runs
    Runs(runs::Args),
    /// Show a run: its ledger, findings, todos and cost
    Show(show::Args),
    /// Follow a live run
    Watch(watch::Args),
    /// Go on with a run, and pay for no finished step again
    Resume(Box<resume::Args>),
    /// Deliver a run's accepted patch, judged again if the tree has moved
    Apply(apply::Args),
    /// Add, list or waive a run's findings
    Finding(finding::Args),
    /// Delete what finished runs left behind
    Clean(clean::Args),
    /// Say whether a headless agent could run a command, and why. Runs nothing
    Permit(permit::Args),
    /// Measure this binary on a public benchmark, in a form that anyone can check
    #[command(subcommand)]
    Bench(bench::Command),
    /// Find out whether the team pays on your own tasks, with blind reviews
    #[command(subcommand)]
    Pilot(pilot::Command),
    /// Write the detected checks to proofmark.toml, or make the gate another agent's stop hook
    Init(init::Args),
    /// Be the hook of Claude Code, Codex or git
    #[command(subcommand)]
    Hook(hook::Command),
    /// Let this project choose the model, loosen your settings, and start hooks and MCP servers
    Trust(trust::Args),
    /// Say what works on this machine, and how to mend what does not
    Doctor(doctor::Args),
    /// Watch the gate and a verifier reject a scripted model's work until it is right
    Demo(demo::Args),
    /// Print the JSON Schema of one of Proofmark's formats
    Schema(schema::Args),
    /// Print the script that completes Proofmark's commands in a shell
    Completions(completions::Args),
    /// Print the man page, or write one for each command
    Man(man::Args),
}

impl Cli {
    pub fn format(&self) -> VerdictFormat {
        match &self.command {
            Some(Command::Solve(args)) => args.gate.output.format,
            Some(Command::Resume(args)) => args.output.format,
            Some(Command::Gate(args)) => args.gate.output.format,
            Some(Command::Review(args)) => args.gate.output.format,
            Some(Command::Verify(args)) => args.output.format,
            Some(Command::Hook(hook::Command::PreCommit(flags))) => flags.output.format,
            _ => VerdictFormat::Text,
        }
    }

    pub fn run(self, terminal: &Terminal) -> Result<u8> {
        if self.json && self.format() != VerdictFormat::Text {
            return Err(CommandError::usage("--json and --format both need stdout", "Choose one."));
        }
        let (has_flags, resumes) =
            (self.agent != AgentFlags::default(), self.agent.resume.is_set());
        let command = match (self.command, self.prompt) {
            (Some(command), None) if !has_flags => command,
            (Some(_), _) => {
                let problem = "-p and the model's flags cannot come before a command";
                return Err(CommandError::usage(
                    problem,
                    "Put the command first, and then its flags.",
                ));
            }
            (None, Some(prompt)) if prompt == "--continue" => {
                let hint = "Put a prompt after -p, or use `proofmark run --continue`.";
                return Err(CommandError::usage("-p has no prompt", hint));
            }
            (None, None) if !self.json && has_terminal() => Command::Chat(self.agent),
            (None, None) if !has_flags && !self.json => {
                let _ = write!(std::io::stderr(), "{}", Self::command().render_help());
                return Ok(exit::USAGE);
            }
            (None, None) if !resumes => {
                Self::command().error(ErrorKind::MissingSubcommand, "name a command").exit()
            }
            (None, prompt) => Command::Run(run::Args { prompt, agent: self.agent }),
        };
        let stores = matches!(
            command,
            Command::Solve(_)
                | Command::Gate(_)
                | Command::Review(_)
                | Command::Run(_)
                | Command::Chat(_)
                | Command::Acp(_)
                | Command::Hook(_)
        );
        let ended = command.run(terminal);
        if stores && ended.is_ok() {
            housekeeping::when_due(terminal);
        }
        ended
    }
}

impl Command {
    /// Parses the arguments that follow `proofmark` on a command line.
    pub fn parse_arguments(arguments: &[String]) -> Result<Option<Self>> {
        let words = ["proofmark"].into_iter().chain(arguments.iter().map(String::as_str));
        let parsed = Cli::try_parse_from(words).map_err(|error| {
            let problem = format!("the run's own flags are not understood: {}", error.kind());
            CommandError::usage(problem, "A later release may have started it. Upgrade Proofmark.")
        });
        Ok(parsed?.command)
    }

    fn run(self, terminal: &Terminal) -> Result<u8> {
        let context = || Context::load(terminal);
        match self {
            Self::Solve(args) => solve::solve(&context()?, terminal, *args),
            Self::Runs(args) => runs::runs(&context()?, terminal, args),
            Self::Show(args) => show::show(&context()?, terminal, args),
            Self::Watch(args) => watch::watch(&context()?, terminal, args),
            Self::Resume(args) => resume::resume(context()?, terminal, *args),
            Self::Apply(args) => apply::apply(context()?, terminal, args),
            Self::Finding(args) => finding::finding(&context()?, terminal, args),
            Self::Clean(args) => clean::clean(&context()?, terminal, args),
            Self::Gate(args) => gate::gate(&context()?, terminal, *args),
            Self::Review(args) => review::review(&context()?, terminal, *args),
            Self::Probe(args) => probe::probe(&context()?, terminal, args),
            Self::Verify(args) => verify::verify(&context()?, terminal, args),
            Self::Run(args) => run::run(&context()?, terminal, args),
            Self::Undo => undo::undo(&context()?, terminal),
            Self::Chat(args) => chat::chat(context()?, terminal, args),
            Self::Acp(args) => acp::acp(args),
            Self::Permit(args) => permit::permit(&context()?, terminal, args),
            Self::Bench(command) => Ok(bench::bench(&context()?, terminal, command)?),
            Self::Pilot(command) => Ok(pilot::pilot(&context()?, terminal, command)?),
            Self::Init(args) => init::init(&context()?, terminal, args),
            Self::Hook(command) => hook::hook(terminal, command),
            Self::Trust(args) => trust::trust(&context()?, terminal, args),
            Self::Doctor(args) => doctor::doctor(terminal, args),
            Self::Demo(args) => demo::demo(terminal, args),
            Self::Schema(args) => schema::schema(terminal, args),
            Self::Completions(args) => completions::completions(terminal, args),
            Self::Man(args) => man::man(terminal, args),
        }
    }
}
