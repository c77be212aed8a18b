//! Detects PHPUnit, and has the shim that runs it and records the results.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use tempfile::NamedTempFile;

use crate::detect::{TestCommand, TreeIndex};
use crate::runners::shim::{ArgumentList, JunitRun, RealProgram};
use crate::text::pattern;
use crate::{Result, TestId, TestStatus};

/// PHPUnit's settings files, in the order that it looks for them.
pub const SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist"];

pub fn test_command(tree: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
    let has_tests =
        tree.files_in(&folder.join("tests")).any(|it| it.to_string_lossy().ends_with("Test.php"));
    let arguments = match SETTINGS.iter().any(|it| tree.has(&folder.join(it))) {
        true => "",
        false if has_tests && tree.read(&folder.join("composer.json"))?.contains("phpunit") => {
            " tests"
        }
        false => return Ok(None),
    };
    Ok(Some(match tree.is_on_disk(&folder.join("vendor/bin/phpunit")) {
        true => TestCommand::new(format!("vendor/bin/phpunit{arguments}")),
        false => TestCommand::new(format!("phpunit{arguments}")).needing("phpunit"),
    }))
}

pub fn run_shim(
    program: &RealProgram,
    mut arguments: ArgumentList,
    shown: &mut dyn Write,
) -> io::Result<u8> {
    let is_phpunit =
        |word: &String| ["phpunit", "phpunit.phar"].iter().any(|it| Path::new(word).ends_with(it));
    let start = if program.name() == "phpunit" {
        Some(0)
    } else {
        arguments.iter().position(is_phpunit).map(|at| at + 1)
    };
    let runs_no_test =
        arguments.iter().any(|it| it.starts_with("--list-") || it == "--version" || it == "--help");
    let Some(start) = start.filter(|_| !runs_no_test) else { return program.exec() };
    let lead: Vec<_> = arguments.drain(..start).collect();

    let folder = tempfile::tempdir()?;
    let report = arguments
        .take_values(&["--log-junit"])
        .pop()
        .map_or(folder.path().join("report"), PathBuf::from);
    arguments.retain(|word| !word.starts_with("--stop-on-"));
    let settings = without_stopping(&mut arguments)?;
    let mut command = program.command();
    command.args(&lead).arg("--do-not-cache-result").arg("--log-junit").arg(&report);
    command
        .args(settings.iter().flat_map(|it| ["--configuration".as_ref(), it.path()]))
        .args(&*arguments);
    let version =
        program.version(&Vec::from_iter(lead.into_iter().chain(iter::once("--version".into()))))?;
    let mut run = JunitRun::of("phpunit", version, command, &report, shown)?;
    // A failure's text starts with the test's own name, and the reason is on the next line.
    for case in run.cases_mut().iter_mut().filter(|it| it.result.status == TestStatus::Failed) {
        if let Some((_, rest)) =
            case.result.message.split_once('\n').filter(|it| it.0.contains(&case.name))
        {
            case.result.message = rest.into();
        }
    }
    run.finish(|case| {
        let (name, data) = case
            .name
            .split_once(" with data set ")
            .map_or((&*case.name, None), |it| (it.0, Some(it.1.into())));
        let class = case.class.as_ref().and_then(|it| it.rsplit('.').next()).map(String::from);
        TestId {
            file: case.file.clone(),
            suite: Vec::from_iter(class),
            name: name.into(),
            case: data,
        }
    })
}

/// A copy of the settings without `stopOnFailure` and the like, if they have any. No option turns
/// those off. The copy lies beside the original, since paths in it are relative.
fn without_stopping(arguments: &mut ArgumentList) -> io::Result<Option<NamedTempFile>> {
    const OPTIONS: [&str; 2] = ["-c", "--configuration"];
    let named = arguments.values(&OPTIONS).pop().map_or(PathBuf::from("."), PathBuf::from);
    let mut places = iter::once(named.clone()).chain(SETTINGS.map(|it| named.join(it)));
    let Some(path) = places.find(|it| it.is_file()) else { return Ok(None) };
    let (text, stops) =
        (fs::read_to_string(&path).unwrap_or_default(), pattern(r#"stopOn\w+\s*=\s*["']true["']"#));
    if !stops.is_match(&text) {
        return Ok(None);
    }
    arguments.take_values(&OPTIONS);
    let copy = NamedTempFile::new_in(std::path::absolute(&path)?.with_file_name(""))?;
    fs::write(&copy, &*stops.replace_all(&text, ""))?;
    Ok(Some(copy))
}
