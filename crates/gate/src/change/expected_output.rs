//! Finds golden files that are not named like golden files: data files that only tests refer to.

use std::path::Path;

use proofmark_repo::{ObjectStore, TreeId};

use super::classify::{FileClassifier, is_manifest};
use super::trial_file::TrialFile;
use crate::{Error, FileClass, Result, syntax, text};

/// The most files to examine, since each costs a search of the tree.
const MOST: usize = 20;

pub fn move_to_tests(
    store: &ObjectStore,
    base: &TreeId,
    classifier: &FileClassifier,
    files: &mut [TrialFile],
) -> Result<()> {
    let is_edited_data = |file: &TrialFile| {
        let is_hidden = file.path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_edited = [FileClass::Source, FileClass::Docs].contains(&file.side)
            && file.old.is_some()
            && file.new.is_some();
        is_edited && !(is_hidden || syntax::is_code(&file.path) || is_manifest(&file.path))
    };
    // If no code changed, the data itself is the change, so it stays source even if only tests read
    // it.
    let changes_code =
        files.iter().any(|file| file.side == FileClass::Source && syntax::is_code(&file.path));
    if !changes_code || !files.iter().any(is_edited_data) {
        return Ok(());
    }
    let mut sources = store.files(base)?;
    sources.retain(|path| syntax::is_code(path) && classifier.of(path) == FileClass::Source);
    // Data in a folder with source belongs to the program, which may load it without naming it.
    let is_in_a_package = |data: &Path| {
        sources
            .iter()
            .filter_map(|it| it.parent())
            .any(|folder| folder.file_name().is_some() && data.starts_with(folder))
    };
    for file in
        files.iter_mut().filter(|it| is_edited_data(it) && !is_in_a_package(&it.path)).take(MOST)
    {
        // Do not search for a file name with no extension, or for a document's folder: both look
        // like ordinary words.
        let own = file.path.file_name().filter(|_| file.path.extension().is_some());
        let folder =
            file.path.parent().and_then(Path::file_name).filter(|_| file.side == FileClass::Source);
        let is_script = || Ok::<_, Error>(text::read(store, base, &file.path)?.starts_with("#!"));
        if own.is_none() && (folder.is_none() || is_script()?) {
            continue;
        }
        let names = [own, folder];
        let names: Vec<_> =
            names.iter().flatten().map(|it| it.to_string_lossy().into_owned()).collect();
        let mut users = store.files_mentioning(base, &names, &[])?;
        users.retain(|user| syntax::is_code(user) || is_manifest(user));
        if !users.is_empty() && users.iter().all(|user| classifier.of(user) == FileClass::Tests) {
            file.classify_as(FileClass::Tests);
        }
    }
    Ok(())
}
