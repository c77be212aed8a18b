//! The secret values that this process has learned.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{OnceLock, PoisonError, RwLock};

use aho_corasick::AhoCorasick;

use crate::variables::{is_setting, is_surely_secret, looks_random, secrets_inside};

/// A shorter value occurs by chance.
const SHORTEST: usize = 6;
/// A shorter word or number, such as `postgres` or `123456`, is likely to be in the code too.
const LONGEST_WORD: usize = 11;

static KNOWN: RwLock<Known> =
    RwLock::new(Known { needles: Vec::new(), exempt: BTreeSet::new(), searcher: OnceLock::new() });

struct Known {
    needles: Vec<Needle>,
    exempt: BTreeSet<String>,
    searcher: OnceLock<AhoCorasick>,
}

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

/// Stops redacting each value that is also one of `names`, as a development password is often the
/// project's own name. An agent could otherwise not spell its files.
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
        // Its lines may be shown indented, numbered or one at a time.
        let parts = value.split(|it: char| it.is_whitespace() || "\"'".contains(it));
        return parts.filter(|it| looks_random(it)).for_each(|part| learn(&name, part));
    }
    if value.len() < SHORTEST || is_setting(value) {
        return;
    }
    let is_name = value.bytes().skip(1).all(|it| it.is_ascii_lowercase() || b"_-".contains(&it));
    let is_word =
        value.len() <= LONGEST_WORD && (is_name || value.bytes().all(|it| it.is_ascii_digit()));
    let assignment = format!("{name}=");
    let settings: &[(&str, &str)] =
        if is_word { &[(&assignment, ""), (":", "@"), ("password ", "\n")] } else { &[("", "")] };
    let quoted = serde_json::Value::from(value).to_string();
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for form in [value, &quoted[1..quoted.len() - 1]] {
        for (before, after) in settings {
            let text = [before, form, after].concat();
            if known.needles.iter().all(|it| it.text != text) && !known.exempt.contains(&text) {
                let secret = before.len()..before.len() + form.len();
                known.needles.push(Needle { text, secret, name: name.clone() });
                known.searcher = OnceLock::new();
            }
        }
    }
}

/// The place and the name of each known secret in `text`.
pub(crate) fn find(text: &[u8]) -> Vec<(Range<usize>, String)> {
    let Known { needles, searcher, .. } = &*KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    if needles.is_empty() {
        return Vec::new();
    }
    let searcher = searcher.get_or_init(|| {
        AhoCorasick::new(needles.iter().map(|it| &it.text)).expect("they fit in memory")
    });
    let place = |found: aho_corasick::Match| {
        let Needle { secret, name, .. } = &needles[found.pattern()];
        (found.start() + secret.start..found.start() + secret.end, name.clone())
    };
    searcher.find_overlapping_iter(text).map(place).collect()
}

/// The length of the longest end of `text` that is the start of a known secret.
pub(crate) fn unfinished(text: &[u8]) -> usize {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    let overlap = |needle: &Needle| {
        let needle = needle.text.as_bytes();
        (1..needle.len()).rev().find(|length| text.ends_with(&needle[..*length]))
    };
    known.needles.iter().filter_map(overlap).max().unwrap_or(0)
}
