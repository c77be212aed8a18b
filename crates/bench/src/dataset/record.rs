//! Normalises and checks one record of a dataset, so that a bad record is found before a run is
//! paid for.

use std::collections::BTreeMap;

use super::formats::RawRecord;
use crate::instance::Instance;
use crate::{BenchSuite, files};

/// Columns that hold an identifier. White space around their values is removed.
const NAMES: [&str; 9] = [
    "instance_id",
    "repo",
    "base_commit",
    "image",
    "dockerhub_tag",
    "difficulty",
    "version",
    "log_parser",
    "eval_type",
];

/// Renames the record's columns to the spelling that the suite's grader uses. The error says what
/// is wrong with the record.
pub fn to_instance(record: RawRecord, suite: BenchSuite) -> Result<Instance, String> {
    let needed = [&suite.required_columns(), suite.prompt_and_grader_columns()].concat();
    let mut columns = BTreeMap::new();
    for (saved, value) in &record {
        let known = needed.iter().find(|it| saved.trim().eq_ignore_ascii_case(it));
        let usual = known.map_or(saved.trim().to_lowercase(), ToString::to_string);
        // If another column already has the usual spelling, this is a different column and keeps
        // its own name.
        let is_taken = record.iter().any(|(other, _)| *other == usual);
        let name = if is_taken { saved.clone() } else { usual };
        let value = if NAMES.contains(&name.as_str()) { value.trim() } else { value };
        if columns.insert(name, value.to_owned()).is_some() {
            return Err(format!("it has the column `{saved}` twice"));
        }
    }
    if let Some(missing) = needed.iter().find(|it| !columns.contains_key(**it)) {
        return Err(format!("it has no column `{missing}`"));
    }
    let instance = Instance(columns);
    problem_with(&instance, suite)
        .or_else(|| suite.grading_problem(&instance))
        .map_or(Ok(instance), Err)
}

fn problem_with(instance: &Instance, suite: BenchSuite) -> Option<String> {
    let (id, commit) = (instance.get("instance_id"), instance.get("base_commit"));
    let image = suite.image(instance);
    if let Some(empty) =
        suite.required_columns().iter().find(|it| instance.get(it).trim().is_empty())
    {
        Some(format!("its `{empty}` is empty"))
    } else if !files::is_plain_name(id) {
        Some(format!("the id {id:?} is not made of letters, digits and `._-+`"))
    } else if !commit.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        Some(format!("{commit:?} is not a commit's id"))
    } else if image.starts_with('-') || !image.bytes().all(|it| it.is_ascii_graphic()) {
        Some(format!("{image:?} is not an image's name"))
    } else {
        None
    }
}
