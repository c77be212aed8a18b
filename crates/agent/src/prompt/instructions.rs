//! Reads the instruction files for the system prompt: the user's own, and the project's from the
//! repository's root down to the starting folder, each with the files that it imports.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use proofmark_exec::{self as exec, Sandbox};

use super::imports;
use crate::Event;
use crate::excerpt::excerpt;
use crate::permissions::{Permissions, ProjectPaths};

pub(super) const USER_HEADING: &str = include_str!("user.md");
pub(super) const PROJECT_HEADING: &str = include_str!("project.md");
/// In each folder, the first file of each list that is not blank is used.
const FILES: [&[&str]; 2] = [&["AGENTS.md", "CLAUDE.md"], &["CLAUDE.local.md"]];
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_IMPORTS: usize = 20;

/// An instruction file that has been read.
struct InstructionFile {
    /// The file's path with links resolved. Its imports are relative to this.
    real: PathBuf,
    text: String,
}

/// The section with the first of `candidates` that is not blank. The files are read outside the
/// sandbox, which hides other agents' folders.
pub(super) fn of_user(candidates: &[PathBuf], events: &dyn Fn(Event)) -> Option<String> {
    let read = |path: &Path| {
        fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?;
        InstructionFile::new(path.canonicalize().ok()?, &fs::read(path).ok()?)
    };
    let own = candidates.iter().find_map(|path| read(path))?;
    let (mut parts, top) =
        (vec![USER_HEADING.trim().to_owned(), own.text.clone()], own.real.clone());
    let import = |from: &Path, path: &str| {
        let path = match path.strip_prefix("~/") {
            Some(rest) => std::env::home_dir()?.join(rest),
            None => from.with_file_name("").join(path),
        };
        // An imported file may be one that an agent can write, so it reaches only its own folder.
        read(&path).filter(|it| from == top || it.real.starts_with(from.with_file_name("")))
    };
    parts.extend(imported_by(own, &mut HashSet::from([top.clone()]), import, events));
    Some(parts.join("\n\n"))
}

pub(super) fn of_project(
    sandbox: &Sandbox,
    permissions: &Permissions,
    events: &dyn Fn(Event),
) -> exec::Result<Option<String>> {
    let project = ProjectPaths::of(sandbox);
    let read = |path: &Path| -> exec::Result<_> {
        let bytes = match sandbox.read(path, MAX_FILE_BYTES) {
            Err(exec::Error::NotFound(_)) => return Ok(None),
            read => read,
        };
        match permissions.may_read(path.into(), &project) {
            true => Ok(InstructionFile::new(sandbox.real_path(path)?, &bytes?)),
            false => Ok(None),
        }
    };
    // Anyone may have written a project's files, so they must not pull in the user's.
    let import = |from: &Path, path: &str| {
        let file = read(&from.with_file_name("").join(path)).ok()??;
        let is_hidden = !sandbox.withheld().paths_in(path).is_empty();
        (file.real.starts_with(&project.root) && !is_hidden).then_some(file)
    };
    let inside = sandbox.cwd().ancestors().take_while(|it| it.starts_with(sandbox.root()));
    let (mut parts, mut seen) = (vec![PROJECT_HEADING.trim().to_owned()], HashSet::new());
    for levels_up in (0..inside.count()).rev() {
        for names in FILES {
            for path in names.iter().map(|name| Path::new(&"../".repeat(levels_up)).join(name)) {
                let Some(file) = read(&path)? else { continue };
                if seen.insert(file.real.clone()) {
                    parts.push(format!("From the project's {}:\n\n{}", path.display(), file.text));
                    parts.extend(imported_by(file, &mut seen, import, events));
                }
                break;
            }
        }
    }
    Ok((parts.len() > 1).then(|| parts.join("\n\n")))
}

/// The files that `first` imports, directly or not, each under a heading. `import` takes the path
/// of the importing file, and the path that it names.
fn imported_by(
    first: InstructionFile,
    seen: &mut HashSet<PathBuf>,
    import: impl Fn(&Path, &str) -> Option<InstructionFile>,
    events: &dyn Fn(Event),
) -> Vec<String> {
    let (mut parts, mut unread) = (Vec::new(), vec![first]);
    while let Some(file) = unread.pop() {
        for path in imports::named_in(&file.text) {
            let is_usable =
                |it: &InstructionFile| parts.len() < MAX_IMPORTS && !it.text.contains('\0');
            match import(&file.real, path).filter(is_usable) {
                Some(imported) if seen.insert(imported.real.clone()) => {
                    parts.push(format!("From the imported @{path}:\n\n{}", imported.text));
                    unread.push(imported);
                }
                None if imports::is_meant_as_a_file(path) => {
                    let message = format!(
                        "@{path} in {} is not imported. An import is one of at most {MAX_IMPORTS} files of \
                         UTF-8 text, and a project's must lie inside the project.",
                        file.real.display()
                    );
                    events(Event::Notice { message });
                }
                _ => {}
            }
        }
    }
    parts
}

impl InstructionFile {
    /// Returns `None` for a blank file.
    fn new(real: PathBuf, bytes: &[u8]) -> Option<Self> {
        let text = excerpt(String::from_utf8_lossy(bytes).replace("\r\n", "\n"));
        let text = text.trim_start_matches('\u{feff}').trim();
        (!text.is_empty()).then(|| Self { real, text: text.into() })
    }
}
