//! Represents a file as a tree of named parts, so that its tests can be swapped with those of
//! another version.

use std::collections::{HashMap, HashSet};

use super::{SplitFile, side_of};
use crate::FileClass;

/// Whether a part of a file is source or belongs to the tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartRole {
    Source,
    /// Only tests use the part. It counts as source if the other version has it as source.
    Support,
    /// The part is or contains a test, whatever role it has in the other version.
    Test,
}

/// A piece of a file, such as a function or a Make rule. The texts of all parts add up to the file.
/// Each text starts with the line break before it, so parts can be joined in any order.
#[derive(Clone, Debug)]
pub struct FilePart {
    /// The name that identifies the same part in the other version.
    pub name: String,
    pub role: PartRole,
    pub text: String,
    /// The nested parts that make up `text`, if some of them may have a different role.
    pub parts: Vec<FilePart>,
}

impl FilePart {
    pub fn new(name: impl Into<String>, role: PartRole, text: impl Into<String>) -> Self {
        Self { name: name.into(), role, text: text.into(), parts: Vec::new() }
    }

    pub fn is_source(&self) -> bool {
        self.role == PartRole::Source
    }
}

/// Gives each part that both versions have the same role in both.
pub fn reconcile(old: &mut [FilePart], new: &mut [FilePart]) {
    let named = |role| -> HashSet<String> {
        let parts = old.iter().chain(&*new).filter(|part| part.role == role);
        parts.map(|part| part.name.clone()).collect()
    };
    let (tests, source) = (named(PartRole::Test), named(PartRole::Source));
    for part in old.iter_mut().chain(&mut *new) {
        if tests.contains(&part.name) {
            part.role = PartRole::Test;
        } else if source.contains(&part.name) {
            part.role = PartRole::Source;
        }
    }
    for (at, counterpart) in matching_parts(old, new).into_iter().enumerate() {
        if let Some(counterpart) = counterpart {
            reconcile(&mut old[at].parts, &mut new[counterpart].parts);
        }
    }
}

/// For each of `parts`, the index of the part with the same name in `others`. Parts that share a
/// name are paired in order.
pub fn matching_parts(parts: &[FilePart], others: &[FilePart]) -> Vec<Option<usize>> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, other) in others.iter().enumerate().rev() {
        places.entry(&other.name).or_default().push(at);
    }
    parts.iter().map(|part| places.get_mut(&*part.name)?.pop()).collect()
}

/// Builds the texts for `held` and `red` from two versions that have been through [`reconcile`].
pub fn split_versions(old: &[FilePart], new: &[FilePart]) -> SplitFile {
    let words = |parts| {
        let kept = leaves(parts).into_iter().filter(|part| part.is_source());
        kept.map(|part| part.text.trim()).filter(|text| !text.is_empty()).collect::<Vec<_>>()
    };
    let side = side_of(words(old) != words(new), tests(old, "") != tests(new, ""));
    let (held, red) = match side {
        FileClass::Source => (graft(new, new), graft(old, old)),
        FileClass::Tests => (graft(old, old), graft(new, new)),
        _ => (graft(new, old), graft(old, new)),
    };
    let file = |text: String| text.strip_prefix('\n').unwrap_or(&text).to_owned();
    SplitFile { side, held: file(held), red: file(red) }
}

/// The text with the source parts of `host` and the test parts of `donor`. A test replaces the part
/// of the same name, or else keeps its position before the same source part, since order matters to
/// macros and to Make.
pub fn graft(host: &[FilePart], donor: &[FilePart]) -> String {
    let mut before = vec![Vec::new(); host.len() + 1];
    let mut source_counterpart: Vec<&[FilePart]> = vec![&[]; host.len()];
    let mut anchor = host.len();
    for (part, counterpart) in donor.iter().zip(matching_parts(donor, host)).rev() {
        anchor = counterpart.unwrap_or(anchor);
        match counterpart {
            _ if !part.is_source() => before[anchor].push(part),
            Some(counterpart) => source_counterpart[counterpart] = &part.parts,
            None => {}
        }
    }
    let mut text = String::new();
    for (at, tests) in before.iter().enumerate() {
        text.extend(tests.iter().rev().map(|test| test.text.as_str()));
        match host.get(at).filter(|part| part.is_source()) {
            Some(part) if part.parts.is_empty() => text += &part.text,
            Some(part) => text += &graft(&part.parts, source_counterpart[at]),
            None => {}
        }
    }
    text
}

fn leaves(parts: &[FilePart]) -> Vec<&FilePart> {
    let within = |part| match part {
        &FilePart { role: PartRole::Source, ref parts, .. } if !parts.is_empty() => leaves(parts),
        _ => vec![part],
    };
    parts.iter().flat_map(within).collect()
}

/// The text of each part that is not source, with the path of names that leads to it.
pub fn tests<'a>(parts: &'a [FilePart], place: &str) -> Vec<(String, &'a str)> {
    let within = |part: &'a FilePart| match part.role {
        PartRole::Source => tests(&part.parts, &format!("{place}/{}", part.name)),
        _ => vec![(place.to_owned(), part.text.trim())],
    };
    parts.iter().flat_map(within).collect()
}
