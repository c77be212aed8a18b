//! Finds what was left in a patch by accident: scratch files, conflict markers and compiled
//! programs.

use std::sync::LazyLock;

use bstr::ByteSlice;
use globset::GlobSet;
use proofmark_repo::{FileDiff, ObjectStore};

use super::classify::builtin_globs;
use super::texts::ChangedTexts;
use super::trial_file::TrialFile;
use crate::{ChangedFile, FileEditKind, Result};

static SCRATCH: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "*.{orig,rej,bak,tmp,swp,log,pyc}",
        "{*~,nohup.out,.DS_Store,__pycache__,node_modules}",
        "/{repro,reproduce,reproduction,debug,scratch}{,_*,-*}.*",
        "/{repro,scratch,tmp,temp}{,.*}",
        "/{*.patch,*.diff,out.txt,output.txt}",
    ])
});

/// Fixture folders and files, where odd names and contents are deliberate.
static FIXTURES: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&["{fixtures,__fixtures__,testdata,test_data,*.snap,*.golden}"])
});

pub fn stray_files(files: &[ChangedFile]) -> Vec<String> {
    let added = files.iter().filter(|file| file.edit == FileEditKind::Added).map(|file| &file.path);
    added.filter(|path| SCRATCH.is_match(path) && !FIXTURES.is_match(path)).cloned().collect()
}

pub fn conflict_markers(diffs: &[FileDiff], texts: &ChangedTexts) -> Vec<String> {
    let is_marked = |diff: &&FileDiff| {
        let [_, new] = texts.of(&diff.path);
        diff.added().any(|line| is_marker(&line.bytes[1..]))
            && !FIXTURES.is_match(&diff.path)
            && (!diff.path.ends_with(".md") || has_marker_outside_examples(new.as_bytes()))
    };
    diffs.iter().filter(is_marked).map(|diff| diff.path.clone()).collect()
}

/// The new files that are compiled programs or libraries, recognized by their magic bytes.
pub fn programs(
    store: &ObjectStore,
    files: &[TrialFile],
    diffs: &[FileDiff],
) -> Result<Vec<String>> {
    // ELF, Windows, WebAssembly, Java or universal Mach-O, 64-bit Mach-O, and a static library.
    const MAGIC: [&[u8]; 6] =
        [b"\x7fELF", b"MZ", b"\0asm", b"\xca\xfe\xba\xbe", b"\xcf\xfa\xed\xfe", b"!<arch>"];
    let mut found = Vec::new();
    for (file, diff) in
        files.iter().zip(diffs).filter(|(file, diff)| diff.is_binary && file.old.is_none())
    {
        if let Some(entry) = file.new.as_ref().filter(|_| !FIXTURES.is_match(&file.path)) {
            let content = store.content(entry)?;
            found.extend(MAGIC.iter().any(|it| content.starts_with(it)).then(|| diff.path.clone()));
        }
    }
    Ok(found)
}

fn is_marker(line: &[u8]) -> bool {
    line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ")
}

fn has_marker_outside_examples(markdown: &[u8]) -> bool {
    let lines: Vec<_> = markdown.lines().collect();
    let between_fences = lines.split(|line| line.trim_start().starts_with(b"```"));
    between_fences.step_by(2).flatten().any(|line| is_marker(line))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FileClass;

    #[test]
    fn a_name_that_only_starts_like_scratch_work_is_not_stray() {
        let paths = ["debug_total.py", "tmp/out", "temp_converter.py", "debug_toolbar/panel.py"];
        let added = |path: &str| ChangedFile {
            path: path.into(),
            edit: FileEditKind::Added,
            side: FileClass::Source,
        };
        assert_eq!(stray_files(&paths.map(added)), paths[..2]);
    }
}
