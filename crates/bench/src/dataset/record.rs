//! One record, the same however it was saved, and checked before a run is paid for.

use std::collections::BTreeMap;

use super::formats::Record;
use crate::instance::Instance;
use crate::{Suite, files};

/// Columns that hold a name, so that space around a value means nothing.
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

/// Spells the columns as the suite's grader does, or says what is wrong with the record.
pub fn to_instance(record: Record, suite: Suite) -> Result<Instance, String> {
    let needed = [&suite.own_columns(), suite.other_columns()].concat();
    let mut columns = BTreeMap::new();
    for (saved, value) in &record {
        let known = needed.iter().find(|it| saved.trim().eq_ignore_ascii_case(it));
        let usual = known.map_or(saved.trim().to_lowercase(), ToString::to_string);
        // Beside a column that is spelled right, this is another.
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
    problem_with(&instance, suite).or_else(|| suite.ungradable(&instance)).map_or(Ok(instance), Err)
}

fn problem_with(instance: &Instance, suite: Suite) -> Option<String> {
    let (id, commit) = (instance.get("instance_id"), instance.get("base_commit"));
    let image = suite.image(instance);
    if let Some(empty) = suite.own_columns().iter().find(|it| instance.get(it).trim().is_empty()) {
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
