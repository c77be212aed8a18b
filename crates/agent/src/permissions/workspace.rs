//! What a decision needs to know of the place where a call would run.

use std::path::{Component, Path, PathBuf};

use proofmark_exec::Sandbox;

#[derive(Clone)]
#[non_exhaustive]
pub struct Workspace<'a> {
    /// The project's top folder, from which a rule's path leads.
    pub root: PathBuf,
    /// Where commands start.
    pub cwd: PathBuf,
    pub scratch: PathBuf,
    pub home: Option<PathBuf>,
    pub files: &'a dyn Files,
}

/// The only questions that a decision asks of the file system.
pub trait Files {
    /// Where `path` leads once links are followed, whether or not it exists.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;

    /// `path` itself, if it exists, and what is under it down to `depth`. `None` if that cannot
    /// be told.
    fn walk(&self, path: &Path, depth: usize) -> Option<Vec<PathBuf>>;
}

impl<'a> Workspace<'a> {
    pub fn new(root: PathBuf, scratch: PathBuf, files: &'a dyn Files) -> Self {
        Self { cwd: root.clone(), root, scratch, home: None, files }
    }

    pub fn of(sandbox: &'a Sandbox) -> Self {
        let real = |path: &Path| Files::real_path(sandbox, path).unwrap_or_else(|| path.into());
        Self {
            root: real(sandbox.top()),
            cwd: real(sandbox.root()),
            scratch: real(sandbox.scratch()),
            home: sandbox.variable("HOME").map(PathBuf::from),
            files: sandbox,
        }
    }

    /// A path that cannot be resolved cannot be opened either, so its spelling will do.
    pub(super) fn real_path(&self, path: &Path) -> PathBuf {
        self.files.real_path(path).unwrap_or_else(|| normalized(path))
    }

    /// As the agent would write it.
    pub(super) fn shown(&self, path: &Path) -> String {
        let path = normalized(path);
        let short = path.strip_prefix(&self.cwd).unwrap_or(&path).to_string_lossy();
        if short.is_empty() { ".".into() } else { short.replace(super::word::UNKNOWN, "…") }
    }
}

impl Files for Sandbox {
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Sandbox::real_path(self, path).ok()
    }

    fn walk(&self, path: &Path, depth: usize) -> Option<Vec<PathBuf>> {
        const MAX_ENTRIES: usize = 200_000;
        let found = Sandbox::walk(self, path, depth, MAX_ENTRIES).ok().filter(|it| !it.more)?;
        Some(found.lines.into_iter().map(PathBuf::from).collect())
    }
}

/// Without `.` and `..`.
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
