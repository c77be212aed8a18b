//! Identifies the programs that took part in a run, precisely enough for somebody else to get the
//! same ones.

use std::collections::BTreeMap;
use std::fmt;

use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The hidden first argument that makes the binary print its [`SourceVersion`] as JSON.
pub const IDENTIFY_ARGUMENT: &str = "__identify";

/// The source code from which a Proofmark binary was built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Source")]
pub struct SourceVersion {
    pub version: String,
    /// The digest of the source files.
    pub source_sha256: String,
    /// The git commit. Null if the binary was built from a package and not in a git checkout.
    pub commit: Option<String>,
    /// Whether the source files differed from that commit.
    pub modified: bool,
}

impl fmt::Display for SourceVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "proofmark {}", self.version)?;
        self.commit.iter().try_for_each(|commit| write!(f, " at {commit:.12}"))?;
        f.write_str(if self.modified { ", with uncommitted changes" } else { "" })
    }
}

/// Identifies one Proofmark binary by its source code and its hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Build")]
pub struct BinaryProvenance {
    #[serde(flatten)]
    pub source: SourceVersion,
    /// The digest of the binary as the user installed it.
    pub binary_sha256: Sha256,
    /// For a dynamically linked binary, the digests of the loader and the shared libraries that were
    /// copied into each image with it, by file name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub libraries: BTreeMap<String, Sha256>,
}

/// Identifies the official grader that a run uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GraderVersion {
    pub name: String,
    /// The grader's release number or git commit.
    pub version: String,
    /// Whether the grader's files differ from that release or commit.
    pub modified: bool,
}

impl fmt::Display for GraderVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modified = if self.modified { ", modified" } else { "" };
        write!(f, "{} {}{modified}", self.name, self.version)
    }
}
