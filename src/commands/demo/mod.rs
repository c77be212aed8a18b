//! `proofmark demo`: runs the real `solve` and `verify` on a tiny project, with a scripted model.

mod solo;
mod team;

use std::fs;
use std::path::Path;
use std::process::Command;

use proofmark_app::settings::config::Config;
use proofmark_app::{CommandError, Context, Result, exit};
use proofmark_exec::{GIT_LOCATION_VARIABLES, SandboxMode};
use proofmark_model::scripted::{Reply, Server};
use proofmark_repo::StorageFolders;
use serde_json::{Value, json};

use super::{solve, verify};
use crate::cli;
use crate::terminal::Terminal;

const CHECK: &str = "sh test.sh";
const SOURCE: &str = include_str!("shipping.sh");
const TESTS: &str = include_str!("test.sh");

#[derive(clap::Args)]
pub struct Args {
    /// Watch a team, whose scouts list the task's requirements before any work starts
    #[arg(long)]
    team: bool,
}

pub fn demo(terminal: &Terminal, args: Args) -> Result<u8> {
    let folder = tempfile::Builder::new().prefix("proofmark-demo-").tempdir();
    let folder = folder.map_err(CommandError::at(&std::env::temp_dir()))?;
    let (top, mut config) = (folder.path(), Config::default());
    // No sandbox, so that the demo runs on any machine. It runs only the script's own commands.
    config.sandbox.mode = Some(SandboxMode::Off);
    config.environment.enabled = Some(false);
    let folders = StorageFolders { state: top.join("state"), cache: top.join("cache") };
    let context = Context {
        notices: terminal,
        cwd: top.join("shop"),
        folders,
        user_config: config,
        user_config_table: toml::Table::new(),
    };
    let receipt = top.join("receipt");
    make_project(&context.cwd)?;

    terminal.narrate(
        "The model in this demo is scripted. The agent, the gate and the receipt are real.",
    );
    let (task, server) = match args.team {
        true => (team::TASK, Server::respond(team::script())),
        false => (solo::TASK, Server::start(solo::script())),
    };
    let server = server.map_err(CommandError::new)?;
    terminal.narrate(&format!("Task: {task}"));
    let (url, out) = (server.base_url(), receipt.display().to_string());
    let words = [
        "solve",
        task,
        "--check",
        CHECK,
        "--out",
        &out,
        "--model",
        "local/scripted",
        "--base-url",
        &url,
    ];
    let arguments: Vec<_> =
        words.into_iter().chain(args.team.then_some("--team")).map(String::from).collect();
    let Some(cli::Command::Solve(solve_args)) = cli::Command::parse_arguments(&arguments)? else {
        unreachable!("the first word is `solve`")
    };
    expect(exit::SUCCESS, solve::solve(&context, terminal, *solve_args)?)?;

    terminal.narrate("Now one line of shipping.sh is edited, and the receipt is verified.");
    let source = context.cwd.join("shipping.sh");
    fs::write(&source, SOURCE.replace("-gt 50", "-ge 5")).map_err(CommandError::at(&source))?;
    expect(
        exit::REJECTED,
        verify::verify(&context, terminal, verify::Args { receipt, ..Default::default() })?,
    )?;

    terminal.narrate(
        "The demo's files are now deleted. In a repository of your own, try\n  \
         proofmark gate --check \"YOUR TEST COMMAND\"\n  \
         DEEPSEEK_API_KEY=… proofmark solve \"YOUR TASK\" --check \"YOUR TEST COMMAND\"",
    );
    Ok(exit::SUCCESS)
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": path, "old": old, "new": new}))
}

fn answer(text: &str, json: Value) -> Reply {
    Reply::text(&format!("{text}\n{json}"))
}

fn run_tests() -> (&'static str, Value) {
    ("bash", json!({"command": CHECK}))
}

fn make_project(root: &Path) -> Result<()> {
    fs::create_dir(root)
        .and_then(|()| fs::write(root.join("shipping.sh"), SOURCE))
        .and_then(|()| fs::write(root.join("test.sh"), TESTS))
        .map_err(CommandError::at(root))?;
    let mut init = Command::new("git");
    init.args(["init", "--quiet", "--template="]).current_dir(root);
    GIT_LOCATION_VARIABLES.iter().fold(&mut init, Command::env_remove);
    match init.output().map_err(proofmark_repo::Error::NoGit)? {
        output if output.status.success() => Ok(()),
        output => Err(CommandError::new(String::from_utf8_lossy(&output.stderr).trim())),
    }
}

fn expect(wanted: u8, code: u8) -> Result<()> {
    let went_wrong =
        || CommandError::new(format!("a step of the demo exited {code}, not {wanted}"));
    (code == wanted).then_some(()).ok_or_else(went_wrong)
}
