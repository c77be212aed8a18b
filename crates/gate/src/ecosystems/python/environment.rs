//! Works out which Python interpreter runs a project, and how to install its dependencies.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::detect::{TreeIndex, quoted};

const TEST_EXTRAS: [&str; 4] = ["test", "tests", "testing", "dev"];

/// A project's virtual environment and package manager.
pub struct PythonEnvironment {
    /// The interpreter of a virtual environment inside the repository, relative to the project's
    /// folder.
    local: Option<PathBuf>,
    has_pip: bool,
    manager: Option<PackageManager>,
    pyproject: toml::Table,
}

#[derive(Clone, Copy)]
enum PackageManager {
    Uv,
    Poetry,
}

impl PythonEnvironment {
    pub fn find(tree_index: &TreeIndex, folder: &Path) -> Result<Self> {
        let pyproject = tree_index.read(&folder.join("pyproject.toml"))?.parse::<toml::Table>();
        let pyproject = pyproject.unwrap_or_default();
        let uses = |tool: &str| {
            let configured = pyproject.get("tool").is_some_and(|it| it.get(tool).is_some());
            let locked = tree_index.above(folder, &format!("{tool}.lock")).is_some();
            (configured || locked) && which::which(tool).is_ok()
        };
        let managers = [("uv", PackageManager::Uv), ("poetry", PackageManager::Poetry)];
        let manager = managers.into_iter().find(|(tool, _)| uses(tool)).map(|(_, it)| it);

        // Git ignores a virtual environment, so look for it on disk and not in the tree.
        let on_disk = |path: PathBuf| tree_index.repository.root().join(folder).join(path).exists();
        let upwards = (0..=folder.iter().count()).map(|levels| PathBuf::from("../".repeat(levels)));
        let mut places = upwards.flat_map(|up| [".venv", "venv", "env"].map(|name| up.join(name)));
        let local = places.find(|place| on_disk(place.join("pyvenv.cfg")));
        let has_pip = local.as_ref().is_some_and(|place| on_disk(place.join("bin/pip")));
        Ok(Self { local: local.map(|place| place.join("bin/python")), has_pip, manager, pyproject })
    }

    /// Whether neither uv nor Poetry manages the project, so that it may not be installed in the
    /// environment.
    pub fn is_bare(&self) -> bool {
        self.manager.is_none()
    }

    /// Whether the project has a virtual environment of its own, or one is activated.
    pub fn is_set_up(&self) -> bool {
        self.local.is_some() || self.manager.is_some() || std::env::var_os("VIRTUAL_ENV").is_some()
    }

    /// The command for the tool `name`, from the project's virtual environment or else from `PATH`.
    pub fn tool(&self, tree_index: &TreeIndex, folder: &Path, name: &str) -> Option<String> {
        let local = self.local.as_ref().map(|python| python.with_file_name(name));
        let local = local.filter(|it| tree_index.is_on_disk(&folder.join(it)));
        local.map(|it| quoted(&it)).or_else(|| which::which(name).ok().map(|_| name.into()))
    }

    /// The table `tool.NAME` of `pyproject.toml`.
    pub fn settings(&self, name: &str) -> Option<&toml::Value> {
        self.pyproject.get("tool")?.get(name)
    }

    pub fn python(&self) -> String {
        match (&self.local, self.manager) {
            (Some(python), _) => quoted(python),
            (None, Some(PackageManager::Uv)) => {
                format!("uv run{} python", self.extra_flag("--extra"))
            }
            (None, Some(PackageManager::Poetry)) => "poetry run python".into(),
            (None, None) => system_python().into(),
        }
    }

    /// Whether the `pytest` on `PATH` belongs to a different Python from [`Self::python`], as when
    /// pipx installed it or pyenv hides the system's Python.
    pub fn has_foreign_pytest(&self) -> bool {
        let real_folder =
            || Some(which::which("pytest").ok()?.canonicalize().ok()?.with_file_name(""));
        let python = folder_of(system_python());
        let is_activated = python.as_ref().is_some_and(|it| it.join("../pyvenv.cfg").exists());
        self.local.is_none()
            && self.manager.is_none()
            && !is_activated
            && python != folder_of("pytest")
            && real_folder().is_some_and(|it| it.join("python3").exists())
    }

    /// The command that installs dependencies. `None` if there is no environment of the project's
    /// own to install into.
    pub fn setup(&self, tree_index: &TreeIndex, folder: &Path) -> Option<String> {
        match (&self.local, self.manager) {
            (_, Some(PackageManager::Poetry)) => {
                Some(format!("poetry install --no-interaction{}", self.extra_flag("--extras")))
            }
            (Some(_), Some(PackageManager::Uv)) => {
                Some(format!("uv sync --inexact{}", self.extra_flag("--extra")))
            }
            (Some(python), None) => self.pip_install(tree_index, folder, &quoted(python)),
            (None, _) => None,
        }
    }

    fn pip_install(&self, tree_index: &TreeIndex, folder: &Path, python: &str) -> Option<String> {
        let is_listing = |file: &&Path| {
            let name = file.to_string_lossy();
            let kinds = name.strip_suffix(".txt").unwrap_or_default().split(['-', '_', '/']);
            let kinds: Vec<_> = kinds.collect();
            kinds.contains(&"requirements")
                && kinds
                    .iter()
                    .all(|it| ["requirements", "base"].contains(it) || TEST_EXTRAS.contains(it))
        };
        let listings = tree_index.files_in(folder).filter(is_listing);
        let mut wanted: Vec<_> = listings.map(|file| format!("-r {}", quoted(file))).collect();
        if self.pyproject.contains_key("project") || tree_index.has(&folder.join("setup.py")) {
            wanted.push(match self.extra() {
                Some(extra) => format!("-e '.[{extra}]'"),
                None => "-e .".into(),
            });
        }
        let install = match self.has_pip {
            true => format!("{python} -m pip install --disable-pip-version-check --retries 0"),
            false => format!("uv pip install --python {python}"),
        };
        (!wanted.is_empty()).then(|| format!("{install} {}", wanted.join(" ")))
    }

    fn extra(&self) -> Option<&'static str> {
        let extras = self.pyproject.get("project")?.get("optional-dependencies")?;
        TEST_EXTRAS.into_iter().find(|name| extras.get(name).is_some())
    }

    fn extra_flag(&self, flag: &str) -> String {
        self.extra().map(|extra| format!(" {flag} {extra}")).unwrap_or_default()
    }
}

/// Chooses between `python` and `python3`. They may be separate installations, so the one beside
/// `pytest` is preferred.
fn system_python() -> &'static str {
    let installed = ["python", "python3"].into_iter().filter(|name| folder_of(name).is_some());
    installed.min_by_key(|name| folder_of(name) != folder_of("pytest")).unwrap_or("python3")
}

fn folder_of(program: &str) -> Option<PathBuf> {
    which::which(program).ok().map(|path| path.with_file_name(""))
}
