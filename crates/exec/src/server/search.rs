//! Finds files and lines, leaving out what git ignores.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use ignore::WalkBuilder;

use crate::SearchResults;

/// Matching lines are cut to this many bytes. That is more than the model is shown, so that a
/// secret at the later cut is still whole when it is redacted.
const MAX_LINE_BYTES: usize = 4_000;

pub fn grep(
    root: &Path,
    pattern: &str,
    under: &Path,
    glob: Option<&str>,
    limit: usize,
) -> io::Result<SearchResults> {
    // `$` must match before a CRLF too, unless the pattern looks for that CR.
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(!pattern.contains(r"\r$")).line_terminator(Some(b'\n'));
    let matcher = builder.build(pattern).map_err(io::Error::other)?;
    let glob = glob.map(compile).transpose()?;
    let start = root.join(under);
    if !start.exists() {
        return Err(io::Error::other(format!("{} does not exist", under.display())));
    }
    let mut searcher = SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).build();
    let mut lines = Vec::new();
    for file in files(&start) {
        let shown = file.strip_prefix(root).unwrap_or(&file);
        if glob.as_ref().is_some_and(|glob| !glob.is_match(shown)) {
            continue;
        }
        let collect = Lossy(|number, line: &str| {
            let line = line.trim_end();
            let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
            lines.push(format!("{}:{number}:{line}", shown.display()));
            Ok(lines.len() <= limit)
        });
        // One unreadable file should not hide the matches in the others.
        let _ = searcher.search_path(&matcher, &file, collect);
        if lines.len() > limit {
            break;
        }
    }
    Ok(first(lines, limit))
}

pub fn glob(root: &Path, pattern: &str, limit: usize) -> io::Result<SearchResults> {
    let glob = compile(pattern)?;
    // An absolute pattern may lead out of the workspace, as into the scratch folder.
    let is_literal = |part: &&OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
    let start = match Path::new(pattern).is_absolute() {
        true => Path::new(pattern).iter().take_while(is_literal).collect(),
        false => root.to_owned(),
    };
    let paths = files(&start).filter_map(|file| {
        let shown = file.strip_prefix(root).unwrap_or(&file);
        (glob.is_match(shown) || glob.is_match(&file)).then(|| shown.display().to_string())
    });
    Ok(first(paths.take(limit + 1).collect(), limit))
}

pub fn walk(start: &Path, depth: usize, limit: usize) -> SearchResults {
    let entries = WalkBuilder::new(start).standard_filters(false).max_depth(Some(depth)).build();
    let paths = entries.flatten().map(|entry| entry.path().display().to_string());
    first(paths.take(limit + 1).collect(), limit)
}

fn compile(pattern: &str) -> io::Result<GlobMatcher> {
    let anchored = match pattern.contains('/') {
        true => pattern.trim_start_matches("./").to_owned(),
        false => format!("**/{pattern}"),
    };
    let glob = GlobBuilder::new(&anchored).literal_separator(true).build();
    Ok(glob.map_err(io::Error::other)?.compile_matcher())
}

fn files(start: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    WalkBuilder::new(start.components().collect::<PathBuf>())
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp)
        .build()
        .flatten()
        .filter(|entry| entry.path().is_file())
        .map(ignore::DirEntry::into_path)
}

fn first(mut lines: Vec<String>, limit: usize) -> SearchResults {
    let more = lines.len() > limit;
    lines.truncate(limit);
    SearchResults { lines, more }
}
