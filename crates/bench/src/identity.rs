//! Which programs took part in a run, precisely enough to get them again.

use std::fs::File;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::AnyEndian;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::{Error, Result, program};

/// Makes the binary print its [`Source`] as JSON.
pub const IDENTIFY_ARGUMENT: &str = "__identify";

/// What a Proofmark binary was built from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub version: String,
    /// The digest of its source files.
    pub source_sha256: String,
    /// Null if it was built from a package, and not in a git checkout.
    pub commit: Option<String>,
    /// Whether its source files differed from that commit.
    pub modified: bool,
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "proofmark {}", self.version)?;
        self.commit.iter().try_for_each(|commit| write!(f, " at {commit:.12}"))?;
        f.write_str(if self.modified { ", with uncommitted changes" } else { "" })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Build {
    #[serde(flatten)]
    pub source: Source,
    pub binary_sha256: Sha256,
}

/// A file that goes into each image, under `name`.
#[derive(Clone, Debug)]
pub(crate) struct Binary {
    pub name: &'static str,
    pub path: PathBuf,
    pub sha256: Sha256,
}

impl Binary {
    fn at(name: &'static str, path: &Path) -> Result<Self> {
        let found = which::which(path).map_err(|_| {
            let problem = format!("there is no program {}", path.display());
            Error::usage(problem, "Install it, or give its path.")
        })?;
        let path = found.canonicalize().at(path)?;
        Ok(Self { name, sha256: Sha256::of_file(&path).at(&path)?, path })
    }

    /// A Proofmark that runs in any image.
    pub fn proofmark(name: &'static str, path: &Path) -> Result<(Self, Build)> {
        let binary = Self::at(name, path)?;
        if binary.needs_a_loader() == Some(true) {
            return Err(Error::usage(
                format!(
                    "{} is not statically linked, so not every image can run it",
                    path.display()
                ),
                "In Proofmark's source, run `scripts/static install --locked --path .`",
            ));
        }
        let said = program::output(program::command(&binary.path).arg(IDENTIFY_ARGUMENT));
        let source = said.ok().and_then(|said| serde_json::from_slice(&said).ok());
        let source = source.ok_or_else(|| {
            let problem = format!("{} does not say what it was built from", path.display());
            Error::usage(problem, "Name a Proofmark binary that has the `bench` command.")
        })?;
        let build = Build { source, binary_sha256: binary.sha256.clone() };
        Ok((binary, build))
    }

    /// Codex or Claude Code.
    pub fn peer(name: &'static str, path: Option<&Path>) -> Result<Self> {
        let binary = Self::at(name, path.unwrap_or(Path::new(name)))?;
        match binary.needs_a_loader() {
            Some(_) => Ok(binary),
            None => Err(Error::usage(
                format!("{} is a launcher, and not the program itself", binary.path.display()),
                format!("Run `scripts/peers FOLDER`, and pass --{name} FOLDER/bin/{name}."),
            )),
        }
    }

    /// `None` for a file that is no Linux executable.
    fn needs_a_loader(&self) -> Option<bool> {
        let elf = ElfStream::<AnyEndian, _>::open_stream(File::open(&self.path).ok()?).ok()?;
        Some(elf.segments().iter().any(|segment| segment.p_type == elf::abi::PT_INTERP))
    }
}
