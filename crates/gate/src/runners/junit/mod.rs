//! Supports any runner that writes JUnit XML, by finding the XML files that were modified while the
//! check ran.

pub mod cases;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use proofmark_exec::{Cancel, Job, Sandbox};

use super::{LARGEST_REPORT, quoted};
use crate::error::PathContext;
use crate::{Error, Result, TestReport};

/// The coarsest resolution of file modification times that is allowed for.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Finds the JUnit reports that one run of a check wrote.
pub struct ReportFinder {
    /// Two marker files, whose modification times are the check's start and end.
    started: PathBuf,
    ended: PathBuf,
    /// The XML files that the command names.
    named: Vec<PathBuf>,
}

impl ReportFinder {
    pub fn start(under: &Path, command: &str) -> Result<Self> {
        let (started, ended) = (under.join("started"), under.join("ended"));
        fs::write(&started, "").at(&started)?;
        thread::sleep(CLOCK_TICK);
        let words =
            command.split(|letter: char| letter.is_whitespace() || "=:<>;&|'\"".contains(letter));
        let named = words.filter(|word| word.ends_with(".xml")).map(PathBuf::from).collect();
        Ok(Self { started, ended, named })
    }

    /// Whether the command names an XML file.
    pub fn is_named(&self) -> bool {
        !self.named.is_empty()
    }

    /// The path and results of each report that was written since [`Self::start`].
    pub fn reports(&self, sandbox: &Sandbox, cancel: &Cancel) -> Result<Vec<(String, TestReport)>> {
        fs::write(&self.ended, "").at(&self.ended)?;
        let found = sandbox.run(&Job::shell(self.search(sandbox)).keep(usize::MAX), cancel)?.output;
        let root = format!("{}/", sandbox.cwd().display());
        let mut reports = Vec::new();
        for path in found.split_terminator('\0').map(|path| path.trim_start_matches("./")) {
            let unusable = |problem| Error::Report { name: path.to_owned(), problem };
            let content = sandbox
                .read(path.as_ref(), LARGEST_REPORT)
                .map_err(|it| unusable(it.to_string()))?;
            let report = cases::parse(&String::from_utf8_lossy(&content).replace(&root, ""));
            reports
                .extend(report.map_err(unusable)?.map(|it| (path.to_owned(), cases::report(it))));
        }
        Ok(reports)
    }

    /// A `find` command that lists the reports. It must run in the sandbox, since an ignored folder
    /// may be an overlay that is visible only there.
    fn search(&self, sandbox: &Sandbox) -> String {
        let quote = |path: &Path| quoted(&path.to_string_lossy());
        let outside =
            self.named.iter().filter(|path| path.is_absolute() && !path.starts_with(sandbox.cwd()));
        let places: Vec<_> =
            outside.map(|path| quote(path)).chain([quote(sandbox.scratch())]).collect();
        let names = self.named.iter().filter_map(|path| path.file_name());
        let names: String =
            names.map(|name| format!("-name {} -o ", quote(name.as_ref()))).collect();
        format!(
            r"find . {places} \( -name .git -o -name node_modules -o -name site-packages \) -prune \
                -o -type f -name '*.xml' -newer {started} ! -newer {ended} \
                \( {names} -name 'junit*' -o -name 'TEST-*' -o -exec grep -q '<testsuite' {{}} \; \) \
                -print0 2>/dev/null",
            places = places.join(" "),
            started = quote(&self.started),
            ended = quote(&self.ended),
        )
    }
}

/// Whether the JUnit `report` only repeats tests that a hook already reported. Each JUnit writer
/// formats names differently, so names are compared word by word.
pub fn repeats(report: &TestReport, hooked: &TestReport) -> bool {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty())
    }
    let known: HashSet<_> = hooked.tests.keys().flat_map(|id| words(id)).collect();
    let mut names =
        report.tests.values().flat_map(|it| [&it.id.name].into_iter().chain(&it.id.case));
    names.all(|name| words(name).all(|word| known.contains(word)))
}
