//! The one thing that is taken out of a patch: entries that a grader's text format cannot carry.

use bstr::ByteSlice;

use crate::{Error, Result};

const HEADER: &[u8] = b"diff --git ";

#[derive(Debug, PartialEq)]
pub struct Submission {
    pub text: String,
    /// The paths that were left out, as git quotes them.
    pub dropped: Vec<String>,
}

/// Splits a patch that has no renames. An entry is binary if git says so, or if it is not UTF-8.
pub fn without_binaries(patch: &[u8]) -> Result<Submission> {
    let mut entries: Vec<(&[u8], Vec<u8>)> = Vec::new();
    for line in patch.lines_with_terminator() {
        // A change of type is two entries under one header, which stand or fall together.
        if line.starts_with(HEADER) && entries.last().is_none_or(|(header, _)| *header != line) {
            entries.push((line, Vec::new()));
        }
        entries.last_mut().ok_or_else(malformed)?.1.extend(line);
    }
    let mut submission = Submission { text: String::new(), dropped: Vec::new() };
    for (header, entry) in entries {
        let path = path_in(header).filter(|_| entry.ends_with(b"\n")).ok_or_else(malformed)?;
        match entry.to_str().ok().filter(|text| !text.contains("\nGIT binary patch\n")) {
            Some(text) => submission.text.push_str(text),
            None => submission.dropped.push(path),
        }
    }
    Ok(submission)
}

/// A header names one path twice, so its middle parts them even if they hold spaces.
fn path_in(header: &[u8]) -> Option<String> {
    let names = header.strip_prefix(HEADER)?.strip_suffix(b"\n")?.to_str().ok()?;
    let (old, new) = names.split_at_checked(names.len() / 2)?;
    let path = old.trim_start_matches('"').strip_prefix("a/")?;
    let is_same = new.strip_prefix(' ')?.trim_start_matches('"').strip_prefix("b/")? == path;
    is_same.then(|| if old.starts_with('"') { format!("\"{path}") } else { path.into() })
}

fn malformed() -> Error {
    Error::failed("git's patch is malformed")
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
        assert_eq!(without_binaries(&patch).unwrap(), Submission { text: TEXT.into(), dropped });
    }

    #[test]
    fn malformed_output_is_an_error() {
        let warned = format!("warning: x\n{TEXT}");
        for patch in [&warned, TEXT.trim_end(), "diff --git a/x b/y\n", "diff --git \n", "\n"] {
            assert!(without_binaries(patch.as_bytes()).is_err(), "{patch:?}");
        }
    }
}
