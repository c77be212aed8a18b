//! Splits a stream of bytes into the data of its server-sent events.

use std::mem;

use crate::failure::Failure;

/// For a line and for an event alike, since an event is most often one line.
pub(crate) const MAX_EVENT_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Default)]
pub(crate) struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    /// A line feed that comes next belongs to the last line's end.
    after_return: bool,
}

impl Events {
    /// Takes from `bytes` up to the end of the next event that has data, or else all of them.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<String>, Failure> {
        while let Some(first) = bytes.first() {
            if mem::take(&mut self.after_return) && *first == b'\n' {
                *bytes = &bytes[1..];
            }
            let length = bytes.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
            let (text, rest) = bytes.split_at(length.unwrap_or(bytes.len()));
            if self.data.len() + self.line.len() + text.len() > MAX_EVENT_BYTES {
                return Err(Failure::oversized("an event", MAX_EVENT_BYTES));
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

    fn end_line(&mut self) -> Result<Option<String>, Failure> {
        let line = mem::take(&mut self.line);
        if line.is_empty() {
            let data = String::from_utf8(mem::take(&mut self.data)).map_err(Failure::garbled)?;
            return Ok(Some(data).filter(|data| !data.trim().is_empty()));
        }
        // Every format names an event's type in its data, so the other fields say nothing new.
        if let Some(value) =
            line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line).strip_prefix(b"data:")
        {
            self.data.extend_from_slice(value);
            self.data.push(b'\n');
        }
        Ok(None)
    }
}
