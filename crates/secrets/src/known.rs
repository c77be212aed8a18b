//! The secret values that this process has learned.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{OnceLock, PoisonError, RwLock};

use aho_corasick::AhoCorasick;

use crate::variables::{is_setting, is_surely_secret, looks_random, secrets_inside};

/// A shorter value is not learned, since it would occur in text by chance.
const MIN_SECRET_BYTES: usize = 6;
/// A word or number up to this length, such as `postgres` or `123456`, is likely to be in the code
/// too. It is redacted only where its context marks it as a password.
const MAX_WORD_BYTES: usize = 11;

static KNOWN: RwLock<KnownSecrets> = RwLock::new(KnownSecrets {
    needles: Vec::new(),
    exempt: BTreeSet::new(),
    searcher: OnceLock::new(),
});

/// The learned secrets, the words that are never redacted, and a searcher that is rebuilt after
/// each change.
struct KnownSecrets {
    needles: Vec<Needle>,
    exempt: BTreeSet<String>,
    searcher: OnceLock<AhoCorasick>,
}

/// A string to search for: a secret, with any context that must surround it.
struct Needle {
    text: String,
    /// The part of `text` that is the secret.
    secret: Range<usize>,
    name: String,
}

/// Learns whatever is secret in a variable.
pub fn learn_variable(name: &str, value: &str) {
    secrets_inside(name, value).iter().for_each(|secret| learn(name, secret));
    is_surely_secret(name, value).then(|| learn(name, value));
}

/// Stops redacting any value that equals one of `names`. A development password is often the
/// project's own name, and redacting that would keep an agent from naming the project's files.
pub fn exempt(names: &BTreeSet<String>) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    known.needles.retain(|needle| !names.contains(&needle.text));
    known.exempt.extend(names.iter().cloned());
    known.searcher = OnceLock::new();
}

/// From now on, `value` is redacted as `[redacted NAME]`.
pub fn learn(name: &str, value: &str) {
    let value = value.trim();
    let name: String =
        name.chars().filter(|it| it.is_alphanumeric() || "._-".contains(*it)).collect();
    if value.contains('\n') {
        // A multi-line value may be shown indented, numbered or one line at a time, so learn each
        // of its random-looking parts separately.
        let parts = value.split(|it: char| it.is_whitespace() || "\"'".contains(it));
        return parts.filter(|it| looks_random(it)).for_each(|part| learn(&name, part));
    }
    if value.len() < MIN_SECRET_BYTES || is_setting(value) {
        return;
    }
    let is_name = value.bytes().skip(1).all(|it| it.is_ascii_lowercase() || b"_-".contains(&it));
    let is_word =
        value.len() <= MAX_WORD_BYTES && (is_name || value.bytes().all(|it| it.is_ascii_digit()));
    let assignment = format!("{name}=");
    let contexts: &[(&str, &str)] =
        if is_word { &[(&assignment, ""), (":", "@"), ("password ", "\n")] } else { &[("", "")] };
    let quoted = serde_json::Value::from(value).to_string();
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for form in [value, &quoted[1..quoted.len() - 1]] {
        for (before, after) in contexts {
            let text = [before, form, after].concat();
            if known.needles.iter().all(|it| it.text != text) && !known.exempt.contains(&text) {
                let secret = before.len()..before.len() + form.len();
                known.needles.push(Needle { text, secret, name: name.clone() });
                known.searcher = OnceLock::new();
            }
        }
    }
}

/// The byte range and the name of each known secret in `text`.
pub(crate) fn find(text: &[u8]) -> Vec<(Range<usize>, String)> {
    let KnownSecrets { needles, searcher, .. } =
        &*KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    if needles.is_empty() {
        return Vec::new();
    }
    let searcher = searcher.get_or_init(|| {
        AhoCorasick::new(needles.iter().map(|it| &it.text)).expect("they fit in memory")
    });
    let range = |found: aho_corasick::Match| {
        let Needle { secret, name, .. } = &needles[found.pattern()];
        (found.start() + secret.start..found.start() + secret.end, name.clone())
    };
    searcher.find_overlapping_iter(text).map(range).collect()
}

/// The length of the longest suffix of `text` that is the start of a known secret.
pub(crate) fn partial_match_length(text: &[u8]) -> usize {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    let overlap = |needle: &Needle| {
        let needle = needle.text.as_bytes();
        (1..needle.len()).rev().find(|length| text.ends_with(&needle[..*length]))
    };
    known.needles.iter().filter_map(overlap).max().unwrap_or(0)
}
