//! Splits a command's arguments into options and operands, as `getopt` does.

use crate::permissions::word::ShellWord;

/// A command's arguments, split into options and operands.
#[derive(Default)]
pub struct Arguments {
    /// Each option's name, with its dashes, and its value. `-ab` is split into `-a` and `-b`.
    pub options: Vec<(String, Option<ShellWord>)>,
    pub operands: Vec<ShellWord>,
}

impl Arguments {
    /// Parses arguments whose options may come anywhere. `valued` lists the options that take a
    /// value.
    pub fn of(words: &[ShellWord], valued: &str) -> Self {
        Self::split(words, valued, false)
    }

    /// Parses arguments whose options end at the first operand, as for a program that runs another
    /// program.
    pub fn leading(words: &[ShellWord], valued: &str) -> Self {
        Self::split(words, valued, true)
    }

    fn split(words: &[ShellWord], valued: &str, ends_at_operand: bool) -> Self {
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

    fn add_cluster(
        &mut self,
        word: &ShellWord,
        valued: &str,
        later: &mut std::slice::Iter<ShellWord>,
    ) {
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

    pub fn values(&self, names: &str) -> impl Iterator<Item = &ShellWord> {
        self.options.iter().filter(|(name, _)| is_in(names, name)).flat_map(|(_, value)| value)
    }

    /// The first operand, or an empty string.
    pub fn first(&self) -> &str {
        self.operands.first().map_or("", |word| &word.text)
    }

    pub fn after_first(&self) -> &[ShellWord] {
        self.operands.get(1..).unwrap_or_default()
    }
}

/// Whether `name` is one of the space-separated names in `table`.
pub(super) fn is_in(table: &str, name: &str) -> bool {
    table.split_ascii_whitespace().any(|entry| entry == name)
}
