//! Splits `Cargo.toml`, `pyproject.toml` and `package.json` into source and test settings.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use serde_json::value::RawValue;

use super::keys::{union, update};
use super::{SplitFile, SplitResult, UnparsableFile, side_of};
use crate::ecosystems::node::package_json;

/// Describes one kind of manifest: which of its keys belong to the tests. Keys are dotted paths.
pub struct ManifestFormat {
    pub file: &'static str,
    /// Whether tests can run without the file. If so, adding or deleting it can change which tests
    /// run.
    pub is_optional: bool,
    /// The keys that configure the test runner. They count as tests.
    pub runner: &'static [&'static str],
    /// The keys that list development dependencies. `held` and `red` get those of both versions, so
    /// that old and new tests can run.
    pub dev_dependencies: &'static [&'static str],
    /// Keys that count as source, but whose entries a development dependency may refer to. They are
    /// merged in the same way.
    pub dependency_tables: &'static [&'static str],
    /// The keys that decide what is installed. If one changes, the set-up step runs.
    pub installation: &'static [&'static str],
}

impl ManifestFormat {
    /// The values of the `installation` keys, for comparison. `None` if the file is not of this
    /// format or does not parse.
    pub fn installation_of(&self, file_name: &str, text: &str) -> Option<String> {
        let document = (file_name == self.file).then(|| self.parse(text))??;
        let value = |path: Vec<&str>| path.iter().fold(&document, |table, key| &table[key]);
        Some(format!("{:?}", paths(self.installation).map(value).collect::<Vec<_>>()))
    }

    /// Builds the manifest for `held` and for `red`. `checks` say which package scripts are tests.
    pub fn split_versions(&self, old_text: &str, new_text: &str, checks: &[&str]) -> SplitResult {
        // If a required manifest is missing or the old one does not parse, no test can run in that
        // tree, so the whole file is source.
        let remains = self.is_optional || !new_text.is_empty();
        let Some(old) = self.parse(old_text).filter(|_| remains) else {
            return Ok(SplitFile::all_source(old_text, new_text));
        };
        let new = self.parse(new_text).ok_or(UnparsableFile)?;
        let scripts: BTreeSet<_> = [&old, &new]
            .into_iter()
            .flat_map(|it| package_json::test_scripts(it, checks))
            .collect();
        let scripts = scripts.into_iter().map(|script| vec!["scripts", script]);
        let runner: Vec<_> = paths(self.runner).chain(scripts).collect();

        let (mut held, mut red) = (new.clone(), old.clone());
        for path in &runner {
            update(&mut held, Some(&old), path, &|_, old| old.cloned());
            update(&mut red, Some(&new), path, &|_, new| new.cloned());
        }
        for path in paths(self.dev_dependencies) {
            update(&mut held, Some(&old), &path, &|new, old| union(new, old));
            update(&mut red, Some(&new), &path, &|old, new| union(new, old));
        }
        let source = |document: &Value| {
            let mut source = document.clone();
            for path in runner.iter().cloned().chain(paths(self.dev_dependencies)) {
                update(&mut source, None, &path, &|_, _| None);
            }
            source
        };
        let side = side_of(source(&old) != source(&new), held != new || red != old);
        for path in paths(self.dependency_tables) {
            update(&mut held, Some(&old), &path, &union);
            update(&mut red, Some(&new), &path, &union);
        }
        let originals = [(&old, old_text), (&new, new_text)];
        let held = self.write(&held, [originals[1], originals[0]]).ok_or(UnparsableFile)?;
        Ok(SplitFile { side, held, red: self.write(&red, originals).ok_or(UnparsableFile)? })
    }

    /// The folders of local development dependencies in either version, relative to the manifest's
    /// folder.
    pub fn local_dev_dependencies(&self, old: &str, new: &str) -> Vec<String> {
        let found = RefCell::new(Vec::new());
        let folder = |source: &Value| match source {
            Value::String(link) => {
                link.strip_prefix("file:").or(link.strip_prefix("link:")).map(String::from)
            }
            _ => source["path"].as_str().map(String::from),
        };
        for mut document in [old, new].into_iter().filter_map(|text| self.parse(text)) {
            for path in paths(self.dev_dependencies) {
                update(&mut document, None, &path, &|listed, _| {
                    let sources = listed?.as_object()?.values();
                    found.borrow_mut().extend(sources.filter_map(folder));
                    None
                });
            }
        }
        found.into_inner()
    }

    fn is_json(&self) -> bool {
        self.file.ends_with(".json")
    }

    fn parse(&self, text: &str) -> Option<Value> {
        match self.is_json() {
            _ if text.is_empty() && !self.is_optional => None,
            true => serde_json::from_str(text).ok(),
            false => serde_json::to_value(text.parse::<toml::Table>().ok()?).ok(),
        }
    }

