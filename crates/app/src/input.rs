//! Reads the tasks, prompts, patches and settings files that the user supplies.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bstr::ByteSlice;

use crate::{CommandError, Result};

const LARGEST_TEXT_MIB: u64 = 1;
const LARGEST_PATCH_MIB: u64 = 256;

/// A task or prompt from a file, or from stdin if the path is `-`.
pub fn text_file(path: &Path) -> Result<String> {
    String::from_utf8(read(path, LARGEST_TEXT_MIB)?).map_err(|_| {
        CommandError::usage(format!("{} is not UTF-8", name(path)), "Save it as UTF-8.")
    })
}

/// Removes a byte order mark, surrounding whitespace and CRLF line ends. Returns `None` if no text
/// is left.
pub fn normalize(text: &str) -> Option<String> {
    let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
    (!text.is_empty()).then_some(text)
}

pub fn persona(path: &Path) -> Result<String> {
    normalize(&text_file(path)?).ok_or_else(|| {
        let hint = "Say there who the agent is, or leave the persona out.";
        CommandError::usage(format!("the persona in {} is empty", path.display()), hint)
    })
}

/// Reads a patch, and undoes what an editor or mail program may have done to it: an added byte
/// order mark, CRLF line ends or a missing final newline.
pub fn patch(path: &Path) -> Result<Vec<u8>> {
    let saved = read(path, LARGEST_PATCH_MIB)?;
    let saved = saved.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&saved);
    // A hunk's lines may really end in CRLF, but git's headers never do. So a CRLF header means
    // that the whole file was converted.
    let mut lines = saved.lines_with_terminator();
    let header = lines.find(|line| line.starts_with(b"diff --git ") || line.starts_with(b"--- "));
    let mut patch = match header.is_some_and(|line| line.ends_with(b"\r\n")) {
        true => saved.replace("\r\n", "\n"),
        false => saved.to_vec(),
    };
    if !patch.ends_with(b"\n") {
        patch.push(b'\n');
    }
    Ok(patch)
}

/// Reads a file. A missing file reads as empty.
pub fn optional_file(path: &Path) -> Result<Vec<u8>> {
    if path.exists() { read(path, LARGEST_TEXT_MIB) } else { Ok(Vec::new()) }
}

/// Reads and parses a settings file. A missing or blank file gives the default value.
pub fn parsed<T: Default>(
    path: &Path,
    parse: impl Fn(&str) -> std::result::Result<T, String>,
) -> Result<T> {
    let text = if path.is_file() { normalize(&text_file(path)?) } else { None };
    text.map_or(Ok(T::default()), |text| parse(&text)).map_err(|problem| {
        CommandError::usage(format!("{}: {problem}", path.display()), "Correct that file.")
    })
}

fn read(path: &Path, limit_mib: u64) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let mut fill =
        |source: &mut dyn Read| source.take((limit_mib << 20) + 1).read_to_end(&mut content);
    let filled = match path == Path::new("-") {
        true => fill(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| fill(&mut file)),
    };
    match filled {
        Ok(length) if length as u64 <= limit_mib << 20 => Ok(content),
        Ok(_) => Err(format!("{} is over the limit of {limit_mib} MiB", name(path))),
        Err(error) => Err(format!("{} cannot be read: {error}", name(path))),
    }
    .map_err(|problem| CommandError::usage(problem, "Check that it is the file you meant."))
}

fn name(path: &Path) -> String {
    if path == Path::new("-") { "stdin".into() } else { path.display().to_string() }
}
