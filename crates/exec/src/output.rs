//! Collects a command's output, with secrets redacted and a limit on its size.

use std::collections::VecDeque;

use proofmark_secrets::StreamRedactor;

/// Keeps the start and the end of a stream of any length, in bounded memory. Secrets are redacted
/// before the middle is cut out, since the cut could otherwise leave half of a secret.
pub(crate) struct HeadAndTail {
    redactor: StreamRedactor,
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl HeadAndTail {
    pub fn new(keep: usize) -> Self {
        let (redactor, head, tail) = Default::default();
        Self { redactor, half: keep / 2, head, tail, dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let redacted = self.redactor.push(bytes);
        self.keep(&redacted);
    }

    /// Ends the stream, which releases the bytes that the redactor was holding back.
    pub fn end(&mut self) {
        let rest = self.redactor.finish();
        self.keep(&rest);
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn into_text(mut self) -> String {
        self.end();
        self.take_text()
    }

    /// The output since the last call, except for trailing bytes that may be the start of a secret.
    pub fn take_text(&mut self) -> String {
        let (mut bytes, dropped) =
            (std::mem::take(&mut self.head), std::mem::take(&mut self.dropped));
        if dropped > 0 {
            bytes.extend(format!("\n[… {dropped} bytes left out …]\n").bytes());
        }
        bytes.extend(self.tail.drain(..));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(keep: usize, chunks: &[&str]) -> String {
        let mut output = HeadAndTail::new(keep);
        chunks.iter().for_each(|chunk| output.push(chunk.as_bytes()));
        output.into_text()
    }

    #[test]
    fn a_character_across_the_halves_stays_whole() {
        assert_eq!(kept(4, &["aé", "b"]), "aéb");
    }

    #[test]
    fn the_middle_is_counted() {
        assert_eq!(kept(4, &["abc", "def", "gh"]), "ab\n[… 4 bytes left out …]\ngh");
    }
}
