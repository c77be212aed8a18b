//! Reads and checks a pilot's manifest, the TOML file that lists its tasks.

use std::ops::RangeInclusive;
use std::path::Path;

use proofmark_gate::config::{self, StringList};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result, files};

/// The allowed number of tasks. Fewer tasks would show no difference, and more are too many to
/// review with care.
const TASKS: RangeInclusive<usize> = 5..=10;
const LARGEST_MIB: u64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PilotManifest {
    #[serde(default)]
    task: Vec<PilotTask>,
}

/// One `[[task]]` of a manifest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PilotTask {
    pub id: String,
    /// A git URL, or a path relative to the manifest's folder.
    pub repository: String,
    pub commit: String,
    pub issue: String,
    /// The acceptance criteria by which a reviewer judges the patch. Both arms are told these.
    #[serde(deserialize_with = "list")]
    pub criteria: Vec<String>,
    /// Commands that make a new clone ready for work.
    #[serde(default, deserialize_with = "list")]
    pub setup: Vec<String>,
    /// Commands that must exit 0 with the patch. Neither arm is told these.
    #[serde(deserialize_with = "list")]
    pub validation: Vec<String>,
}

fn list<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Vec<String>, D::Error> {
    Ok(StringList::deserialize(from)?
        .0
        .iter()
        .map(|it| clean(it))
        .filter(|it| !it.is_empty())
        .collect())
}

fn clean(text: &str) -> String {
    text.trim().replace("\r\n", "\n")
}

pub fn read(path: &Path) -> Result<Vec<PilotTask>> {
    let name = path.display().to_string();
    if path.metadata().is_ok_and(|file| file.len() > LARGEST_MIB << 20) {
        let problem = format!("{name} is over the limit of {LARGEST_MIB} MiB");
        return Err(Error::usage(problem, "Check that it is the file you meant."));
    }
    let saved = files::read(path).map_err(|it| it.into_usage("Name the pilot's manifest."))?;
    let mut tasks = config::parse::<PilotManifest>(&name, &saved)?.task;
    if !TASKS.contains(&tasks.len()) {
        let (count, fewest, most) = (tasks.len(), TASKS.start(), TASKS.end());
        let hint = format!("A pilot has {fewest} to {most}, each under [[task]].");
        return Err(Error::usage(format!("the number of tasks in {name} is {count}"), hint));
    }
    for index in 0..tasks.len() {
        let is_twice = tasks[..index].iter().any(|earlier| earlier.id == tasks[index].id);
        let task = &mut tasks[index];
        (task.issue, task.commit) = (clean(&task.issue), clean(&task.commit).to_lowercase());
        if let Some((problem, hint)) = task.fault(is_twice) {
            return Err(Error::usage(format!("{name}, task {:?}: {problem}", task.id), hint));
        }
    }
    Ok(tasks)
}

impl PilotTask {
    /// The task's text, which is all that either arm is told.
    pub fn text(&self) -> String {
        let criteria: String = self.criteria.iter().map(|it| format!("- {it}\n")).collect();
        format!("{}\n\nAcceptance criteria:\n{criteria}", self.issue)
    }

    fn fault(&self, is_twice: bool) -> Option<(&'static str, &'static str)> {
        let is_pinned = matches!(self.commit.len(), 40 | 64)
            && self.commit.bytes().all(|digit| digit.is_ascii_hexdigit());
        let faults = [
            (
                !files::is_plain_name(&self.id),
                "its id is not a plain name",
                "Use letters, digits and `._-+`.",
            ),
            (is_twice, "another task has the same id", "Give each its own."),
            (
                !is_pinned,
                "its commit is not a full id",
                "A branch or tag can move. Use what `git rev-parse` prints.",
            ),
            (
                self.issue.is_empty(),
                "its issue is empty",
                "Paste the text that a colleague was given.",
            ),
            (
                self.criteria.is_empty(),
                "it has no criteria",
                "Say what a reviewer should hold a patch to.",
            ),
            (
                self.validation.is_empty(),
                "it has no validation",
                "Name a command that passes once the task is done.",
            ),
        ];
        faults.into_iter().find(|(holds, ..)| *holds).map(|(_, problem, hint)| (problem, hint))
    }
}
