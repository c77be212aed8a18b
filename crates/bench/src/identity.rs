//! Which programs took part in a run, precisely enough to get them again.

use std::collections::BTreeMap;
use std::fmt;

use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
    /// The digest of the binary as the user installed it.
    pub binary_sha256: Sha256,
    /// For a dynamically linked binary, the digests of the loader and the shared libraries that were
    /// copied into each image with it, by file name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub libraries: BTreeMap<String, Sha256>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GraderVersion {
    pub name: String,
    /// A release, or a commit.
    pub version: String,
    /// Whether its files differ from that.
    pub modified: bool,
}

impl fmt::Display for GraderVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modified = if self.modified { ", modified" } else { "" };
        write!(f, "{} {}{modified}", self.name, self.version)
    }
}
