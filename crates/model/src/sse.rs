//! Splits a stream of bytes into the data of its server-sent events.
//!
//! This does not use the `sse-stream` crate. Version 0.2.6 reads 79 recorded provider streams as
//! this parser does, but it buffers an event of any size, and it fails on an unknown field, a line
//! with no colon or a second `event:` line, all of which the standard allows. An adapter that skips
//! those errors and counts the bytes between events still gets two cases wrong: it counts
//! keep-alive comments against the size limit, and it can split an event at a CRLF after an unknown
//! field. To fix these, an adapter must split the lines itself, which is most of this file.

use std::mem;

use crate::attempt_error::AttemptError;

/// The size limit for one event's data together with the line that is being read.
pub(crate) const MAX_EVENT_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// An incremental parser whose input may be split anywhere, even inside a CRLF or a character. As
/// the standard requires, a last event that no blank line ends is never returned.
#[derive(Default)]
pub(crate) struct SseParser {
    line: Vec<u8>,
    data: Vec<u8>,
    /// Whether the last line ended with CR, so that an LF which comes next is part of that line
    /// ending.
    after_return: bool,
}

impl SseParser {
    /// Consumes `bytes` up to the end of the next event that has data, and returns that data. If no
    /// such event ends in `bytes`, consumes them all and returns `None`.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<String>, AttemptError> {
        while let Some(first) = bytes.first() {
            if mem::take(&mut self.after_return) && *first == b'\n' {
                *bytes = &bytes[1..];
            }
            let length = bytes.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
            let (text, rest) = bytes.split_at(length.unwrap_or(bytes.len()));
            if self.data.len() + self.line.len() + text.len() > MAX_EVENT_BYTES {
                return Err(AttemptError::oversized("an event", MAX_EVENT_BYTES));
            }
            self.line.extend_from_slice(text);
            *bytes = rest;
            if let Some(end) = bytes.split_off_first() {
                self.after_return = *end == b'\r';
                if let Some(data) = self.end_line()? {
                    return Ok(Some(data));
                }
            }
        }
        Ok(None)
    }

    fn end_line(&mut self) -> Result<Option<String>, AttemptError> {
        let line = mem::take(&mut self.line);
        if line.is_empty() {
            let data =
                String::from_utf8(mem::take(&mut self.data)).map_err(AttemptError::garbled)?;
            return Ok(Some(data).filter(|data| !data.trim().is_empty()));
        }
        // Only `data` matters, since each wire format's JSON says what kind of event it is.
        if let Some(value) =
            line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line).strip_prefix(b"data:")
        {
            self.data.extend_from_slice(value);
            self.data.push(b'\n');
        }
        Ok(None)
    }
}
