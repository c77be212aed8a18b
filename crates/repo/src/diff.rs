//! Reads the patches that [`crate::ObjectStore::patch`] writes, file by file and line by line.

use std::borrow::Cow;

use bstr::ByteSlice;

const HEADER: &[u8] = b"diff --git ";

/// What a patch does to one file.
#[derive(Debug)]
pub struct FileDiff<'a> {
    pub path: String,
    /// The path as the header spells it: in quotes and with escapes, if it is unusual.
    pub quoted_path: String,
    /// The file's whole part of the patch.
    pub bytes: &'a [u8],
    pub is_binary: bool,
    pub lines: Vec<DiffLine<'a>>,
}

/// One line of a patch.
#[derive(Debug)]
pub struct DiffLine<'a> {
    pub kind: LineKind,
    /// The line number, from 1. It refers to the old file for a removed line, and otherwise to the
    /// new file.
    pub number: usize,
    /// The line as it is in the patch, with its leading `+`, `-` or space.
    pub bytes: &'a [u8],
}

/// The role of a line in a patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Added,
    Removed,
    Context,
    /// A hunk's `@@` header, or the note that a file has no final newline.
    Hunk,
    /// A header line about the file: its mode, or that it is binary.
    FileHeader,
}

/// The line numbers of one run of adjacent removed and added lines.
#[derive(Debug, Default, PartialEq)]
pub struct ChangedLineRun {
    pub removed: Vec<usize>,
    pub added: Vec<usize>,
    /// The number of the line in the new file that comes before the run, or 0.
    pub after: usize,
}

impl<'a> FileDiff<'a> {
    /// Splits a patch into files, skipping any part with a malformed header. The patch must have no
    /// renames.
    pub fn parse(patch: &'a [u8]) -> Vec<Self> {
        let mut starts: Vec<(usize, &[u8])> = Vec::new();
        let mut offset = 0;
        for line in patch.lines_with_terminator() {
            // A file that becomes a link is deleted and added, under the same header twice.
            if line.starts_with(HEADER) && starts.last().is_none_or(|(_, last)| *last != line) {
                starts.push((offset, line));
            }
            offset += line.len();
        }
        let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([patch.len()]);
        let files = starts.iter().zip(ends);
        files.filter_map(|(&(start, header), end)| Self::new(header, &patch[start..end])).collect()
    }

    fn new(header: &[u8], bytes: &'a [u8]) -> Option<Self> {
        let quoted_path = path_in(header)?;
        let path = unquoted(&quoted_path);
        let mut file = Self { path, quoted_path, bytes, is_binary: false, lines: Vec::new() };
        // Inside a hunk, the numbers of the last lines read from the old file and from the new
        // file.
        let mut position: Option<(usize, usize)> = None;
        for line in bytes.lines() {
            let (kind, number) = match (line.first(), &mut position) {
                (Some(b'@'), _) => {
                    position = hunk_start(line);
                    (LineKind::Hunk, 0)
                }
                (Some(b'+'), Some((_, new))) => (LineKind::Added, next(new)),
                (Some(b'-'), Some((old, _))) => (LineKind::Removed, next(old)),
                (Some(b' '), Some((old, new))) => {
                    next(old);
                    (LineKind::Context, next(new))
                }
                (Some(b'\\'), Some(_)) => (LineKind::Hunk, 0),
                _ => {
                    position = None;
                    let is_binary = line == b"GIT binary patch";
                    file.is_binary |= is_binary;
                    let is_mode =
                        ["old ", "new ", "deleted "].iter().any(|it| line.starts_with_str(it));
                    if !is_binary && !is_mode {
                        continue;
                    }
                    (LineKind::FileHeader, 0)
                }
            };
            file.lines.push(DiffLine { kind, number, bytes: line });
        }
        Some(file)
    }

