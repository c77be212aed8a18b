//! Builds a temporary, writable home folder for commands, for when no overlay can be put on the
//! real one.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Folders in which many programs create subfolders. Each is created anew, and its entries are
/// mirrored one by one.
const SHARED: [&str; 4] = [".config", ".local", ".local/share", ".local/state"];

/// The limits on what is copied: for one entry of the home folder, and in total.
const ENTRY_BUDGET: CopyBudget = CopyBudget { files: 50, bytes: 1 << 20 };
const TOTAL_BUDGET: CopyBudget = CopyBudget { files: 1_000, bytes: 16 << 20 };

/// How many files and bytes may still be copied.
#[derive(Clone, Copy)]
struct CopyBudget {
    files: usize,
    bytes: u64,
}

/// Fills `temp_home` with the entries of `home`. A small dotfile or dot folder is copied, and any
/// other entry becomes a link. An entry that contains one of the `linked` paths is never copied.
pub fn mirror(home: &Path, temp_home: &Path, linked: &[PathBuf]) -> io::Result<()> {
    let mut left = TOTAL_BUDGET;
    for folder in [""].into_iter().chain(SHARED) {
        fs::create_dir_all(temp_home.join(folder))?;
        for entry in fs::read_dir(home.join(folder)).into_iter().flatten().flatten() {
            let name = Path::new(folder).join(entry.file_name());
            let (source, copy) = (entry.path(), temp_home.join(&name));
            if SHARED.iter().any(|it| name == Path::new(it)) {
                continue;
            }
            let may_copy = name.as_os_str().as_encoded_bytes().starts_with(b".")
                && !linked.iter().any(|it| it.starts_with(&source));
            let mut budget = CopyBudget {
                files: ENTRY_BUDGET.files.min(left.files),
                bytes: ENTRY_BUDGET.bytes.min(left.bytes),
            };
            let mut found = Vec::new();
            if may_copy && list(&source, &mut budget, &mut found).is_some() {
                left.files -= found.len();
                left.bytes -= found.iter().map(|(_, it)| it.len()).sum::<u64>();
                for (path, metadata) in found {
                    let target = temp_home.join(path.strip_prefix(home).unwrap_or(&name));
                    match metadata.is_dir() {
                        true => fs::create_dir_all(target)?,
                        false => drop(fs::copy(path, target)),
                    }
                }
            } else {
                symlink(source, copy)?;
            }
        }
    }
    Ok(())
}

/// Adds everything under `path` to `found`. Returns `None` if the entry must not be copied: it is
/// over the budget, or contains a link, or contains something that only its owner may read. That is
/// likely to be a credential, which should not be left in a second place.
fn list(path: &Path, budget: &mut CopyBudget, found: &mut Vec<(PathBuf, Metadata)>) -> Option<()> {
    let metadata =
        path.symlink_metadata().ok().filter(|it| it.permissions().mode() & 0o044 != 0)?;
    budget.files = budget.files.checked_sub(1)?;
    budget.bytes = budget.bytes.checked_sub(metadata.len())?;
    let (is_dir, is_file) = (metadata.is_dir(), metadata.is_file());
    found.push((path.into(), metadata));
    match is_dir {
        true => {
            fs::read_dir(path).ok()?.try_for_each(|entry| list(&entry.ok()?.path(), budget, found))
        }
        false => is_file.then_some(()),
    }
}
