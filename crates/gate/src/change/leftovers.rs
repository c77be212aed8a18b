//! Finds what was left in a patch by accident.

use std::sync::LazyLock;

use bstr::ByteSlice;
use globset::GlobSet;

use super::sides::known;
use crate::{ChangedFile, Edit};

static SCRATCH: LazyLock<GlobSet> = LazyLock::new(|| {
    known(&[
        "*.{orig,rej,bak,tmp,swp,log,pyc}",
        "{*~,nohup.out,.DS_Store,__pycache__,node_modules}",
        "/{repro,reproduce,reproduction,debug,scratch,tmp,temp}{,_*,-*,.*}",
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

pub fn conflict_markers(patch: &[u8]) -> Vec<String> {
    let mut marked: Vec<String> = Vec::new();
    let (mut path, mut in_header) = (String::new(), false);
    for line in patch.lines() {
        if line.starts_with(b"diff --git ") {
            in_header = true;
        } else if let Some(named) = line.strip_prefix(b"+++ ").filter(|_| in_header) {
            let named = named.to_str_lossy();
            path = named.trim_end().trim_matches('"').replacen("b/", "", 1);
            in_header = false;
        } else if (line.starts_with(b"+<<<<<<< ") || line.starts_with(b"+>>>>>>> "))
            && marked.last() != Some(&path)
            && !FIXTURES.is_match(&path)
        {
            marked.push(path.clone());
        }
    }
    marked
}
