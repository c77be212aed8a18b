//! The folders and file-system queries that a permission check needs.

use std::path::{Component, Path, PathBuf};

use proofmark_exec::Sandbox;

/// Where a tool call would run: the project's folders, and a way to inspect its files.
#[derive(Clone)]
pub struct ProjectPaths<'a> {
    /// The project's root folder. The paths in rules are relative to it.
    pub root: PathBuf,
    /// The folder in which commands start.
    pub cwd: PathBuf,
    pub scratch: PathBuf,
    pub home: Option<PathBuf>,
    pub files: &'a dyn FileSystemView,
}

/// The file-system queries that a permission check makes. The sandbox implements them, and fuzz
/// targets use a fake.
pub trait FileSystemView {
    /// Where `path` leads once links are followed, whether or not it exists.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;

    /// Lists `path`, if it exists, and everything under it down to `depth`. Returns `None` if the
    /// listing fails or is too long.
    fn walk(&self, path: &Path, depth: usize) -> Option<Vec<PathBuf>>;
}

impl<'a> ProjectPaths<'a> {
    pub fn new(root: PathBuf, scratch: PathBuf, files: &'a dyn FileSystemView) -> Self {
        Self { cwd: root.clone(), root, scratch, home: None, files }
    }

    pub fn of(sandbox: &'a Sandbox) -> Self {
        let real =
            |path: &Path| FileSystemView::real_path(sandbox, path).unwrap_or_else(|| path.into());
        Self {
            root: real(sandbox.root()),
            cwd: real(sandbox.cwd()),
            scratch: real(sandbox.scratch()),
            home: sandbox.variable("HOME").map(PathBuf::from),
            files: sandbox,
        }
    }

    /// Resolves the links in `path`. A path that cannot be resolved cannot be opened either, so it
    /// is only normalized.
    pub(super) fn real_path(&self, path: &Path) -> PathBuf {
        self.files.real_path(path).unwrap_or_else(|| normalized(path))
    }

    /// Formats `path` for a message, relative to the working folder if it is inside it.
    pub(super) fn shown(&self, path: &Path) -> String {
        let path = normalized(path);
        let short = path.strip_prefix(&self.cwd).unwrap_or(&path).to_string_lossy();
        if short.is_empty() { ".".into() } else { short.replace(super::word::UNKNOWN, "…") }
    }
}

impl FileSystemView for Sandbox {
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Sandbox::real_path(self, path).ok()
    }

    fn walk(&self, path: &Path, depth: usize) -> Option<Vec<PathBuf>> {
        const MAX_ENTRIES: usize = 200_000;
        let found = Sandbox::walk(self, path, depth, MAX_ENTRIES).ok().filter(|it| !it.more)?;
        Some(found.lines.into_iter().map(PathBuf::from).collect())
    }
}

/// Removes `.` and `..` from `path`, without looking at the file system.
pub(super) fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            component => normal.push(component),
        }
    }
    normal
}
