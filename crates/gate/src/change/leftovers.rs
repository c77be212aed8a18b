//! Finds what was left in a patch by accident.

use std::sync::LazyLock;

use bstr::ByteSlice;
use globset::GlobSet;
use proofmark_repo::{Store, TreeId};

use super::lines::{self, ChangedLines};
use super::sides::known;
use crate::{ChangedFile, Edit, Result};

static SCRATCH: LazyLock<GlobSet> = LazyLock::new(|| {
    known(&[
        "*.{orig,rej,bak,tmp,swp,log,pyc}",
        "{*~,nohup.out,.DS_Store,__pycache__,node_modules}",
        "/{repro,reproduce,reproduction,debug,scratch}{,_*,-*}.*",
        "/{repro,scratch,tmp,temp}{,.*}",
        "/{*.patch,*.diff,out.txt,output.txt}",
    ])
});

/// Where odd files are on purpose.
static FIXTURES: LazyLock<GlobSet> =
    LazyLock::new(|| known(&["{fixtures,__fixtures__,testdata,test_data,*.snap,*.golden}"]));

pub fn stray_files(files: &[ChangedFile]) -> Vec<String> {
    let added = files.iter().filter(|file| file.edit == Edit::Added).map(|file| &file.path);
    added.filter(|path| SCRATCH.is_match(path) && !FIXTURES.is_match(path)).cloned().collect()
}

pub fn conflict_markers(store: &Store, candidate: &TreeId, patch: &[u8]) -> Result<Vec<String>> {
    let mut marked = Vec::new();
    for ChangedLines { path, added, .. } in lines::by_file(patch) {
        if !added.iter().any(|line| is_marker(line.as_bytes())) || FIXTURES.is_match(&path) {
            continue;
        }
        let prose = path.ends_with(".md").then(|| store.read(candidate, path.as_ref()));
        if prose.transpose()?.flatten().is_none_or(|prose| has_marker_outside_examples(&prose)) {
            marked.push(path);
        }
    }
    Ok(marked)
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
    use crate::Side;

    #[test]
    fn a_name_that_only_starts_like_scratch_work_is_not_stray() {
        let paths = ["debug_total.py", "tmp/out", "temp_converter.py", "debug_toolbar/panel.py"];
        let added =
            |path: &str| ChangedFile { path: path.into(), edit: Edit::Added, side: Side::Source };
        assert_eq!(stray_files(&paths.map(added)), paths[..2]);
    }
}
