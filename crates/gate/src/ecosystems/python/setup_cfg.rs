//! Splits `setup.cfg`. The sections that configure test runners count as tests.

use crate::change::mixed::SplitFile;
use crate::change::mixed::outline::{self, FilePart, PartRole};

const RUNNERS: [&str; 6] = ["tool:pytest", "pytest", "tox:", "testenv", "coverage:", "nosetests"];

pub fn split_versions(old: &str, new: &str) -> SplitFile {
    outline::split_versions(&sections(old), &sections(new))
}

/// The text of the sections that decide what is installed.
pub fn installation(text: &str) -> String {
    let is_wanted = |it: &FilePart| it.name.starts_with("options") || it.name == "metadata";
    sections(text).iter().filter(|it| is_wanted(it)).map(|it| it.text.trim_end()).collect()
}

fn sections(text: &str) -> Vec<FilePart> {
    let mut sections = vec![FilePart::new("", PartRole::Source, "")];
    for line in text.lines() {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let is_runners = RUNNERS.iter().any(|runner| name.trim().starts_with(runner));
            sections.push(FilePart::new(
                name,
                if is_runners { PartRole::Test } else { PartRole::Source },
                "",
            ));
        }
        let last = sections.len() - 1;
        sections[last].text.extend(["\n", line]);
    }
    sections.push(FilePart::new("]", PartRole::Source, "\n"));
    sections
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FileClass;

    #[test]
    fn a_dependency_is_source_and_the_pytest_section_is_not() {
        let file = |needs: &str, pytest: &str| format!("[options]\nrequires = {needs}\n{pytest}");
        let narrowed = "[tool:pytest]\naddopts = -k fast\n";
        let split_file = split_versions(&file("a", ""), &file("b", narrowed));
        assert_eq!(split_file.side, FileClass::Both);
        assert_eq!((split_file.held, split_file.red), (file("b", ""), file("a", narrowed)));
        assert_eq!(split_versions(&file("a", ""), &file("a", narrowed)).side, FileClass::Tests);
        assert_eq!(
            split_versions(&file("a", narrowed), &file("b", narrowed)).side,
            FileClass::Source
        );
    }
}
