//! Splits a command's arguments into options and operands, as `getopt` does.

use super::is_in;
use crate::permissions::word::Word;

#[derive(Default)]
pub struct Arguments {
    /// Each with its dashes and its value. `-ab` is `-a` and `-b`.
    pub options: Vec<(String, Option<Word>)>,
    pub operands: Vec<Word>,
}

impl Arguments {
    /// Options may come anywhere. `valued` lists those that take a value.
    pub fn of(words: &[Word], valued: &str) -> Self {
        Self::split(words, valued, false)
    }

    /// Options end at the first operand, as they do for a program that runs another.
    pub fn leading(words: &[Word], valued: &str) -> Self {
        Self::split(words, valued, true)
    }

    fn split(words: &[Word], valued: &str, ends_at_operand: bool) -> Self {
        let (mut this, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let text = word.text.as_str();
            if text == "--" {
                break;
            } else if text.starts_with("--") {
                this.options.push(match text.split_once('=') {
                    Some((name, _)) => (name.into(), Some(word.tail(name.len() + 1))),
                    None => {
                        (text.into(), is_in(valued, text).then(|| words.next().cloned()).flatten())
                    }
                });
            } else if text.starts_with('-') && text != "-" {
                this.add_cluster(word, valued, &mut words);
            } else {
                this.operands.push(word.clone());
                if ends_at_operand {
                    break;
                }
            }
        }
        this.operands.extend(words.cloned());
        this
    }

    fn add_cluster(&mut self, word: &Word, valued: &str, later: &mut std::slice::Iter<Word>) {
        for (at, letter) in word.text.char_indices().skip(1) {
            let (name, end) = (format!("-{letter}"), at + letter.len_utf8());
            if is_in(valued, &name) {
                let attached = (end < word.text.len()).then(|| word.tail(end));
                return self.options.push((name, attached.or_else(|| later.next().cloned())));
            }
            self.options.push((name, None));
        }
    }

    /// Whether one of `names` is given. A long option may be abbreviated.
    pub fn has(&self, names: &str) -> bool {
        let abbreviates =
            |given: &str, name: &str| given.starts_with("--") && name.starts_with(given);
        self.options.iter().any(|(given, _)| {
            names.split_ascii_whitespace().any(|name| name == given || abbreviates(given, name))
        })
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &Word> {
        self.options.iter().filter(|(name, _)| is_in(names, name)).flat_map(|(_, value)| value)
    }

    /// The first operand, or nothing.
    pub fn first(&self) -> &str {
        self.operands.first().map_or("", |word| &word.text)
    }

    pub fn after_first(&self) -> &[Word] {
        self.operands.get(1..).unwrap_or_default()
    }
}
