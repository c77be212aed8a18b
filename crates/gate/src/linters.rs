//! Describes a linter or type checker: how to find it, run it and read what it prints.
//!
//! To add one, add a [`Linter`] to `linters.rs` in its language's folder under `ecosystems/`.

use std::path::{Component, Path, PathBuf};

use proofmark_repo::{BuildCache, TreeId};
use serde_json::Value;

use crate::detect::TreeIndex;
use crate::{Diagnostic, Result, ecosystems, text};

/// One linter or type checker.
pub struct Linter {
    pub name: &'static str,
    /// The extensions of the files that it checks.
    pub extensions: &'static [&'static str],
    /// The command for the project in a folder. `None` unless the project configures the tool and
    /// it is installed.
    pub command: fn(&TreeIndex, &Path) -> Result<Option<String>>,
    /// A regular expression for a line of its output, with the groups `file`, `line`, `message` and
    /// perhaps `warning`. A match with `heading` in place of these names the file of the next ones.
    pub output: &'static str,
    /// The starts of the names of its settings files.
    pub settings_files: &'static [&'static str],
    /// Its settings in a TOML or JSON manifest: the file's name, and a JSON pointer.
    pub settings_keys: &'static [(&'static str, &'static str)],
    /// Its cache for the project in a folder, if that is worth filling once for all runs.
    pub cache: fn(&TreeIndex, &Path) -> Result<Option<BuildCache>>,
}

pub fn named(name: &str) -> Option<&'static Linter> {
    ecosystems::ALL.iter().flat_map(|it| it.linters()).find(|it| it.name == name)
}

impl Linter {
    pub const DEFAULT: Self = Self {
        name: "",
        extensions: &[],
        command: |_, _| Ok(None),
        output: "",
        settings_files: &[],
        settings_keys: &[],
        cache: |_, _| Ok(None),
    };

    pub fn is_run_by(&self, commands: &str) -> bool {
        let words = Vec::from_iter(text::words(commands));
        let own = Vec::from_iter(self.name.split(' '));
        words.windows(own.len()).any(|it| it == own)
    }

    pub fn reads(&self, path: &Path) -> bool {
        path.extension().is_some_and(|it| self.extensions.iter().any(|known| it == *known))
    }

    /// The diagnostics in `output`, of a run in `folder` of the workspace at `root`.
    pub fn parse(&self, output: &str, root: &Path, folder: &Path) -> Vec<Diagnostic> {
        let (pattern, root_text) = (text::pattern(self.output), format!("{}/", root.display()));
        let (mut found, mut heading) = (Vec::new(), "");
        for (whole, groups) in
            output.lines().filter_map(|line| Some((line, pattern.captures(line)?)))
        {
            let group = |name| groups.name(name).map(|it| it.as_str());
            heading = group("heading").unwrap_or(heading);
            let Some((line, message)) = group("line").zip(group("message")) else { continue };
            let path = without_dots(&root.join(folder).join(group("file").unwrap_or(heading)));
            let diagnostic = Diagnostic {
                file: path.strip_prefix(root).unwrap_or(&path).display().to_string(),
                line: line.parse().unwrap_or_default(),
                is_error: group("warning").is_none(),
                message: Vec::from_iter(message.replace(&root_text, "").split_whitespace())
                    .join(" "),
                source: String::new(),
            };
            found.push((diagnostic, whole));
        }
        // A compiler repeats a diagnostic for each target that has the file.
        found.sort();
        found.dedup();
        found.into_iter().map(|(diagnostic, _)| diagnostic).collect()
    }

