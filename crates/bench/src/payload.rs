//! The files that are added to a task's image: Proofmark, its shared libraries, and peer programs.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proofmark_repo::Sha256;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::container::{INSTALL_FOLDER, PROGRAM_FOLDER};
use crate::error::PathContext;
use crate::identity::{BinaryProvenance, IDENTIFY_ARGUMENT};
use crate::linking::{self, SharedLibraries};
use crate::{Error, Result, files, program};

/// Where [`export`] stores an [`ExportRecord`], relative to the install folder.
const EXPORT_RECORD: &str = "lib/export.json";

/// A program on this machine that goes into each image, where it is called `name`.
#[derive(Clone, Debug)]
pub struct Binary {
    pub name: &'static str,
    path: PathBuf,
    pub sha256: Sha256,
    /// Set for a dynamically linked Proofmark. Any other program is copied unchanged.
    libraries: Option<SharedLibraries>,
}

/// A temporary folder with the files that go into each image's install folder. The files are
/// copies, so that rebuilding a program during a run does not affect the run.
pub struct InstallFiles {
    temporary: TempDir,
    /// The harness's path in a container. The harness is also the solver, unless `--solver` is given.
    pub harness: String,
    /// The digest of each file, by its path relative to [`Self::folder`].
    pub files: BTreeMap<String, Sha256>,
}

/// Tells an exported copy of Proofmark which binary it was made from. Relinking changes the
/// digest, and provenance must name the binary that the user has.
#[derive(Serialize, Deserialize)]
struct ExportRecord {
    copy_sha256: Sha256,
    original: BinaryProvenance,
}

impl Binary {
    fn find(name: &'static str, path: &Path) -> Result<Self> {
        let found = which::which(path).map_err(|_| {
            let problem = format!("there is no program {}", path.display());
            Error::usage(problem, "Install it, or give its path.")
        })?;
        let path = found.canonicalize().at(path)?;
        Ok(Self { name, sha256: Sha256::of_file(&path).at(&path)?, path, libraries: None })
    }

    /// Finds a Proofmark binary and its libraries, and asks it what it was built from.
    pub fn proofmark(name: &'static str, path: &Path) -> Result<(Self, BinaryProvenance)> {
        let mut binary = Self::find(name, path)?;
        let printed = program::output(program::command(&binary.path).arg(IDENTIFY_ARGUMENT));
        let source = printed.ok().and_then(|printed| serde_json::from_slice(&printed).ok());
        let source = source.ok_or_else(|| {
            let problem = format!("{} does not say what it was built from", path.display());
            Error::usage(problem, "Name a Proofmark binary that has the `bench` command.")
        })?;
        binary.libraries = SharedLibraries::of(&binary.path)?;
        tracing::debug!(path = ?binary.path, libraries = ?binary.libraries, "found a Proofmark binary");
        let digest = |(name, path): (&String, &PathBuf)| {
            Result::Ok((name.clone(), Sha256::of_file(path).at(path)?))
        };
        let libraries = binary.libraries.iter().flat_map(|it| &it.paths).map(digest);
        let libraries = libraries.collect::<Result<_>>()?;
        let build = BinaryProvenance { source, binary_sha256: binary.sha256.clone(), libraries };
        Ok((binary, build))
    }

    /// Finds the executable of Codex or Claude Code, at `path` or else on `PATH`.
    pub fn peer(name: &'static str, path: Option<&Path>) -> Result<Self> {
        let binary = Self::find(name, path.unwrap_or(Path::new(name)))?;
        if !linking::is_elf(&binary.path) {
            return Err(Error::usage(
                format!("{} is a launcher, and not the program itself", binary.path.display()),
                format!("Run `scripts/peers FOLDER`, and pass --{name} FOLDER/bin/{name}."),
            ));
        }
        Ok(binary)
    }

    /// Writes the program and its libraries to `folder`, laid out as in a container's install
    /// folder. Returns each file's digest by its relative path.
    fn copy_to(&self, folder: &Path) -> Result<BTreeMap<String, Sha256>> {
        let mut digests = BTreeMap::new();
        let mut add = |relative: String, content: Vec<u8>| {
            let copy = folder.join(&relative);
            files::write(&copy, &content)?;
            digests.insert(relative, Sha256::of(content));
            fs::set_permissions(&copy, Permissions::from_mode(0o755)).at(&copy)
        };
        // A folder for each program, since the harness and the solver may need different builds of
        // one library.
        let library_folder = format!("lib/{}", self.name);
        let mut content = files::read(&self.path)?;
        // The plan already holds the digest, and a dataset's download may have taken minutes since.
        if Sha256::of(&content) != self.sha256 {
            let problem = format!("{} changed while the run was starting", self.path.display());
            return Err(Error::failed(problem));
        }
        if let Some(libraries) = &self.libraries {
            let folder_in_image = format!("{INSTALL_FOLDER}/{library_folder}");
            content = libraries.relink(&self.path, content, &folder_in_image)?;
        }
        add(format!("bin/{}", self.name), content)?;
        for (name, path) in self.libraries.iter().flat_map(|it| &it.paths) {
            add(format!("{library_folder}/{name}"), files::read(path)?)?;
        }
        Ok(digests)
    }
}

impl InstallFiles {
    /// The first of `binaries` must be the harness.
    pub fn new(binaries: &[Binary]) -> Result<Self> {
        let temporary = tempfile::tempdir().at("a temporary folder")?;
        let harness = format!("{PROGRAM_FOLDER}/{}", binaries[0].name);
        let mut payload = Self { temporary, harness, files: BTreeMap::new() };
        for binary in binaries {
            payload.files.extend(binary.copy_to(&payload.folder())?);
        }
        Ok(payload)
    }

    pub fn folder(&self) -> PathBuf {
        self.temporary.path().join("proofmark")
    }
}

/// Whether a path relative to the install folder can name a file of a payload. The relay's pod
/// serves such files to any pod, and must not serve the attempts that it stores beside them.
pub fn is_payload_path(relative: &str) -> bool {
    (relative.starts_with("bin/") || relative.starts_with("lib/"))
        && relative.split('/').all(files::is_plain_name)
}

/// Writes to `folder` the files that another harness must put in a container's install folder for
/// this program to run there.
pub fn export(folder: &Path) -> Result<()> {
    let own = std::env::current_exe().at("this program")?;
    let (binary, original) = Binary::proofmark("proofmark", &own)?;
    let copy_sha256 = binary.copy_to(folder)?["bin/proofmark"].clone();
    let record = folder.join(EXPORT_RECORD);
    files::write_json(&record, &ExportRecord { copy_sha256, original })?;
    fs::set_permissions(&record, Permissions::from_mode(0o644)).at(&record)
}

/// The provenance of the Proofmark that another harness has put at `installed` in this container.
/// For an exported copy, this is the provenance of the user's own binary.
pub fn installed_build(installed: &Path) -> Result<BinaryProvenance> {
    let (binary, build) = Binary::proofmark("proofmark", installed)?;
    let record =
        files::read_json_if_there::<ExportRecord>(&Path::new(INSTALL_FOLDER).join(EXPORT_RECORD))?;
    Ok(record.filter(|it| it.copy_sha256 == binary.sha256).map_or(build, |it| it.original))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_programs_and_libraries_are_payload() {
        assert!(is_payload_path("bin/codex") && is_payload_path("lib/proofmark/libstdc++.so.6"));
        for path in ["spool/job/booking.json", "lib/../spool/job", "/bin/sh", "bin/", "address"] {
            assert!(!is_payload_path(path), "{path}");
        }
    }
}