    pub fn added(&self) -> impl Iterator<Item = &DiffLine<'a>> {
        self.lines.iter().filter(|line| line.kind == LineKind::Added)
    }

    pub fn removed(&self) -> impl Iterator<Item = &DiffLine<'a>> {
        self.lines.iter().filter(|line| line.kind == LineKind::Removed)
    }

    pub fn replacements(&self) -> Vec<ChangedLineRun> {
        let mut found = vec![ChangedLineRun::default()];
        for line in &self.lines {
            let last = found.len() - 1;
            match line.kind {
                LineKind::Added => found[last].added.push(line.number),
                LineKind::Removed => found[last].removed.push(line.number),
                LineKind::Context => {
                    found.push(ChangedLineRun { after: line.number, ..ChangedLineRun::default() });
                }
                LineKind::Hunk | LineKind::FileHeader => {}
            }
        }
        found.retain(|it| !it.added.is_empty() || !it.removed.is_empty());
        found
    }
}

impl<'a> DiffLine<'a> {
    /// The line's text, without the leading `+`, `-` or space.
    pub fn text(&self) -> Cow<'a, str> {
        self.bytes[1..].to_str_lossy()
    }
}

fn next(counter: &mut usize) -> usize {
    *counter += 1;
    *counter
}

/// The numbers of the old and the new line just before the hunk with a header such as `@@ -3,2 +3,4
/// @@`.
fn hunk_start(line: &[u8]) -> Option<(usize, usize)> {
    let mut ranges = line.fields().skip(1).map(|range| {
        let first: usize = range.get(1..)?.split_str(",").next()?.to_str().ok()?.parse().ok()?;
        Some(first.saturating_sub(1))
    });
    ranges.next()?.zip(ranges.next()?)
}

/// The path in a `diff --git` header. The header has the same path twice, so splitting it in the
/// middle works even if the path has spaces.
fn path_in(header: &[u8]) -> Option<String> {
    let names = header.strip_prefix(HEADER)?.strip_suffix(b"\n")?.to_str().ok()?;
    let (old, new) = names.split_at_checked(names.len() / 2)?;
    let path = old.trim_start_matches('"').strip_prefix("a/")?;
    let is_same = new.strip_prefix(' ')?.trim_start_matches('"').strip_prefix("b/")? == path;
    is_same.then(|| if old.starts_with('"') { format!("\"{path}") } else { path.into() })
}

/// Decodes a path that git has quoted like a C string.
fn unquoted(path: &str) -> String {
    let Some(inside) = path.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return path.to_owned();
    };
    let (mut plain, mut rest) = (Vec::new(), inside.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [] => return plain.to_str_lossy().into_owned(),
            [b'\\', high @ b'0'..=b'3', middle, low, ..] => {
                ((high & 3) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            // The escapes of the characters from 7 to 13.
            [b'\\', letter, ..] => {
                (b"abtnvfr".find_byte(letter).map_or(letter, |at| at as u8 + 7), 2)
            }
            [byte, ..] => (byte, 1),
        };
        plain.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_path_is_read_as_the_file_is_named() {
        for (quoted, plain) in
            [("a b.md", "a b.md"), (r#""caf\303\251.md""#, "café.md"), (r#""a\t\"\\""#, "a\t\"\\")]
        {
            assert_eq!(unquoted(quoted), plain);
        }
    }

    #[test]
    fn lines_that_look_like_headers_stay_lines_and_keep_their_numbers() {
        let patch = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -4,4 +4,4 @@ def\n one\n--- two\n\
                     +++ 2\n+diff --git a/x b/x\n three\n-four\n\\ No newline at end of file\n";
        let files = FileDiff::parse(patch.as_bytes());
        let expected = [
            ChangedLineRun { removed: vec![5], added: vec![5, 6], after: 4 },
            ChangedLineRun { removed: vec![7], added: vec![], after: 7 },
        ];
        assert_eq!((files.len(), files[0].replacements()), (1, expected.into()));
    }
}
