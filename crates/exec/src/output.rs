//! Collects a command's output, with secrets redacted and a limit on its size.

use std::collections::VecDeque;

use anstream::adapter::StripBytes;
use proofmark_secrets::StreamRedactor;

use crate::Job;

const ESCAPE: u8 = 0x1b;

/// Keeps the start and the end of a stream of any length, in bounded memory. Secrets are redacted
/// before the middle is cut out, since the cut could otherwise leave half of a secret.
pub(crate) struct HeadAndTail {
    is_plain: bool,
    /// Set while a line that may hold an escape code is unfinished. Most output has none.
    stripper: Option<StripBytes>,
    redactor: StreamRedactor,
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl HeadAndTail {
    pub fn new(job: &Job) -> Self {
        let (stripper, redactor, head, tail) = Default::default();
        Self {
            is_plain: job.is_plain,
            stripper,
            redactor,
            half: job.keep / 2,
            head,
            tail,
            dropped: 0,
        }
    }

    /// Adds `bytes`, and returns the part of the stream that is now known to be safe to show.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        // Colours go first, since one in the middle of a secret would hide it from the redactor.
        let redacted = if self.stripper.is_some() || self.is_plain && bytes.contains(&ESCAPE) {
            let plain = self.without_escapes(bytes);
            self.redactor.push(&plain)
        } else {
            self.redactor.push(bytes)
        };
        self.keep(&redacted);
        redacted
    }

    /// Ends the stream, and returns the bytes that the redactor was holding back.
    pub fn end(&mut self) -> Vec<u8> {
        let rest = self.redactor.finish();
        self.keep(&rest);
        rest
    }

    /// A newline ends any escape code, so that one which is cut off cannot swallow what follows.
    fn without_escapes(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut plain = Vec::new();
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = line.strip_suffix(b"\n").unwrap_or(line);
            self.stripper.get_or_insert_default().strip_next(text).for_each(|it| plain.extend(it));
            if text.len() < line.len() {
                self.stripper = None;
                plain.push(b'\n');
            }
        }
        plain
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess;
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
        let mut output = HeadAndTail::new(&Job::shell("").keep(keep).plain());
        chunks.iter().for_each(|chunk| drop(output.push(chunk.as_bytes())));
        output.end();
        output.take_text()
    }

    #[test]
    fn a_character_across_the_halves_stays_whole() {
        assert_eq!(kept(4, &["aé", "b"]), "aéb");
    }

    #[test]
    fn an_escape_code_is_removed_even_if_it_arrives_in_pieces() {
        assert_eq!(kept(100, &["é\t\x1b[3", "1mred\x1b]0;title\x07\x1b[0m é\n"]), "é\tred é\n");
        assert_eq!(kept(100, &["a\x1b]8;;cut", " off\nb\n"]), "a\nb\n");
    }

    #[test]
    fn the_middle_is_counted() {
        assert_eq!(kept(4, &["abc", "def", "gh"]), "ab\n[… 4 bytes left out …]\ngh");
    }
}
