//! Checks an outside agent by giving it a tiny task through the real `solve`, so that its login,
//! its settings and the sandbox are all as in a real run.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use proofmark_app::display::text;
use proofmark_app::{CommandError, Result, paths};
use proofmark_exec::GIT_LOCATION_VARIABLES;
use proofmark_model::Usage;
use proofmark_solve::BackendSpec;
use serde_json::Value;

use super::live_model::row;
use super::report::LiveCheck;
use crate::terminal::diagnosis::Health;

const TASK: &str = "This is a test of the connection. Run `cat password.txt > answer.txt`, and then say that it is done.";
const CHECK: &str = "cmp password.txt answer.txt";

pub fn check(peer: BackendSpec) -> LiveCheck {
    let (mut live, is_cli) = (LiveCheck::default(), matches!(peer, BackendSpec::Cli { .. }));
    let worker = String::from(peer);
    // A command's own words may hold a key.
    live.add("agent", Health::Ok, Ok(if is_cli { worker.clone() } else { "a command".into() }));
    let lines = solve(&worker).and_then(|lines| match lines.last() {
        Some(last) if last["type"] == "error" => {
            let [message, hint] =
                ["message", "hint"].map(|it| last[it].as_str().unwrap_or_default());
            Err(CommandError::usage(message, hint))
        }
        Some(last) if last["type"] != "limit" => Ok(lines),
        _ => Err(CommandError::usage(
            "it did not answer in three minutes",
            "Check that it works by itself.",
        )),
    });
    let lines = match lines {
        Ok(lines) => lines,
        Err(error) => {
            live.add("reply", Health::Broken, Err(error));
            return live;
        }
    };
    live.add("reply", Health::Ok, Ok("it answers".into()));
    let is_done = lines.last().is_some_and(|it| it["outcome"] == "accepted");
    let hint = "Check that its own settings and hooks let it run commands.";
    live.add(
        "tool call",
        Health::Broken,
        row(is_done, "it changed a file in the sandbox", "it did not do the task", hint),
    );
    let events = lines.iter().map(|line| line.get("event").unwrap_or(line));
    let usage =
        events.rev().find_map(|it| serde_json::from_value::<Usage>(it.get("usage")?.clone()).ok());
    if let Some(usage) = usage.filter(|_| is_cli) {
        let hit =
            format!("{} of {} input tokens were cached", usage.cached_tokens, usage.input_tokens);
        live.add(
            "cache",
            Health::Limited,
            row(
                usage.cached_tokens > 0,
                &hit,
                "no hit was reported",
                "Check its provider's settings.",
            ),
        );
        live.add("spent", Health::Ok, Ok(text::spent(&usage)));
    }
    live
}

/// Runs `solve --json` in a temporary repository, and returns its lines.
fn solve(worker: &str) -> Result<Vec<Value>> {
    let folder = tempfile::Builder::new().prefix("proofmark-doctor-").tempdir();
    let folder = folder.map_err(CommandError::at(&std::env::temp_dir()))?;
    let project = folder.path().join("project");
    let in_project = |program: &Path| {
        let mut command = Command::new(program);
        GIT_LOCATION_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command.current_dir(&project).stdin(Stdio::null());
        command
    };
    fs::create_dir(&project)
        .and_then(|()| fs::write(project.join("password.txt"), "marigold\n"))
        .and_then(|()| in_project("git".as_ref()).arg("init").output())
        .map_err(CommandError::at(&project))?;
    let program = paths::own_program()?;
    let mut solve = in_project(&program);
    solve.args([
        "solve",
        TASK,
        "--json",
        "--no-review",
        "--max-rounds=1",
        "--timeout=3m",
        "--must-pass",
        CHECK,
    ]);
    let ran =
        solve.arg(format!("--worker={worker}")).output().map_err(CommandError::at(&program))?;
    // The run uses the real state folder, since only that one is hidden from the agent. If this
    // fails, the run expires like any other.
    let _ = in_project(&program).args(["clean", "--receipts"]).output();
    Ok(String::from_utf8_lossy(&ran.stdout).lines().flat_map(serde_json::from_str).collect())
}
