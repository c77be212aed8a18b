//! A home folder that commands may write to and that is then thrown away, where no layer can be
//! put over the real one.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Folders in which programs make folders of their own.
const SHARED: [&str; 4] = [".config", ".local", ".local/share", ".local/state"];

/// The most that is copied of one entry, and of all.
const ENTRY: Allowance = Allowance { files: 50, bytes: 1 << 20 };
const ALL: Allowance = Allowance { files: 1_000, bytes: 16 << 20 };

#[derive(Clone, Copy)]
struct Allowance {
    files: usize,
    bytes: u64,
}

/// Fills `stand_in` with all that is in `home`: a copy of each small entry that holds a program's
/// settings, and a link to every other. Nothing that holds one of `linked` is copied.
pub fn mirror(home: &Path, stand_in: &Path, linked: &[PathBuf]) -> io::Result<()> {
    let mut left = ALL;
    for folder in [""].into_iter().chain(SHARED) {
        fs::create_dir_all(stand_in.join(folder))?;
        for entry in fs::read_dir(home.join(folder)).into_iter().flatten().flatten() {
            let name = Path::new(folder).join(entry.file_name());
            let (source, copy) = (entry.path(), stand_in.join(&name));
            if SHARED.iter().any(|it| name == Path::new(it)) {
                continue;
            }
            let may_copy = name.as_os_str().as_encoded_bytes().starts_with(b".")
                && !linked.iter().any(|it| it.starts_with(&source));
            let mut allowance = Allowance {
                files: ENTRY.files.min(left.files),
                bytes: ENTRY.bytes.min(left.bytes),
            };
            let mut found = Vec::new();
            if may_copy && list(&source, &mut allowance, &mut found).is_some() {
                left.files -= found.len();
                left.bytes -= found.iter().map(|(_, it)| it.len()).sum::<u64>();
                for (path, metadata) in found {
                    let target = stand_in.join(path.strip_prefix(home).unwrap_or(&name));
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

/// `None` if there is too much under `path`, or a link, or something that only its owner may read,
/// which is likely to be a credential and should not be left lying in a second place.
fn list(
    path: &Path,
    allowance: &mut Allowance,
    found: &mut Vec<(PathBuf, Metadata)>,
) -> Option<()> {
    let metadata =
        path.symlink_metadata().ok().filter(|it| it.permissions().mode() & 0o044 != 0)?;
    allowance.files = allowance.files.checked_sub(1)?;
    allowance.bytes = allowance.bytes.checked_sub(metadata.len())?;
    let (is_dir, is_file) = (metadata.is_dir(), metadata.is_file());
    found.push((path.into(), metadata));
    match is_dir {
        true => fs::read_dir(path)
            .ok()?
            .try_for_each(|entry| list(&entry.ok()?.path(), allowance, found)),
        false => is_file.then_some(()),
    }
}