    /// Serializes `document`, reusing the original text where possible, because key order matters
    /// in `exports`.
    fn write(&self, document: &Value, originals: [(&Value, &str); 2]) -> Option<String> {
        if let Some((_, text)) = originals.iter().find(|(original, _)| *original == document) {
            return Some((*text).to_owned());
        }
        if !self.is_json() {
            return toml::to_string(&serde_json::from_value::<toml::Table>(document.clone()).ok()?)
                .ok();
        }
        let members = |text: &str| serde_json::from_str::<BTreeMap<String, Box<RawValue>>>(text);
        let mut written = members(&document.to_string()).ok()?;
        for (original, text) in originals.into_iter().rev() {
            let members = members(text).ok()?.into_iter();
            written.extend(members.filter(|(key, _)| original.get(key) == document.get(key)));
        }
        serde_json::to_string_pretty(&written).ok()
    }
}

fn paths<'a>(dotted: &[&'a str]) -> impl Iterator<Item = Vec<&'a str>> {
    dotted.iter().map(|path| path.split('.').collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::FileClass;
    use crate::ecosystems::{cargo, node, python};

    fn format_of(file: &str) -> ManifestFormat {
        let formats = [cargo::MANIFEST, node::MANIFEST, python::MANIFEST];
        formats.into_iter().find(|format| format.file == file).unwrap()
    }

    fn split_result(file: &str, old: &str, new: &str) -> (FileClass, Value, Value) {
        let format = format_of(file);
        let SplitFile { side, held, red } = format.split_versions(old, new, &[]).unwrap();
        (side, format.parse(&held).unwrap(), format.parse(&red).unwrap())
    }

    #[test]
    fn pytest_options_go_with_the_tests_and_dependencies_with_the_source() {
        let old = "[project]\ndependencies = []\n";
        let new = "[project]\ndependencies = ['a']\n[tool.pytest.ini_options]\naddopts = '-k x'\n";
        let (side, held, red) = split_result("pyproject.toml", old, new);
        assert_eq!(side, FileClass::Both);
        assert_eq!(held, json!({"project": {"dependencies": ["a"]}}));
        assert_eq!(red["project"]["dependencies"], json!([]));
        assert_eq!(red["tool"]["pytest"]["ini_options"]["addopts"], "-k x");
    }

    #[test]
    fn both_trees_get_the_development_dependencies_of_both_versions() {
        let old = "[dependency-groups]\ndev = ['nose', 'mock==1']\n";
        let new = "[dependency-groups]\ndev = ['mock==2', 'pytest']\n";
        let both = json!({"dependency-groups": {"dev": ["mock==2", "pytest", "nose"]}});
        assert_eq!(
            split_result("pyproject.toml", old, new),
            (FileClass::Tests, both.clone(), both)
        );
    }

    #[test]
    fn every_switch_that_turns_off_cargo_tests_is_undone_in_held() {
        let old = "[[bin]]\nname = 'a'\n[package]\nname = 'a'\n";
        for new in [
            format!("{old}autotests = false\n"),
            format!("{old}[lib]\ntest = false\ndoctest = false\n"),
            format!("{old}[[test]]\nname = 'it'\nharness = false\n"),
            format!("{old}[workspace]\ndefault-members = []\n"),
            old.replace("[package]", "test = false\n[package]"),
        ] {
            let (side, held, _) = split_result("Cargo.toml", old, &new);
            let unchanged = json!({"bin": [{"name": "a"}], "package": {"name": "a"}});
            assert_eq!((side, held), (FileClass::Tests, unchanged), "{new}");
        }
    }

    #[test]
    fn scripts_that_the_test_script_calls_are_tests_unless_they_build() {
        let file = |build: &str, unit: &str| {
            let scripts =
                json!({"build": build, "unit": unit, "test": "npm run build && npm run unit"});
            format!(r#"{{"exports": {{"node": "n", "default": "d"}}, "scripts": {scripts}}}"#)
        };
        let format = format_of("package.json");
        let split_file =
            format.split_versions(&file("tsc", "jest"), &file("swc", "true"), &[]).unwrap();
        assert_eq!(format.parse(&split_file.held), format.parse(&file("swc", "jest")));
        assert!(
            split_file.held.contains(r#"{"node": "n", "default": "d"}"#),
            "{}",
            split_file.held
        );
    }

    #[test]
    fn a_manifest_may_be_repaired_but_not_broken() {
        let format = format_of("package.json");
        assert_eq!(format.split_versions("{", "{}", &[]).unwrap().side, FileClass::Source);
        assert!(format.split_versions("{}", "{", &[]).is_err());
    }
}
