use std::collections::VecDeque;

/// The start and the end of a stream of any length, in bounded memory.
pub(crate) struct HeadAndTail {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl HeadAndTail {
    pub fn new(keep: usize) -> Self {
        Self { half: keep / 2, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn into_text(self) -> String {
        let mut bytes = self.head;
        if self.dropped > 0 {
            bytes.extend(format!("\n[… {} bytes left out …]\n", self.dropped).bytes());
        }
        bytes.extend(self.tail);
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