    /// `candidate` with this tool's settings as they are in `base`, and the files in which they
    /// differ. A new folder keeps its own settings, since the base has none for it.
    pub fn with_settings_of(
        &self,
        base: &TreeIndex,
        candidate: &TreeId,
    ) -> Result<(TreeId, Vec<String>)> {
        let (store, mut edits) = (base.repository.store(), Vec::new());
        for changed in store.changes(base.tree, candidate)? {
            let name = changed.path.file_name().unwrap_or_default().to_string_lossy();
            let is_in_new_folder =
                base.files_in(changed.path.parent().unwrap_or(&changed.path)).next().is_none();
            let keys =
                Vec::from_iter(self.settings_keys.iter().filter(|it| it.0 == name).map(|it| it.1));
            if is_in_new_folder {
                continue;
            } else if self.settings_files.iter().any(|start| name.starts_with(start)) {
                edits.push((changed.path.clone(), changed.old));
            } else if let Some(new) = changed.new.filter(|_| !keys.is_empty()) {
                let texts =
                    [base.read(&changed.path)?, text::read(store, candidate, &changed.path)?];
                if let Some(grafted) = with_old_keys(&name, &texts, &keys) {
                    edits.push((
                        changed.path.clone(),
                        Some(store.with_content(&new, grafted.as_bytes())?),
                    ));
                }
            }
        }
        let files = edits.iter().map(|(path, _)| path.display().to_string()).collect();
        Ok((store.edit(candidate, &edits)?, files))
    }
}

/// The new manifest with the old one's values at `keys`. `None` if those did not change, or if it
/// does not parse.
fn with_old_keys(name: &str, [old, new]: &[String; 2], keys: &[&str]) -> Option<String> {
    let is_toml = name.ends_with(".toml");
    let parse = |text: &str| -> Option<Value> {
        if is_toml { toml::from_str(text).ok() } else { serde_json::from_str(text).ok() }
    };
    let (old, mut new) = (parse(old).unwrap_or_default(), parse(new)?);
    let changed = Vec::from_iter(keys.iter().filter(|key| old.pointer(key) != new.pointer(key)));
    for key in &changed {
        let (parents, last) = key.rsplit_once('/')?;
        let table = parents.split('/').skip(1).try_fold(new.as_object_mut()?, |table, name| {
            table.entry(name).or_insert(Value::Object(Default::default())).as_object_mut()
        })?;
        match old.pointer(key) {
            Some(value) => table.insert(last.into(), value.clone()),
            None => table.remove(last),
        };
    }
    let text = if is_toml { toml::to_string(&new).ok()? } else { new.to_string() };
    (!changed.is_empty()).then_some(text)
}

/// `path` with each `.` and `..` resolved, without looking at the disk.
pub fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            other => plain.push(other),
        }
        plain
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_output_gives_the_file_line_and_severity() {
        for (tool, output, expected) in [
            (
                "ruff",
                "a b.py:3: [F821] Undefined name `x`",
                "app/a b.py:3 true [F821] Undefined name `x`",
            ),
            (
                "mypy",
                "a.py:3:1: error: Bad  [arg-type]\na.py:3: note: See",
                "app/a.py:3 true Bad [arg-type]",
            ),
            (
                "pyright",
                "/r/app/a.py\n  /r/app/a.py:3:5 - warning: Odd (rule)",
                "app/a.py:3 false Odd (rule)",
            ),
            (
                "clippy",
                "src/a.rs:3:5: warning: odd\nsrc/a.rs:3:5: warning: odd",
                "app/src/a.rs:3 false odd",
            ),
            (
                "cargo check",
                "../a.rs:3:5: error[E0425]: no `x`\nerror: could not",
                "a.rs:3 true no `x`",
            ),
            ("go vet", "# shop\nvet: ./a.go:3:2: undefined: x", "app/a.go:3 true undefined: x"),
            ("tsc", "a.ts(3,1): error TS2304: No 'x'.", "app/a.ts:3 true TS2304: No 'x'."),
            (
                "eslint",
                "\n/r/app/a.js\n  3:1  error  No 'x'  no-undef\n\n✖ 1",
                "app/a.js:3 true No 'x' no-undef",
            ),
        ] {
            let found = named(tool).unwrap().parse(output, "/r".as_ref(), "app".as_ref());
            let found = found
                .iter()
                .map(|it| format!("{}:{} {} {}", it.file, it.line, it.is_error, it.message));
            assert_eq!(Vec::from_iter(found), [expected]);
        }
    }

    #[test]
    fn only_the_tools_own_keys_go_back() {
        let texts = ["[tool.ruff]\na = 1\n", "[project]\nname = 'new'\n"].map(String::from);
        let grafted = with_old_keys("pyproject.toml", &texts, &["/tool/ruff"]).unwrap();
        assert_eq!(grafted, "[project]\nname = \"new\"\n\n[tool.ruff]\na = 1\n");
        assert_eq!(with_old_keys("pyproject.toml", &texts, &["/tool/mypy"]), None);
    }
}
