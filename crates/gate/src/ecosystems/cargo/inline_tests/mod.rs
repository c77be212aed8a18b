//! Separates Rust's unit tests and doctests from the source that they share a file with.

mod imports;
mod items;
mod modules;
mod parse;
mod split;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use proofmark_repo::{ObjectStore, TreeId};

use crate::change::mixed::UnparsableFile;
use crate::change::mixed::versions::FileVersions;
use crate::change::trial_file::TrialFile;
use crate::{FileClass, Result};
use modules::folder_of;
use split::RustFileVersions;

/// The indices, among the changed files, of one file's old and new path. They differ if the file
/// moved.
type MoveIndices = (usize, usize);

pub fn place(store: &ObjectStore, trees: [&TreeId; 2], files: &mut [TrialFile]) -> Result<()> {
    if !files.iter().any(is_source) {
        return Ok(());
    }
    put_test_files_with_tests(store, trees, files)?;
    let moves = moves(store, trees, files)?;
    let stayed = (0..files.len()).filter(|at| !moves.iter().any(|it| it.0 == *at || it.1 == *at));
    let mut places: Vec<MoveIndices> =
        stayed.map(|at| (at, at)).chain(moves.iter().copied()).collect();
    places.retain(|&(from, to)| is_source(&files[from]) && is_source(&files[to]));
    move_test_files_with_their_modules(&moves, files);

    let mut pairs = Vec::new();
    for (from, to) in places {
        let versions = FileVersions::read(store, &files[from].old, &files[to].new)?;
        match RustFileVersions::parse(versions.old.text(), versions.new.text()) {
            Ok(pair) => pairs.extend(pair.map(|pair| ((from, to), versions, pair))),
            Err(UnparsableFile) => files[to].unparsed = true,
        }
    }
    let moved = tests_that_only_moved(pairs.iter().map(|(.., pair)| pair));
    pairs.iter_mut().for_each(|(.., pair)| pair.treat_as_source(&moved));

    let added = pairs.iter().filter(|((from, _), ..)| files[*from].old.is_none());
    let tested = tested_modules(added.map(|((at, _), _, pair)| (&files[*at], pair)), files);
    for ((from, to), versions, pair) in pairs {
        let mut split_file = pair.split_versions(&folder_of(&files[from].path), &tested);
        if from != to && split_file.side == FileClass::Tests {
            split_file.side = FileClass::Both;
        }
        (files[to].held, files[from].red) = versions.store(store, &split_file)?;
        (files[from].side, files[to].side) = (split_file.side, split_file.side);
    }
    Ok(())
}

fn is_rust(file: &TrialFile) -> bool {
    file.path.extension().is_some_and(|extension| extension == "rs")
}

fn is_source(file: &TrialFile) -> bool {
    is_rust(file) && file.side == FileClass::Source
}

/// Classes the files of `#[cfg(test)]` modules as tests. For an existing file the base decides, so
/// that a patch cannot reclassify a test file as source and then weaken it.
fn put_test_files_with_tests(
    store: &ObjectStore,
    [base, candidate]: [&TreeId; 2],
    files: &mut [TrialFile],
) -> Result<()> {
    let paths: Vec<_> = files.iter().filter(|it| is_source(it)).map(|it| &*it.path).collect();
    let old = modules::test_files(store, base, &paths)?;
    let new = modules::test_files(store, candidate, &paths)?;
    for file in files.iter_mut().filter(|file| is_source(file)) {
        if old.contains(&file.path) || file.old.is_none() && new.contains(&file.path) {
            file.classify_as(FileClass::Tests);
        }
    }
    Ok(())
}

/// Finds the moved files: those that git detects as renames, and any `a.rs` that became `a/mod.rs`
/// or the reverse.
fn moves(
    store: &ObjectStore,
    [base, candidate]: [&TreeId; 2],
    files: &[TrialFile],
) -> Result<Vec<MoveIndices>> {
    let rust = || files.iter().enumerate().filter(|(_, file)| is_rust(file));
    let deleted: Vec<_> = rust().filter(|(_, file)| file.new.is_none()).collect();
    let mut added: Vec<_> = rust().filter(|(_, file)| file.old.is_none()).collect();
    if deleted.is_empty() || added.is_empty() {
        return Ok(Vec::new());
    }
    let renames: HashMap<_, _> = store.renames(base, candidate)?.into_iter().collect();
    let moved = deleted.into_iter().filter_map(|(from, old)| {
        let find = |is_it: &dyn Fn(&Path) -> bool| added.iter().position(|it| is_it(&it.1.path));
        let found = find(&|new| folder_of(new) == folder_of(&old.path))
            .or_else(|| find(&|new| renames.get(&old.path).is_some_and(|it| it == new)))?;
        Some((from, added.remove(found).0))
    });
    Ok(moved.collect())
}

/// When a module moves, puts its test files where each trial's version of the module expects them,
/// since `mod tests;` is resolved relative to the module.
fn move_test_files_with_their_modules(moves: &[MoveIndices], files: &mut [TrialFile]) {
    let modules = moves.iter().filter(|(from, _)| is_source(&files[*from]));
    let folders: Vec<_> = modules
        .map(|&(from, to)| (folder_of(&files[from].path), folder_of(&files[to].path)))
        .collect();
    for (old, new) in folders.iter().filter(|(old, new)| old != new) {
        for from in 0..files.len() {
            let Ok(inside) = files[from].path.strip_prefix(old) else { continue };
            let to = files.iter().position(|file| file.path == new.join(inside));
            if let Some(to) = to.filter(|_| files[from].side == FileClass::Tests) {
                (files[from].held, files[from].red) = (None, files[to].new.clone());
                (files[to].held, files[to].red) = (files[from].old.clone(), None);
            }
        }
    }
}

fn tests_that_only_moved<'a>(pairs: impl Iterator<Item = &'a RustFileVersions>) -> HashSet<String> {
    let (left, came): (Vec<_>, Vec<_>) = pairs.map(RustFileVersions::moving_tests).unzip();
    let all = |tests: Vec<Vec<String>>| tests.into_iter().flatten().collect::<HashSet<_>>();
    &all(left) & &all(came)
}

/// The folder of each new module that has tests, in its own file or in a submodule.
fn tested_modules<'a>(
    added: impl Iterator<Item = (&'a TrialFile, &'a RustFileVersions)> + Clone,
    files: &[TrialFile],
) -> HashSet<PathBuf> {
    let inline = added.clone().filter(|(_, pair)| pair.new_holds_tests()).map(|(file, _)| file);
    let apart =
        files.iter().filter(|it| is_rust(it) && it.side == FileClass::Tests && it.red.is_some());
    let tests: Vec<_> = inline.chain(apart).map(|file| folder_of(&file.path)).collect();
    let folders = added.map(|(file, _)| folder_of(&file.path));
    folders.filter(|folder| tests.iter().any(|test| test.starts_with(folder))).collect()
}
