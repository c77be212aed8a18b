//! An in-toto Statement whose subjects are the receipt's other files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proofmark_repo::{Sha256, TreeId};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::MANIFEST;
use crate::error::At;
use crate::{Error, Outcome, Result, RunId, Verdict};

const STATEMENT: &str = "https://in-toto.io/Statement/v1";
const PREDICATE: &str = "urn:proofmark:receipt:1";

/// The most that one file of a receipt may hold.
const LARGEST_FILE: u64 = 1 << 30;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    #[serde(rename = "predicateType")]
    predicate_type: String,
    predicate: Predicate,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: Digest,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Digest {
    sha256: Sha256,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Predicate {
    run: RunId,
    outcome: Outcome,
    base_tree: TreeId,
    tree: TreeId,
    patch_sha256: Sha256,
}

/// A receipt's files by name, as they were at one moment.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Reads what is there, never what a manifest names, so no name can lead out of the folder.
pub fn read_files(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in WalkDir::new(folder).min_depth(1) {
        let entry = entry.at(folder)?;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).display().to_string();
        if entry.file_type().is_dir() {
            continue;
        } else if !entry.file_type().is_file() {
            return Err(Error::Damaged(format!("{name} is not a regular file")));
        } else if entry.metadata().at(entry.path())?.len() > LARGEST_FILE {
            return Err(Error::Damaged(format!("{name} is over the limit of 1 GiB")));
        }
        files.insert(name, fs::read(entry.path()).at(entry.path())?);
    }
    Ok(files)
}

fn listed(files: &Files) -> impl Iterator<Item = (&String, &Vec<u8>)> {
    files.iter().filter(|(name, _)| *name != MANIFEST)
}

impl Manifest {
    pub fn new(files: &Files, verdict: &Verdict) -> Self {
        let subject = listed(files).map(|(name, content)| Subject {
            name: name.clone(),
            digest: Digest { sha256: Sha256::of(content) },
        });
        let predicate = Predicate {
            run: verdict.run.clone(),
            outcome: verdict.outcome,
            base_tree: verdict.base_tree.clone(),
            tree: verdict.tree.clone(),
            patch_sha256: verdict.patch_sha256.clone(),
        };
        let (kind, predicate_type) = (STATEMENT.into(), PREDICATE.into());
        Self { kind, subject: subject.collect(), predicate_type, predicate }
    }

    /// Names the first file that is changed, missing or added.
    pub fn check(&self, files: &Files) -> Result<()> {
        for Subject { name, digest } in &self.subject {
            let content =
                files.get(name).ok_or_else(|| Error::Damaged(format!("{name} is missing")))?;
            if Sha256::of(content) != digest.sha256 {
                return Err(Error::Damaged(format!("{name} was changed")));
            }
        }
        match listed(files).find(|(name, _)| self.subject.iter().all(|it| it.name != **name)) {
            Some((name, _)) => Err(Error::Damaged(format!("{name} was added"))),
            None => Ok(()),
        }
    }
}
