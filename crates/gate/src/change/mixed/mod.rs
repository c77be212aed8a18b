//! Splits the files that hold both source and tests, and grafts one version's tests onto the
//! other's source.

mod dev_dependencies;
mod ini;
mod keys;
mod make;
mod manifests;
mod outline;
mod rust;
mod versions;

use proofmark_repo::{Store, TreeId};

use super::placement::Placement;
use crate::{Plan, Result, Side, makefile};
use versions::Versions;

/// What comes of crossing two versions of a file.
#[derive(Debug)]
struct Grafts {
    side: Side,
    /// New source, old tests.
    held: String,
    /// Old source, new tests.
    red: String,
}

/// The new version does not parse, and the old one may hold tests.
#[derive(Debug)]
struct Unparsed;

type Crossed = std::result::Result<Grafts, Unparsed>;

impl Grafts {
    fn all_source(old: &str, new: &str) -> Self {
        Self { side: Side::Source, held: new.to_owned(), red: old.to_owned() }
    }
}

fn side_of(source_changed: bool, tests_changed: bool) -> Side {
    match (source_changed, tests_changed) {
        (_, false) => Side::Source,
        (false, true) => Side::Tests,
        (true, true) => Side::Both,
    }
}

/// Looks inside the files that are source by their path.
pub fn place(
    store: &Store,
    plan: &Plan,
    trees: [&TreeId; 2],
    files: &mut [Placement],
) -> Result<()> {
    let checks: Vec<&str> = plan.checks.iter().map(|check| check.command.as_str()).collect();
    let mut local_folders = Vec::new();
    for file in files.iter_mut().filter(|file| file.side == Side::Source) {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let format = manifests::Format::of(&name);
        let is_makefile = makefile::NAMES.contains(&&*name) || name.ends_with(".mk");
        if format.is_none() && !is_makefile && name != "setup.cfg" {
            continue;
        }
        let versions = Versions::read(store, &file.old, &file.new)?;
        let (old, new) = (versions.old.text(), versions.new.text());
        let crossed = match format {
            _ if versions.became_link() => Err(Unparsed),
            Some(format) => {
                let folders = format.local_dev_dependencies(old, new);
                local_folders.extend(folders.iter().map(|it| file.path.with_file_name(it)));
                format.cross(old, new, &checks)
            }
            None if is_makefile => Ok(make::cross(old, new, &checks)),
            None => Ok(ini::cross(old, new)),
        };
        match crossed {
            Ok(grafts) => {
                (file.held, file.red) = versions.store(store, &grafts)?;
                file.side = grafts.side;
            }
            Err(Unparsed) => file.unparsed = true,
        }
    }
    dev_dependencies::share(store, trees, &local_folders, files)?;
    rust::place(store, trees, files)
}
