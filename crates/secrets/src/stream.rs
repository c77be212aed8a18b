//! Redacts text that arrives in chunks, even if a secret is split between chunks.

use bstr::ByteSlice;

use crate::known;
use crate::redaction::{find, replaced};
use crate::token_formats::{KEY_KEYWORD, has_keyword};

/// How many emitted bytes are kept, to recognise a prefix such as `Authorization: Basic` before a
/// token.
const CONTEXT: usize = 64;
/// The most bytes that are held back. No private key is longer.
const MAX_HELD: usize = 16 << 10;

/// Redacts one stream of bytes, chunk by chunk.
#[derive(Debug, Default)]
pub struct StreamRedactor {
    buffer: Vec<u8>,
    /// How many bytes at the start of the buffer have been emitted, and are kept only as context.
    emitted: usize,
}

impl StreamRedactor {
    /// Adds a chunk, and returns the redacted bytes that are ready. Bytes that may be the start of
    /// a secret are held back.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(chunk);
        let found = find(&self.buffer);
        let mut end = self.first_uncertain().max(self.emitted);
        if let Some(cut) = found.iter().find(|it| it.range.start < end && end < it.range.end) {
            end = cut.range.start.max(self.emitted);
        }
        let redacted = replaced(&self.buffer, self.emitted..end, &found);
        let forgotten = end.saturating_sub(CONTEXT);
        self.buffer.drain(..forgotten);
        self.emitted = end - forgotten;
        redacted
    }

    /// Returns the bytes that were held back, redacted, and resets the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        let Self { buffer, emitted } = std::mem::take(self);
        replaced(&buffer, emitted..buffer.len(), &find(&buffer))
    }

    /// The offset in the buffer from which the bytes could be the start of a secret.
    fn first_uncertain(&self) -> usize {
        let offset = self.buffer.len().saturating_sub(MAX_HELD);
        let tail = &self.buffer[offset..];
        let after_last =
            |is_end: fn(&u8) -> bool| tail.iter().rposition(is_end).map_or(0, |at| at + 1);
        let (word, line) = (after_last(|it| !it.is_ascii_graphic()), after_last(|it| *it == b'\n'));
        let introduction = word.saturating_sub("Bearer ".len()).max(line);
        let token = if has_keyword(&tail[introduction..]) { word } else { tail.len() };
        let uncertain = token.min(tail.len() - known::partial_match_length(tail));
        offset + open_key(tail).map_or(uncertain, |key| key.min(uncertain))
    }
}

/// The offset of a private key's header, if its footer has not arrived yet.
fn open_key(text: &[u8]) -> Option<usize> {
    let start = text.rfind("BEGIN ")?;
    let rest = &text[start..];
    (rest.lines().next()?.contains_str(KEY_KEYWORD) && !rest.contains_str("-----END"))
        .then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn;

    #[test]
    fn no_division_into_chunks_lets_a_secret_through() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..60 {
            let mut value = |length| -> String {
                (0..length).map(|_| random.alphanumeric()).chain("1a2".chars()).collect()
            };
            let secrets = [value(9), value(36), value(30), value(12), value(61), value(61)];
            let [known, github, bearer, password, first, second] = &secrets;
            learn("PHRASE", &format!("two {known} words"));
            let text = format!(
                "é two {known} words\nghp_{github} Bearer {bearer}\thttps://me:{password}@host\n\
                 -----BEGIN PRIVATE KEY-----\n{first}\n{second}\n-----END PRIVATE KEY-----\nthe end"
            );

            let (mut stream, mut rest, mut output) =
                (StreamRedactor::default(), text.as_bytes(), Vec::new());
            while !rest.is_empty() {
                let chunk = rest.split_off(..random.usize(1..=rest.len().min(30))).unwrap();
                output.extend(stream.push(chunk));
            }
            output.extend(stream.finish());

            let output = String::from_utf8(output).unwrap();
            for secret in &secrets {
                assert!(
                    !output.contains(&secret[..8]) && !output.contains(&secret[4..]),
                    "{output}"
                );
            }
            assert!(output.starts_with("é [redacted") && output.ends_with("KEY-----\nthe end"));
        }
    }
}
