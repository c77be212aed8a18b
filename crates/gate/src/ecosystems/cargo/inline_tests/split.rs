//! Builds the `held` and `red` texts of one Rust file from its old and new versions.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::imports;
use super::parse::{self, END, HEAD, holds_tests};
use crate::FileClass;
use crate::change::mixed::outline::{self, FilePart, PartRole};
use crate::change::mixed::{SplitFile, UnparsableFile};

/// The outlines of the old and new versions of one Rust file.
pub struct RustFileVersions {
    old: Vec<FilePart>,
    new: Vec<FilePart>,
    /// The old text, if it does not parse.
    broken: Option<String>,
}

impl RustFileVersions {
    /// Parses both versions. If the new one does not parse, the result is an error if the old one
    /// had tests, and otherwise `None`.
    pub fn parse(old_text: &str, new_text: &str) -> Result<Option<Self>, UnparsableFile> {
        // Splitting items further is needed only for doctests, and doubles the memory used.
        let has_examples =
            [old_text, new_text].iter().any(|it| it.contains("```") || it.contains("~~~"));
        let outline = |text: &str| parse::outline(text, has_examples);
        let old = outline(old_text);
        let Some(mut new) = outline(new_text) else {
            let had_tests = match &old {
                Some(old) => !outline::tests(old, "").is_empty(),
                None => ["test]", "(test)", "```"].iter().any(|mark| old_text.contains(mark)),
            };
            return if had_tests { Err(UnparsableFile) } else { Ok(None) };
        };
        let broken = old.is_none().then(|| old_text.to_owned());
        let mut old = old.unwrap_or_else(|| found_in(old_text, &new));
        outline::reconcile(&mut old, &mut new);
        Ok(Some(Self { old, new, broken }))
    }

    pub fn new_holds_tests(&self) -> bool {
        holds_tests(&self.new)
    }

    /// The texts of the tests that left a module of this file, and of those that arrived in one.
    pub fn moving_tests(&self) -> (Vec<String>, Vec<String>) {
        let (old, new) = (outline::tests(&self.old, ""), outline::tests(&self.new, ""));
        let only_in = |one: &[(String, &str)], other: &[(String, &str)]| {
            one.iter().filter(|test| !other.contains(test)).map(|it| it.1.to_owned()).collect()
        };
        (only_in(&old, &new), only_in(&new, &old))
    }

    /// Reclassifies the tests in `moved`, which moved without being edited, as source, so that they
    /// stay with the code that they test.
    pub fn treat_as_source(&mut self, moved: &HashSet<String>) {
        fn treat_as_source(parts: &mut [FilePart], moved: &HashSet<String>) {
            for part in parts {
                match part.role {
                    PartRole::Test if moved.contains(part.text.trim()) => {
                        (part.role, part.parts) = (PartRole::Source, Vec::new());
                    }
                    PartRole::Source => treat_as_source(&mut part.parts, moved),
                    _ => {}
                }
            }
        }
        treat_as_source(&mut self.old, moved);
        treat_as_source(&mut self.new, moved);
        outline::reconcile(&mut self.old, &mut self.new);
    }

    /// Builds the texts for `held` and `red`. `folder` is this file's submodule folder, and
    /// `tested` has the folder of each new module that contains tests.
    pub fn split_versions(mut self, folder: &Path, tested: &HashSet<PathBuf>) -> SplitFile {
        let mut split_file = outline::split_versions(&self.old, &self.new);
        if split_file.side == FileClass::Both {
            imports::carry(&self.new, &mut self.old);
            split_file.held = file(outline::graft(&self.new, &self.old));
        }
        let mut with_new_modules = self.new;
        let declares = declare_new_modules(&self.old, &mut with_new_modules, folder, tested);
        if split_file.side == FileClass::Both || declares {
            imports::carry(&self.old, &mut with_new_modules);
            split_file.red = file(outline::graft(&self.old, &with_new_modules));
            split_file.side = FileClass::Both;
        }
        if let Some(text) = self.broken {
            split_file.red = text;
            split_file.side = if split_file.side == FileClass::Source {
                FileClass::Source
            } else {
                FileClass::Both
            };
        }
        split_file
    }
}

fn file(text: String) -> String {
    text.strip_prefix('\n').unwrap_or(&text).to_owned()
}

/// Approximates the outline of an old `text` that does not parse, from the new version's `parts`.
/// Only tests that appear verbatim in `text` count as old, so any other old test will be missing in
/// `held`.
fn found_in(text: &str, parts: &[FilePart]) -> Vec<FilePart> {
    let kept = parts.iter().filter(|part| part.is_source() || text.contains(part.text.trim()));
    kept.map(|part| FilePart { parts: found_in(text, &part.parts), ..part.clone() }).collect()
}

