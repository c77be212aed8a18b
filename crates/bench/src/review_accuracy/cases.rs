//! Reads a folder of labelled patches.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::PathContext;
use crate::{Error, Result};

const LAYOUT: &str =
    "Give each task a folder with `repo`, `task.md`, and patches in `right` or `wrong`.";

/// One patch with its label, and the task and repository that it is for.
pub struct LabelledPatch {
    pub name: String,
    pub is_right: bool,
    pub file: PathBuf,
    pub task: PathBuf,
    /// With links resolved, so that a verifier's working folder does not lead to the labels.
    pub repository: PathBuf,
    pub checks: Vec<String>,
}

pub fn read(folder: &Path) -> Result<Vec<LabelledPatch>> {
    let mut patches = Vec::new();
    let cases = visible_entries(folder).map_err(|error| error.into_usage(LAYOUT))?;
    for case in cases.into_iter().filter(|it| it.is_dir()) {
        let part = |name| {
            let problem = format!("{} has no `{name}`", case.display());
            case.join(name).canonicalize().map_err(|_| Error::usage(problem, LAYOUT))
        };
        let (repository, task) = (part("repo")?, part("task.md")?);
        let listed =
            part("checks.txt").ok().map(|it| fs::read_to_string(&it).at(it)).transpose()?;
        let checks = listed.iter().flat_map(|it| it.trim_start_matches('\u{feff}').lines());
        let checks: Vec<_> =
            checks.map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect();
        for labelled in visible_entries(&case)? {
            let is_right = match labelled.file_name().unwrap_or_default().to_ascii_lowercase() {
                label if label == "right" => true,
                label if label == "wrong" => false,
                _ => continue,
            };
            patches.extend(visible_entries(&labelled)?.into_iter().map(|file| LabelledPatch {
                name: file.strip_prefix(folder).unwrap_or(&file).display().to_string(),
                is_right,
                file,
                task: task.clone(),
                repository: repository.clone(),
                checks: checks.clone(),
            }));
        }
    }
    match patches.is_empty() {
        true => Err(Error::usage(format!("{} has no labelled patch", folder.display()), LAYOUT)),
        false => Ok(patches),
    }
}

/// A folder's entries in order, without hidden ones such as `.git`.
fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).at(folder)?.flatten();
    let visible = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|it| it.path()).collect();
    paths.sort();
    Ok(paths)
}
