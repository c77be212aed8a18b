//! Separates doctests, in docstrings and text files, from source. They count as tests only if the
//! project mentions `doctest`.

use std::collections::HashMap;
use std::ops::Range;

use super::syntax::is_docstring;
use crate::Result;
use crate::change::mixed::versions::FileVersions;
use crate::change::mixed::{MixedFiles, SplitFile, examples, side_of};
use crate::syntax::{ParsedFile, ancestors, descendants};

const PROMPT: &str = ">>>";

/// The byte range of each docstring, keyed by the names of the definitions around it.
type Docstrings = HashMap<Vec<String>, Range<usize>>;

pub fn split(files: &mut MixedFiles) -> Result<()> {
    files.move_docs_to_tests(PROMPT, |files, _| files.mentions("doctest"))?;
    let mut split_result = Vec::new();
    for (at, file) in files.files.iter().enumerate() {
        if file.side == crate::FileClass::Source
            && file.path.extension().is_some_and(|it| it == "py")
        {
            let versions = FileVersions::read(files.store, &file.old, &file.new)?;
            let split_file = split_versions(versions.old.text(), versions.new.text());
            split_result.extend(split_file.map(|split_file| (at, versions, split_file)));
        }
    }
    if !split_result.is_empty() && files.mentions("doctest")? {
        for (at, versions, split_file) in split_result {
            let file = &mut files.files[at];
            (file.held, file.red) = versions.store(files.store, &split_file)?;
            file.side = split_file.side;
        }
    }
    Ok(())
}

/// Swaps the docstrings whose examples changed. `None` if there is none in a definition that both
/// versions have.
fn split_versions(old: &str, new: &str) -> Option<SplitFile> {
    if examples(old, PROMPT) == examples(new, PROMPT) && !old.contains("\"\"\">>>") {
        return None;
    }
    let (in_old, in_new) = (docstrings(old)?, docstrings(new)?);
    let of = |text| examples(str::trim_matches(text, ['"', '\'', 'r']), PROMPT);
    let mut pairs = Vec::new();
    for (name, before) in in_old {
        match in_new.get(&name) {
            Some(after) if of(&old[before.clone()]) != of(&new[after.clone()]) => {
                pairs.push((before, after.clone()));
            }
            _ => {}
        }
    }
    if pairs.is_empty() {
        return None;
    }
    let held = grafted(new, pairs.iter().map(|(before, after)| (after, &old[before.clone()])));
    let red = grafted(old, pairs.iter().map(|(before, after)| (before, &new[after.clone()])));
    Some(SplitFile { side: side_of(held != old, true), held, red })
}

/// Finds every docstring. A definition without one gets an empty range before its first statement.
fn docstrings(text: &str) -> Option<Docstrings> {
    let parsed = ParsedFile::new("a.py".as_ref(), text)?;
    let mut found = Docstrings::new();
    for node in descendants(parsed.root()) {
        let body = match node.kind() {
            "module" => Some(node),
            "function_definition" | "class_definition" => node.child_by_field_name("body"),
            _ => None,
        };
        let first = body.and_then(|it| it.named_children(&mut it.walk()).find(|it| !it.is_extra()));
        let Some(first) = first else { continue };
        let names = ancestors(node).filter_map(|it| it.child_by_field_name("name"));
        let end = if is_docstring(first) { first.end_byte() } else { first.start_byte() };
        found.insert(names.map(|it| parsed.text_of(it).into()).collect(), first.start_byte()..end);
    }
    Some(found)
}

fn grafted<'a>(
    host: &str,
    split_file: impl Iterator<Item = (&'a Range<usize>, &'a str)>,
) -> String {
    let mut split_file: Vec<_> = split_file.collect();
    split_file.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
    let mut text = host.to_owned();
    for (place, docstring) in split_file {
        let lead = host[..place.start].rsplit('\n').next().unwrap_or_default();
        let docstring = if docstring.is_empty() { "''" } else { docstring };
        let separator = match place.is_empty() {
            true if lead.trim().is_empty() => format!("\n{lead}"),
            true => "; ".into(),
            false => String::new(),
        };
        text.replace_range(place.clone(), &format!("{docstring}{separator}"));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FileClass;

    fn tax(expected: &str, rate: &str) -> String {
        format!(
            "def tax(n):\n    \"\"\"\n    >>> tax(10)\n    {expected}\n    \"\"\"\n    return n * {rate}\n"
        )
    }

    #[test]
    fn an_example_goes_with_the_tests_and_its_function_with_the_source() {
        let split_file = split_versions(&tax("2", "0.2"), &tax("3", "0.3")).unwrap();
        assert_eq!(
            (split_file.side, split_file.held, split_file.red),
            (FileClass::Both, tax("2", "0.3"), tax("3", "0.2"))
        );
        assert!(split_versions(&tax("2", "0.2"), &tax("2", "0.3")).is_none());
    }

    #[test]
    fn a_deleted_docstring_comes_back_in_held() {
        let split_file =
            split_versions(&tax("2", "0.2"), "def tax(n):\n    return n * 0.3\n").unwrap();
        assert_eq!(split_file.held, tax("2", "0.3"));
    }
}
