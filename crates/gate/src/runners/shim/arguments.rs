//! Edits a command line without having to know all of its options.

use std::ffi::OsString;
use std::ops::{Deref, DerefMut};

/// The arguments that a shim was called with.
#[derive(Clone, Debug, Default)]
pub struct ArgumentList(pub Vec<String>);

impl ArgumentList {
    /// `None` if any argument is not valid UTF-8.
    pub fn new(given: &[OsString]) -> Option<Self> {
        given.iter().map(|word| word.to_str().map(String::from)).collect::<Option<_>>().map(Self)
    }

    /// Removes and returns `separator` and all arguments after it.
    pub fn split_at_word(&mut self, separator: &str) -> Self {
        let at = self.iter().position(|word| word == separator).unwrap_or(self.len());
        Self(self.split_off(at))
    }

    /// Whether any of these options is present, with or without a value.
    pub fn has(&self, names: &[&str]) -> bool {
        self.iter().any(|word| names.contains(&name_of(word)))
    }

    /// Removes these options, which take no separate value. Returns whether any was present.
    pub fn take_flag(&mut self, names: &[&str]) -> bool {
        self.extract_if(.., |word| names.contains(&name_of(word))).count() > 0
    }

    /// Removes each `--name value` and `--name=value`, and returns the values.
    pub fn take_values(&mut self, names: &[&str]) -> Vec<String> {
        let mut values = Vec::new();
        while let Some(at) = self.iter().position(|word| names.contains(&name_of(word))) {
            match self.remove(at).split_once('=') {
                Some((_, value)) => values.push(value.to_owned()),
                None if at < self.len() => values.push(self.remove(at)),
                None => {}
            }
        }
        values
    }

    pub fn values(&self, names: &[&str]) -> Vec<String> {
        self.clone().take_values(names)
    }

    /// Copies of these options as `--name=value`, to pass on to another command.
    pub fn only(&self, names: &[&str]) -> Vec<String> {
        let given = |name: &&str| {
            self.values(&[name]).into_iter().map(|it| format!("{name}={it}")).collect()
        };
        names.iter().flat_map::<Vec<_>, _>(given).collect()
    }
}

fn name_of(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

impl Deref for ArgumentList {
    type Target = Vec<String>;

    fn deref(&self) -> &Vec<String> {
        &self.0
    }
}

impl DerefMut for ArgumentList {
    fn deref_mut(&mut self) -> &mut Vec<String> {
        &mut self.0
    }
}
