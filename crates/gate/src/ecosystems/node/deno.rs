//! Detects Deno projects, and has the `deno` shim, which runs `deno test` and records the results.

use std::io::{self, Write};
use std::path::Path;

use super::hooks;
use crate::detect::{TestCommand, TreeIndex};
use crate::runners::shim::{ArgumentList, JunitRun, RealProgram};
use crate::text::pattern;
use crate::{Result, TestId};

/// The command of the project's `test` task, or else plain `deno test`.
pub fn test_command(tree: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
    let Some(file) =
        ["deno.json", "deno.jsonc"].map(|it| folder.join(it)).into_iter().find(|it| tree.has(it))
    else {
        return Ok(None);
    };
    // The file may have comments, so it is not parsed as JSON.
    let settings = tree.read(&file)?;
    let task = pattern(r#""test"\s*:\s*(?:\{[^{}]*"command"\s*:\s*)?("(?:[^"\\]|\\.)*")"#)
        .captures(&settings);
    let command = match task.and_then(|it| serde_json::from_str::<String>(&it[1]).ok()) {
        // `deno task` calls Deno by its own path, where no shim can see it.
        Some(task) if task.starts_with("deno test") => task,
        Some(_) => "deno task test".into(),
        None => "deno test --allow-all".into(),
    };
    Ok(Some(TestCommand::new(command).needing("deno")))
}

pub fn run_shim(
    program: &RealProgram,
    mut arguments: ArgumentList,
    shown: &mut dyn Write,
) -> io::Result<u8> {
    // Deno reads `NODE_OPTIONS` too, but has no use for our hooks.
    let options = ("NODE_OPTIONS", hooks::users_options().into());
    if arguments.first().is_none_or(|it| it != "test")
        || arguments.has(&["--help", "-h", "--no-run"])
    {
        return program.exec_with(&[options]);
    }
    let folder = tempfile::tempdir()?;
    let report = arguments
        .take_values(&["--junit-path"])
        .pop()
        .map_or(folder.path().join("report"), Into::into);
    arguments.take_flag(&["--fail-fast"]);
    let mut command = program.command();
    command
        .args(["test", "--junit-path"])
        .arg(&report)
        .args(&arguments[1..])
        .env("NO_COLOR", "1")
        .envs([options]);
    let mut run =
        JunitRun::of("deno", program.version(&["--version".into()])?, command, &report, shown)?;
    let lines = std::mem::take(&mut run.output.lines);
    for (at, line) in lines.iter().enumerate() {
        if let Some(file) = line.strip_suffix(" (uncaught error)") {
            let message = lines[at + 1..].iter().take_while(|it| !it.is_empty()).cloned();
            run.unloaded(file, &Vec::from_iter(message).join("\n"))?;
        }
    }
    run.finish(|case| {
        let mut suite: Vec<_> = case.name.split(" > ").map(String::from).collect();
        let name = suite.pop().unwrap_or_default();
        // A step's class is the file that defines it, which may be a library's.
        TestId { file: case.suites.last().cloned(), suite, name, case: None }
    })
}
