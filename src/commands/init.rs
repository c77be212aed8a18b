//! `proofmark init`: writes the detected checks to `proofmark.toml`, or installs the hooks.

use std::fs::OpenOptions;
use std::io::Write;

use proofmark_app::{CommandError, Context, Result, exit, input};
use proofmark_gate::DetectedCommands;
use proofmark_gate::config::{self, FILE};

use super::hook;
use crate::terminal::Terminal;
use crate::terminal::json::{HookAgent, JsonLine};

#[derive(clap::Args)]
pub struct Args {
    /// Have this agent run the gate each time it stops, and leave proofmark.toml alone
    #[arg(long, value_name = "AGENT", value_enum, ignore_case = true)]
    hook: Option<HookAgent>,
}

pub fn init(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    match args.hook {
        Some(agent) => hook::install(context, terminal, agent),
        None => write_checks(context, terminal),
    }
}

fn write_checks(context: &Context, terminal: &Terminal) -> Result<u8> {
    let repository = context.repository()?;
    let path = repository.root().join(FILE);
    let existing = input::optional_file(&path)?;
    if config::parse::<toml::Table>(FILE, &existing)?.contains_key("gate") {
        let hint = "Edit that table, or remove it and run `proofmark init` again.";
        return Err(CommandError::usage(format!("{FILE} already has a [gate] table"), hint));
    }
    let detected = DetectedCommands::in_tree(&repository, &repository.working_tree()?)?;

    let file = OpenOptions::new().create(true).append(true).open(&path);
    let addition = after(&existing, &gate_table(&detected));
    file.and_then(|mut file| file.write_all(addition.as_bytes()))
        .map_err(CommandError::at(&path))?;

    let checks: String = detected.checks.iter().map(|check| format!("  {check:?}\n")).collect();
    let text = format!(
        "Wrote these checks to {FILE}:\n{checks}\
         Commit it. The gate reads the base's copy, so that a change cannot rewrite its own exam."
    );
    let DetectedCommands { checks, build, setup, .. } = detected;
    let path = path.display().to_string();
    terminal.result(&JsonLine::Initialized { path, checks, build, setup }, &text)?;
    Ok(exit::SUCCESS)
}

/// Formats the `[gate]` table. `build` and `setup` are commented out, because a configured step
/// must succeed, while a detected one may fail.
fn gate_table(DetectedCommands { checks, build, setup, .. }: &DetectedCommands) -> String {
    let list = |commands: &[String]| toml::Value::from(commands.to_vec());
    let mut table = format!(
        "[gate]\n# Compared with the base, test by test. Edits count once they are committed.\n\
         checks = {}\n",
        list(checks)
    );
    let steps = [
        ("build", build, "before the checks"),
        ("setup", setup, "when a manifest or lockfile changes"),
    ];
    for (key, commands, when) in steps.iter().filter(|(_, commands, _)| !commands.is_empty()) {
        table += &format!(
            "\n# Detected, and run {when}. Set it to require success, or to [] to skip it.\n\
             # {key} = {}\n",
            list(commands).to_string().replace('\n', "\n# ")
        );
    }
    table
}

/// `table` as it must be appended: after a blank line, and with the file's own line endings.
fn after(existing: &[u8], table: &str) -> String {
    let gap = match existing.last() {
        None => "",
        Some(b'\n') => "\n",
        Some(_) => "\n\n",
    };
    let ending = if existing.contains(&b'\r') { "\r\n" } else { "\n" };
    format!("{gap}{table}").replace('\n', ending)
}
