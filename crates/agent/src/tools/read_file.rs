//! `read_file`: shows numbered lines, a page at a time.

use proofmark_exec::Sandbox;
use serde::Deserialize;

use super::path::ToolPath;
use super::{Failure, MAX_FILE_BYTES};
use crate::excerpt;

const MAX_LINE_BYTES: usize = 2_000;
/// Leaves room for one more line and the note, so that a page never loses its middle.
const FULL_PAGE_BYTES: usize = excerpt::MAX_BYTES - 2 * MAX_LINE_BYTES;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadFile {
    pub path: ToolPath,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl ReadFile {
    pub fn run(self, sandbox: &Sandbox) -> Result<String, Failure> {
        let path = self.path;
        let bytes = sandbox.read(&path.resolve(sandbox), MAX_FILE_BYTES)?;
        if bytes.contains(&0) {
            return Err(Failure::Told(format!("{path} is binary. Inspect it with bash.")));
        }
        let text = String::from_utf8_lossy(&bytes);
        // Whole, since a page or a long line may end inside a secret.
        let text = proofmark_secrets::redact(&text);
        let text = text.trim_start_matches('\u{feff}');
        let first = self.offset.unwrap_or(1).max(1);
        match text.lines().count() {
            0 => Ok(format!("[{path} is empty]")),
            total if total < first => Err(Failure::Told(format!("{path} ends at line {total}."))),
            total => Ok(page(text, first, self.limit.unwrap_or(total).max(1), total)),
        }
    }
}

fn page(text: &str, first: usize, limit: usize, total: usize) -> String {
    let mut page = String::new();
    for (number, line) in (first..).zip(text.lines().skip(first - 1)) {
        if number - first == limit || page.len() >= FULL_PAGE_BYTES {
            return page + &format!("[{total} lines in all; continue with offset {number}]");
        }
        page.push_str(&numbered(number, line));
    }
    page
}

pub(super) fn numbered(number: usize, line: &str) -> String {
    let (shown, rest) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
    match rest.len() {
        0 => format!("{number}\t{shown}\n"),
        more => format!("{number}\t{shown}[… {more} more bytes]\n"),
    }
}
