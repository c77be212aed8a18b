//! Removes binary files from a patch, because the graders take patches as text. Nothing else is
//! ever removed.

use bstr::ByteSlice;
use proofmark_repo::FileDiff;

use crate::{Error, Result};

/// A patch without its binary files.
#[derive(Debug, PartialEq)]
pub struct TextPatch {
    pub text: String,
    /// The paths that were left out, as git quotes them.
    pub dropped: Vec<String>,
}

/// Separates the text files of a patch from its binary files. A file is binary if git says so, or
/// if its diff is not UTF-8. The patch must contain no renames.
pub fn without_binaries(patch: &[u8]) -> Result<TextPatch> {
    let files = FileDiff::parse(patch);
    let understood: usize = files.iter().map(|file| file.bytes.len()).sum();
    if understood != patch.len() || patch.last().is_some_and(|last| *last != b'\n') {
        return Err(Error::failed("git's patch is malformed"));
    }
    let mut submission = TextPatch { text: String::new(), dropped: Vec::new() };
    for file in files {
        match file.bytes.to_str().ok().filter(|_| !file.is_binary) {
            Some(text) => submission.text.push_str(text),
            None => submission.dropped.push(file.quoted_path),
        }
    }
    Ok(submission)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "diff --git a/a b.txt b/a b.txt\n--- a/a b.txt\n+++ b/a b.txt\n\
                        @@ -0,0 +1,2 @@\n+GIT binary patch\n+diff --git a/x b/x\n";

    #[test]
    fn only_what_text_cannot_carry_is_dropped() {
        let binary =
            "diff --git \"a/\\303\\251.o\" \"b/\\303\\251.o\"\nGIT binary patch\nliteral 1\n";
        let retyped = "diff --git a/l b/l\nGIT binary patch\nliteral 0\ndiff --git a/l b/l\n+to\n";
        let latin = b"diff --git a/old.txt b/old.txt\n+caf\xe9\n";
        let patch = [binary.as_bytes(), TEXT.as_bytes(), retyped.as_bytes(), latin].concat();
        let dropped = ["\"\\303\\251.o\"", "l", "old.txt"].map(String::from).into();
        assert_eq!(without_binaries(&patch).unwrap(), TextPatch { text: TEXT.into(), dropped });
    }

    #[test]
    fn malformed_output_is_an_error() {
        let warned = format!("warning: x\n{TEXT}");
        for patch in [&warned, TEXT.trim_end(), "diff --git a/x b/y\n", "diff --git \n", "\n"] {
            assert!(without_binaries(patch.as_bytes()).is_err(), "{patch:?}");
        }
    }
}
