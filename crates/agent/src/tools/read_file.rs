//! `read_file`: shows numbered lines, a page at a time, or an image.

use std::sync::PoisonError;

use proofmark_model::{Image, ImageProblem};
use serde::Deserialize;

use super::path::ToolPath;
use super::{ToolContext, ToolError};
use crate::excerpt;

/// The largest file that the tools read, edit or overwrite.
pub(super) const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_LINE_BYTES: usize = 2_000;
/// A page ends at this size. That leaves room for one more line and the closing note, so `excerpt`
/// never cuts the middle out of a page.
const FULL_PAGE_BYTES: usize = excerpt::MAX_BYTES - 2 * MAX_LINE_BYTES;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadFile {
    pub path: ToolPath,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl ReadFile {
    pub fn run(
        self,
        ToolContext { sandbox, images, .. }: &ToolContext,
    ) -> Result<String, ToolError> {
        let path = self.path;
        let bytes = sandbox.read(&path.resolve(sandbox), MAX_FILE_BYTES)?;
        if bytes.contains(&0) {
            let unreadable =
                |why: &str| ToolError::Recoverable(format!("{path} {why}. Inspect it with bash."));
            let image = match Image::new(path.as_str(), &bytes) {
                Err(ImageProblem::OtherFormat) => return Err(unreadable("is binary")),
                image => image.map_err(|problem| unreadable(&problem.to_string()))?,
            };
            let images = images.ok_or_else(|| unreadable("is an image, which you cannot see"))?;
            images.lock().unwrap_or_else(PoisonError::into_inner).push(image);
            return Ok(format!("[{path} is an image. It follows the results of these calls.]"));
        }
        let text = String::from_utf8_lossy(&bytes);
        // Redact the whole file first, since a page or a shortened line may end in the middle of a
        // secret.
        let text = proofmark_secrets::redact(&text);
        let text = text.trim_start_matches('\u{feff}');
        let first = self.offset.unwrap_or(1).max(1);
        match text.lines().count() {
            0 => Ok(format!("[{path} is empty]")),
            total if total < first => {
                Err(ToolError::Recoverable(format!("{path} ends at line {total}.")))
            }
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
