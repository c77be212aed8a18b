//! Splits `setup.cfg`. The sections that configure test runners count as tests.

use crate::change::mixed::Grafts;
use crate::change::mixed::outline::{self, Part, Role};

const RUNNERS: [&str; 6] = ["tool:pytest", "pytest", "tox:", "testenv", "coverage:", "nosetests"];

pub fn cross(old: &str, new: &str) -> Grafts {
    outline::cross(&sections(old), &sections(new))
}

/// The text of the sections that decide what is installed.
pub fn installation(text: &str) -> String {
    let is_wanted = |it: &Part| it.name.starts_with("options") || it.name == "metadata";
    sections(text).iter().filter(|it| is_wanted(it)).map(|it| it.text.trim_end()).collect()
}

fn sections(text: &str) -> Vec<Part> {
    let mut sections = vec![Part::new("", Role::Source, "")];
    for line in text.lines() {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let is_runners = RUNNERS.iter().any(|runner| name.trim().starts_with(runner));
            sections.push(Part::new(name, if is_runners { Role::Test } else { Role::Source }, ""));
        }
        let last = sections.len() - 1;
        sections[last].text.extend(["\n", line]);
    }
    sections.push(Part::new("]", Role::Source, "\n"));
    sections
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Side;

    #[test]
    fn a_dependency_is_source_and_the_pytest_section_is_not() {
        let file = |needs: &str, pytest: &str| format!("[options]\nrequires = {needs}\n{pytest}");
        let narrowed = "[tool:pytest]\naddopts = -k fast\n";
        let grafts = cross(&file("a", ""), &file("b", narrowed));
        assert_eq!(grafts.side, Side::Both);
        assert_eq!((grafts.held, grafts.red), (file("b", ""), file("a", narrowed)));
        assert_eq!(cross(&file("a", ""), &file("a", narrowed)).side, Side::Tests);
        assert_eq!(cross(&file("a", narrowed), &file("b", narrowed)).side, Side::Source);
    }
}
