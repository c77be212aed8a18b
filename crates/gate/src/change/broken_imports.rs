//! Finds imports of a file or a name that the patch deletes or renames.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use proofmark_repo::ObjectStore;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::test_selection::module_name;
use super::texts::ChangedTexts;
use crate::syntax::ParsedFile;
use crate::{ChangedFile, FileEditKind, Result, TrialTrees, ecosystems, text};

/// The most files that are read in search of imports.
const MOST_FILES: usize = 100;

/// An import of something that the patch deletes or renames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BrokenImport {
    /// The importing file.
    pub file: String,
    pub line: usize,
    /// The imported name. Absent if the whole file is gone.
    pub name: Option<String>,
    /// The changed file that it is imported from.
    pub from: String,
}

/// One import statement.
pub struct Import {
    /// The module, as the statement spells it.
    pub module: String,
    pub names: Vec<String>,
    pub line: usize,
}

/// What the search needs to know about one language's imports.
pub trait ImportSyntax: Sync {
    /// The file's imports, without those that it expects may fail.
    fn imports(&self, file: &ParsedFile) -> Vec<Import>;

    /// The one of `files` that `module` names, when `importer` imports it.
    fn resolve(&self, importer: &Path, module: &str, files: &HashSet<PathBuf>) -> Option<PathBuf>;

    /// The names that the file defines or imports at its top level. `None` if it may export names
    /// that it does not spell out.
    fn top_level_names(&self, file: &ParsedFile) -> Option<BTreeSet<String>>;
}

pub fn find(
    store: &ObjectStore,
    trees: &TrialTrees,
    files: &[ChangedFile],
    texts: &ChangedTexts,
) -> Result<Vec<BrokenImport>> {
    let losses =
        Vec::from_iter(files.iter().filter_map(|file| Some((file, lost_names(file, texts)?))));
    if losses.is_empty() {
        return Ok(Vec::new());
    }
    let is_deleted = |file: &ChangedFile| file.edit == FileEditKind::Deleted;
    let words = losses.iter().flat_map(|(file, names)| match is_deleted(file) {
        true => Vec::from_iter(module_name(file.path.as_ref())),
        false => names.iter().cloned().collect(),
    });
    let importers = store.files_mentioning(&trees.candidate, &Vec::from_iter(words), &[])?;
    let [old_files, new_files] =
        [&trees.base, &trees.candidate].map(|it| store.files(it).map(HashSet::from_iter));
    let (old_files, new_files, mut found) = (old_files?, new_files?, Vec::new());
    let with_syntax =
        importers.iter().filter_map(|path| Some((path, ecosystems::of_file(path)?.imports()?)));
    for (path, syntax) in with_syntax.take(MOST_FILES) {
        let Some(parsed) = ParsedFile::new(path, &text::read(store, &trees.candidate, path)?)
        else {
            continue;
        };
        for Import { module, names, line } in syntax.imports(&parsed) {
            let target = syntax.resolve(path, &module, &old_files);
            let Some((from, lost)) =
                losses.iter().find(|it| target.as_deref() == Some(it.0.path.as_ref()))
            else {
                continue;
            };
            let broken = |name| BrokenImport {
                file: path.display().to_string(),
                line,
                name,
                from: from.path.clone(),
            };
            match is_deleted(from) {
                true => found.extend(
                    syntax.resolve(path, &module, &new_files).is_none().then(|| broken(None)),
                ),
                false => found.extend(
                    names.into_iter().find(|it| lost.contains(it)).map(|it| broken(Some(it))),
                ),
            }
        }
    }
    Ok(found)
}

/// The top-level names that a modified file loses, which is an empty set for a deleted one. `None`
/// if no import of the file can have broken.
fn lost_names(file: &ChangedFile, texts: &ChangedTexts) -> Option<BTreeSet<String>> {
    let path = Path::new(&file.path);
    let syntax = ecosystems::of_file(path)?.imports()?;
    match file.edit {
        FileEditKind::Added => None,
        FileEditKind::Deleted => Some(BTreeSet::new()),
        FileEditKind::Modified => {
            let names = |text| {
                syntax.top_level_names(
                    &ParsedFile::new(path, text).filter(|it| !it.root().has_error())?,
                )
            };
            let [old, new] = texts.of(&file.path).map(names);
            Some(&old? - &new?).filter(|lost| !lost.is_empty())
        }
    }
}
