//! A bundle's `manifest.json`: an in-toto Statement whose subjects are its other files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofmark_gate::InTotoStatement;
use proofmark_repo::Sha256;
use serde_json::Value;

use crate::error::PathContext;
use crate::run::MANIFEST;
use crate::{Error, Result, files};

/// The statement's predicate is the score, which `validate` computes again from the files.
pub type BundleManifest = InTotoStatement<Value>;

/// Writes the manifest for the files that are now in `bundle`.
pub fn seal(bundle: &Path, predicate_type: &str, predicate: Value) -> Result<()> {
    let manifest = BundleManifest::new(digests(bundle)?, predicate_type, predicate);
    files::write_json(&bundle.join(MANIFEST), &manifest)
}

pub fn read(bundle: &Path, known_types: &[&str]) -> Result<BundleManifest> {
    let path = bundle.join(MANIFEST);
    if !path.is_file() {
        let problem = format!("{} is not a bundle: it has no {MANIFEST}", bundle.display());
        return Err(Error::usage(problem, "Make one with `proofmark bench capture`."));
    }
    let manifest: BundleManifest = files::read_json(&path)?;
    if !known_types.iter().any(|known| manifest.is_of(known)) {
        let problem = format!("{MANIFEST} is of a kind that this release cannot read");
        let hint = "Upgrade Proofmark. For a receipt, use `proofmark verify`.";
        return Err(Error::usage(problem, hint));
    }
    Ok(manifest)
}

/// Hashes the files that are in the bundle. It never opens a path that a manifest names, since a
/// forged path could lead out of the folder.
pub fn digests(bundle: &Path) -> Result<BTreeMap<String, Sha256>> {
    let digest = |path: PathBuf| {
        let file = bundle.join(&path);
        match file.symlink_metadata().at(&file)?.is_file() {
            true => Ok((path.display().to_string(), Sha256::of_file(&file).at(file)?)),
            false => Err(Error::failed(format!("{} is not a regular file", file.display()))),
        }
    };
    let paths = files::list_files(bundle)?.into_iter();
    paths.filter(|path| path != Path::new(MANIFEST)).map(digest).collect()
}
