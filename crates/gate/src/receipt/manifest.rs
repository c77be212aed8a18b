//! A receipt's `manifest.json`: an in-toto Statement with the hash of each other file.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proofmark_repo::{Sha256, TreeId};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{InTotoStatement, MANIFEST, SIGNATURE};
use crate::error::PathContext;
use crate::{Error, Result, RunId, Verdict, VerdictOutcome};

const PREDICATE: &str = "urn:proofmark:receipt:1";

/// The size limit for all of a receipt's files together.
const MOST_BYTES: u64 = 1 << 30;

/// The content of `manifest.json`.
#[derive(Serialize, Deserialize)]
pub struct ReceiptManifest(InTotoStatement<Predicate>);

/// What the manifest claims about the files that it lists.
#[derive(Serialize, Deserialize)]
struct Predicate {
    run: RunId,
    outcome: VerdictOutcome,
    base_tree: TreeId,
    tree: TreeId,
    patch_sha256: Sha256,
    /// Whether the receipt has a signature file. The manifest cannot list the hash of its own
    /// signature, so this flag is how a removed signature is noticed.
    signed: bool,
}

/// The contents of a receipt's files by name, read once so that they cannot change while being
/// verified.
pub type ReceiptFiles = BTreeMap<String, Vec<u8>>;

/// Reads every file in `folder`. File names from a manifest are never opened, so a forged name
/// cannot lead out of the folder.
pub fn read_files(folder: &Path) -> Result<ReceiptFiles> {
    let (mut files, mut bytes) = (ReceiptFiles::new(), 0);
    for entry in WalkDir::new(folder).min_depth(1) {
        let entry = entry.at(folder)?;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).display().to_string();
        bytes += entry.metadata().at(entry.path())?.len();
        if entry.file_type().is_dir() {
            continue;
        } else if !entry.file_type().is_file() {
            return Err(Error::Damaged(format!("{name} is not a regular file")));
        } else if bytes > MOST_BYTES {
            return Err(Error::Damaged(format!("{name} takes it over the limit of 1 GiB")));
        }
        files.insert(name, fs::read(entry.path()).at(entry.path())?);
    }
    Ok(files)
}

impl ReceiptManifest {
    pub fn new(files: &ReceiptFiles, verdict: &Verdict, signed: bool) -> Self {
        let predicate = Predicate {
            run: verdict.run.clone(),
            outcome: verdict.outcome,
            base_tree: verdict.base_tree.clone(),
            tree: verdict.tree.clone(),
            patch_sha256: verdict.patch_sha256.clone(),
            signed,
        };
        Self(InTotoStatement::new(digests(files, &[MANIFEST, SIGNATURE]), PREDICATE, predicate))
    }

    pub fn is_signed(&self) -> bool {
        self.0.predicate.signed
    }

    /// Fails with the first file that was changed, removed or added since the manifest was written.
    pub fn check(&self, files: &ReceiptFiles) -> Result<()> {
        let unlisted: &[_] = if self.is_signed() { &[MANIFEST, SIGNATURE] } else { &[MANIFEST] };
        let damage = self.0.damage(digests(files, unlisted));
        damage.into_iter().next().map_or(Ok(()), |first| Err(Error::Damaged(first)))
    }
}

fn digests(files: &ReceiptFiles, except: &[&str]) -> BTreeMap<String, Sha256> {
    let listed = files.iter().filter(|(name, _)| !except.contains(&name.as_str()));
    listed.map(|(name, content)| (name.clone(), Sha256::of(content))).collect()
}