/// Declares each new module that has tests in `red` too, as test-only, since its tests must fail
/// there to prove anything. An inline module loses its source. Returns whether there was such a
/// module.
fn declare_new_modules(
    old: &[FilePart],
    new: &mut [FilePart],
    folder: &Path,
    tested: &HashSet<PathBuf>,
) -> bool {
    let (matching_parts, mut declares) = (outline::matching_parts(new, old), false);
    for (module, counterpart) in
        new.iter_mut().zip(matching_parts).filter(|(part, _)| part.is_source())
    {
        let Some(name) = module.name.strip_prefix("mod ") else { continue };
        let folder = folder.join(name.trim_start_matches("r#"));
        let mut shell = module.parts.clone();
        shell.retain(|part| [HEAD, END].contains(&&*part.name));
        let host = counterpart.map_or(&shell, |counterpart| &old[counterpart].parts);
        declares |= declare_new_modules(host, &mut module.parts, &folder, tested);
        let hollow = match counterpart {
            None if holds_tests(&module.parts) => outline::graft(&shell, &module.parts),
            None if tested.contains(&folder) => module.text.clone(),
            _ => continue,
        };
        *module = FilePart::new(
            &module.name,
            PartRole::Test,
            format!("\n#[cfg(test)]\n{}", hollow.trim()),
        );
        declares = true;
    }
    declares
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_versions(old: &str, new: &str) -> SplitFile {
        RustFileVersions::parse(old, new)
            .unwrap()
            .unwrap()
            .split_versions(Path::new("src"), &["src/new".into()].into())
    }

    /// Asserts that `template` splits cleanly. Its `SOURCE` and `TESTS` become 1 in the old version
    /// and 2 in the new.
    #[track_caller]
    fn assert_splits(template: &str) {
        let file = |source, tests| template.replace("SOURCE", source).replace("TESTS", tests);
        let both = split_versions(&file("1", "1"), &file("2", "2"));
        assert_eq!(
            (both.side, both.held, both.red),
            (FileClass::Both, file("2", "1"), file("1", "2"))
        );
        assert_eq!(split_versions(&file("1", "1"), &file("1", "2")).side, FileClass::Tests);
        assert_eq!(split_versions(&file("1", "1"), &file("2", "1")).side, FileClass::Source);
    }

    #[test]
    fn each_kind_of_test_is_told_from_source() {
        for tests in [
            "#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { TESTS; }\n}",
            "mod tests { #![cfg(test)] fn support() { TESTS; } }",
            "#[test]\nfn t() { TESTS; }",
            "#[tokio::test(start_paused = true)]\nasync fn t() { TESTS; }",
            "#[cfg(all(unix, test))]\nconst CASES: u8 = TESTS;",
            "mod a { fn f() { SOURCE; } mod b { #[cfg(test)] fn g() { TESTS; } } }",
            "impl<T> A<T> {\n    fn f() { SOURCE; }\n    #[cfg(test)]\n    fn g() { TESTS; }\n}",
            "proptest! { #[test] fn t(x in 0..TESTS) {} }",
            "/// Is SOURCE.\n/// ```\n/// f(TESTS);\n/// ```\n#[inline]\npub fn g() {}",
        ] {
            assert_splits(&format!("//! Döcs.\n\nfn f() {{ \"é}}\"; SOURCE; }}\n\n{tests}\n"));
        }
        assert_splits("#!/usr/bin/env cargo\n//! ```\n//! TESTS\n//! ```\nconst A: u8 = SOURCE;\n");
    }

    #[test]
    fn what_other_builds_compile_is_source() {
        for source in [
            "#[cfg(not(test))] fn f() { SOURCE; }",
            "#[cfg(any(test, feature = \"test\"))] fn f() { SOURCE; }",
            "const A: &str = \"#[cfg(test)] mod tests { SOURCE }\";",
        ] {
            assert_splits(&format!("{source}\n#[test]\nfn t() {{ TESTS; }}\n"));
        }
    }

    #[test]
    fn a_test_stays_one_when_it_loses_its_attribute() {
        let split_file =
            split_versions("fn f() {}\n#[test]\nfn t() {}\n", "fn f() { 1; }\nfn t() {}\n");
        assert_eq!(split_file.held, "fn f() { 1; }\n#[test]\nfn t() {}\n");
    }

    #[test]
    fn support_that_becomes_source_is_not_defined_twice() {
        let new = "fn f() { g() }\nfn g() {}\n";
        let split_file = split_versions("fn f() {}\n#[cfg(test)]\nfn g() {}\n", new);
        assert_eq!((split_file.side, split_file.held.as_str()), (FileClass::Source, new));
    }

    #[test]
    fn old_tests_keep_an_import_that_the_new_source_dropped() {
        let tests =
            |body| format!("#[cfg(test)]\nmod t {{ use super::*; #[test] fn t() {{ {body} }} }}\n");
        let old = format!("use a::{{Map, Other}};\n{}", tests("Map;"));
        let held = split_versions(&old, &format!("fn f() {{}}\n{}", tests("a::Map;"))).held;
        assert!(held.contains("use a::Map;") && !held.contains("Other"), "{held}");
    }

    #[test]
    fn red_gets_the_tests_of_a_new_module_without_its_source() {
        let new = "pub mod new;\nmod untested;\nmod inline { fn f() {} #[test] fn t() { f() } }\n";
        let red =
            "#[cfg(test)]\npub mod new;\n#[cfg(test)]\nmod inline { #[test] fn t() { f() } }\n";
        assert_eq!(split_versions("\n", new).red.trim(), red.trim());
    }

    #[test]
    fn no_edited_test_reaches_held_from_a_file_that_does_not_parse() {
        let (old, new) = ("#[test]\nfn t() { 1; }\n", "#[test]\nfn t() { 2; }\n");
        assert!(RustFileVersions::parse(old, &format!("{new}fn (")).is_err());
        let broken = format!("{old}fn (");
        let repaired = split_versions(&broken, new);
        assert_eq!((repaired.held.trim(), repaired.red), ("", broken));
    }
}
