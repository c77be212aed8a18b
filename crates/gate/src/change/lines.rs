//! Reads a patch's changed lines.

use std::borrow::Cow;

use bstr::ByteSlice;

/// The lines that a patch takes out of one file, and those that it puts in.
#[derive(Default)]
pub struct ChangedLines<'a> {
    pub path: String,
    pub removed: Vec<Cow<'a, str>>,
    pub added: Vec<Cow<'a, str>>,
}

/// For each text file that the patch leaves in place or adds.
pub fn by_file(patch: &[u8]) -> Vec<ChangedLines<'_>> {
    let sections = patch.split_str("\ndiff --git ");
    sections
        .filter_map(|section| section.split_once_str("\n+++ "))
        .filter_map(|(_, body)| {
            let mut lines = body.lines();
            let named = lines.next()?.to_str_lossy();
            let path = named.trim_end().trim_matches('"').strip_prefix("b/")?.to_owned();
            let mut file = ChangedLines { path, ..ChangedLines::default() };
            for line in lines {
                match line.split_first() {
                    Some((b'-', text)) => file.removed.push(text.to_str_lossy()),
                    Some((b'+', text)) => file.added.push(text.to_str_lossy()),
                    _ => {}
                }
            }
            Some(file)
        })
        .collect()
}
