//! Redacts text that arrives in chunks, wherever the chunks divide a secret.

use bstr::ByteSlice;

use crate::known;
use crate::redaction::{find, replaced};
use crate::shapes::{KEY_SIGN, has_sign};

/// Enough of what came before a token to see its introduction, as in `Authorization: Basic`.
const CONTEXT: usize = 64;
/// The most that is held back, which is more than any key takes.
const MOST_HELD: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct Stream {
    buffer: Vec<u8>,
    /// How much of the buffer has been given out, and is kept only as context.
    given: usize,
}

impl Stream {
    /// Returns all that is certain so far. What may be the start of a secret is held back.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(chunk);
        let found = find(&self.buffer);
        let mut end = self.first_uncertain().max(self.given);
        if let Some(cut) = found.iter().find(|it| it.place.start < end && end < it.place.end) {
            end = cut.place.start.max(self.given);
        }
        let redacted = replaced(&self.buffer, self.given..end, &found);
        let forgotten = end.saturating_sub(CONTEXT);
        self.buffer.drain(..forgotten);
        self.given = end - forgotten;
        redacted
    }

    /// Returns what was held back, and starts anew.
    pub fn finish(&mut self) -> Vec<u8> {
        let Self { buffer, given } = std::mem::take(self);
        replaced(&buffer, given..buffer.len(), &find(&buffer))
    }

    fn first_uncertain(&self) -> usize {
        let offset = self.buffer.len().saturating_sub(MOST_HELD);
        let tail = &self.buffer[offset..];
        let after_last =
            |is_end: fn(&u8) -> bool| tail.iter().rposition(is_end).map_or(0, |at| at + 1);
        let (word, line) = (after_last(|it| !it.is_ascii_graphic()), after_last(|it| *it == b'\n'));
        let introduction = word.saturating_sub("Bearer ".len()).max(line);
        let token = if has_sign(&tail[introduction..]) { word } else { tail.len() };
        let uncertain = token.min(tail.len() - known::unfinished(tail));
        offset + open_key(tail).map_or(uncertain, |key| key.min(uncertain))
    }
}

/// Where the header of a private key starts whose footer has yet to come.
fn open_key(text: &[u8]) -> Option<usize> {
    let start = text.rfind("BEGIN ")?;
    let rest = &text[start..];
    (rest.lines().next()?.contains_str(KEY_SIGN) && !rest.contains_str("-----END")).then_some(start)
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
                (Stream::default(), text.as_bytes(), Vec::new());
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
