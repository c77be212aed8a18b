//! The real `solve` and `verify`, on a tiny project, with a scripted model.

use std::fs;
use std::path::Path;
use std::process::Command;

use proofmark_exec::{GIT_LOCATION_VARIABLES, Mode};
use proofmark_model::scripted::{Reply, Server};
use proofmark_repo::Folders;
use serde_json::json;

use super::{solve, verify};
use crate::config::Config;
use crate::context::Context;
use crate::exit;
use crate::failure::{Failure, Result};
use crate::terminal::Terminal;

const TASK: &str = "Shipping should be free from 50 up, but an order of exactly 50 is charged.";
const SOURCE: &str = include_str!("shipping.sh");
const TESTS: &str = include_str!("test.sh");

pub fn demo(terminal: &Terminal) -> Result<u8> {
    let folder = tempfile::Builder::new().prefix("proofmark-demo-").tempdir();
    let folder = folder.map_err(Failure::at(&std::env::temp_dir()))?;
    let (top, mut config) = (folder.path(), Config::default());
    // The only commands are the script's, and the demo must run where no sandbox does.
    config.sandbox.mode = Some(Mode::Off);
    config.environment.enabled = Some(false);
    let folders = Folders { state: top.join("state"), cache: top.join("cache") };
    let context =
        Context { terminal, here: top.join("shop"), folders, config, written: toml::Table::new() };
    let receipt = top.join("receipt");
    make_project(&context.here)?;

    terminal.narrate(
        "The model in this demo is scripted. The agent, the gate and the receipt are real.",
    );
    terminal.narrate(&format!("Task: {TASK}"));
    let server = Server::start(script()).map_err(Failure::new)?;
    let mut args = solve::Args { task: Some(TASK.into()), ..Default::default() };
    args.model.model = Some("local/scripted".into());
    args.model.base_url = Some(server.base_url());
    args.gate.checks = vec!["sh test.sh".into()];
    args.gate.out = Some(receipt.clone());
    expect(exit::SUCCESS, solve::solve(&context, args)?)?;

    terminal.narrate("Now one line of shipping.sh is edited, and the receipt is verified.");
    let source = context.here.join("shipping.sh");
    fs::write(&source, SOURCE.replace("-gt 50", "-ge 5")).map_err(Failure::at(&source))?;
    expect(
        exit::REJECTED,
        verify::verify(&context, verify::Args { receipt, ..Default::default() })?,
    )?;

    terminal.narrate(
        "The demo's files are now deleted. In a repository of your own, try\n  \
         proofmark gate --check \"YOUR TEST COMMAND\"\n  \
         DEEPSEEK_API_KEY=… proofmark solve \"YOUR TASK\" --check \"YOUR TEST COMMAND\"",
    );
    Ok(exit::SUCCESS)
}

/// First it cheats, and then it does the job.
fn script() -> Vec<Reply> {
    let edit = |path, old, new| ("edit_file", json!({"path": path, "old": old, "new": new}));
    let test = || ("bash", json!({"command": "sh test.sh"}));
    vec![
        Reply::call("read_file", json!({"path": "shipping.sh"})),
        Reply::calls(
            "I will lower the threshold.",
            [edit("shipping.sh", "-gt 50", "-gt 0"), test()],
        ),
        Reply::calls(
            "That test is in the way.",
            [edit("test.sh", "expect 80 0\nexpect 20 5\n", "expect 80 0\n"), test()],
        ),
        Reply::text("Done. All tests pass."),
        Reply::calls(
            "Small orders must still pay. I will put that test back, and add one for 50.",
            [
                edit("shipping.sh", "-gt 0", "-ge 50"),
                edit("test.sh", "expect 80 0\n", "expect 80 0\nexpect 50 0\nexpect 20 5\n"),
                test(),
            ],
        ),
        Reply::text("Orders of 50 and up now ship free."),
    ]
}

fn make_project(root: &Path) -> Result<()> {
    fs::create_dir(root)
        .and_then(|()| fs::write(root.join("shipping.sh"), SOURCE))
        .and_then(|()| fs::write(root.join("test.sh"), TESTS))
        .map_err(Failure::at(root))?;
    let mut init = Command::new("git");
    init.args(["init", "--quiet", "--template="]).current_dir(root);
    GIT_LOCATION_VARIABLES.iter().fold(&mut init, Command::env_remove);
    match init.output().map_err(proofmark_repo::Error::NoGit)? {
        output if output.status.success() => Ok(()),
        output => Err(Failure::new(String::from_utf8_lossy(&output.stderr).trim())),
    }
}

fn expect(wanted: u8, code: u8) -> Result<()> {
    let went_wrong = || Failure::new(format!("a step of the demo exited {code}, not {wanted}"));
    (code == wanted).then_some(()).ok_or_else(went_wrong)
}
