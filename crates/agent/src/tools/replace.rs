//! Replaces a passage of a file's bytes, and leaves every other byte as it was.
//!
//! A model sees neither carriage returns nor a byte-order mark, so matching ignores both.

use std::iter;
use std::ops::Range;

use bstr::ByteSlice;

const MAX_MATCHES: usize = 5;

/// Why `old` could not be replaced. Line numbers count from 0.
pub(super) enum Mismatch {
    Empty,
    Identical,
    Absent { nearest: Option<Range<usize>> },
    Ambiguous { lines: Vec<usize> },
}

/// A file's new content, and the number of places that were replaced.
pub(crate) struct Replaced {
    pub file: Vec<u8>,
    pub count: usize,
}

/// Unless `everywhere` is set, `old` must occur only once.
pub(super) fn replace(
    file: &[u8],
    old: &str,
    new: &str,
    everywhere: bool,
) -> Result<Replaced, Mismatch> {
    let [old, new] =
        [old, new].map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    if old.is_empty() {
        return Err(Mismatch::Empty);
    }
    if old == new {
        return Err(Mismatch::Identical);
    }
    let plain = file.replace("\r\n", "\n");
    let mut places: Vec<_> = if everywhere { plain.find_iter(&old).collect() } else { Vec::new() };
    if places.is_empty() {
        places.push(unique_match(&plain, &old)?);
    }
    // The offset in `plain` of each newline that is a CRLF in the file.
    let crlfs: Vec<_> =
        file.find_iter("\r\n").enumerate().map(|(before, at)| at - before).collect();
    let offset_in_file = |offset: usize| offset + crlfs.partition_point(|at| *at < offset);
    let (mut after, mut copied) = (Vec::new(), 0);
    for &place in &places {
        let start = offset_in_file(place);
        after.extend(&file[copied..start]);
        match new.contains('\n') {
            true => after.extend(new.replace('\n', line_ending_at(file, start)).bytes()),
            false => after.extend(new.bytes()),
        }
        copied = offset_in_file(place + old.len());
    }
    after.extend(&file[copied..]);
    Ok(Replaced { file: after, count: places.len() })
}

fn unique_match(plain: &[u8], old: &str) -> Result<usize, Mismatch> {
    // Overlapping matches count too, since the model could have meant either one.
    let find_from = |from: usize| plain[from..].find(old).map(|found| from + found);
    let places = iter::successors(find_from(0), |last| find_from(last + 1));
    match places.take(MAX_MATCHES).collect::<Vec<_>>()[..] {
        [] => Err(Mismatch::Absent { nearest: nearest(plain, old.as_bytes()) }),
        [place] => Ok(place),
        ref places => {
            let lines = places.iter().map(|&place| plain[..place].find_iter("\n").count());
            Err(Mismatch::Ambiguous { lines: lines.collect() })
        }
    }
}

/// The ending of the line at `offset`, or of the line before if it has none.
fn line_ending_at(file: &[u8], offset: usize) -> &'static str {
    let next = file[offset..].find_byte(b'\n').map(|found| offset + found);
    match next.or_else(|| file.rfind_byte(b'\n')) {
        Some(newline) if file[..newline].ends_with(b"\r") => "\r\n",
        _ => "\n",
    }
}

/// The range of lines that is most similar to `old`, ignoring indentation.
fn nearest(plain: &[u8], old: &[u8]) -> Option<Range<usize>> {
    let [lines, wanted] =
        [plain, old].map(|text| Vec::from_iter(text.lines().map(<[u8]>::trim_ascii)));
    let score = |start: usize| -> usize {
        iter::zip(&lines[start..], &wanted).map(|(line, wanted)| similarity(line, wanted)).sum()
    };
    // `max_by_key` returns the last of equal scores, so reverse to prefer the earliest line.
    let start = (0..lines.len()).rev().max_by_key(|&start| score(start))?;
    (score(start) > 0).then(|| start..start + wanted.len())
}

/// The length of the common prefix of two lines plus that of their common suffix.
fn similarity(a: &[u8], b: &[u8]) -> usize {
    let head = iter::zip(a, b).take_while(|(a, b)| a == b).count();
    let tails = iter::zip(a[head..].iter().rev(), b[head..].iter().rev());
    head + tails.take_while(|(a, b)| a == b).count()
}
