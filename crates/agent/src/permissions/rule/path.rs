//! The pattern of a `Read` or `Edit` rule, which reads as a line of `.gitignore` does.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use crate::permissions::Workspace;

#[derive(Clone, Debug)]
pub struct PathPattern {
    start: Start,
    glob: GlobMatcher,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    /// The pattern has no slash, so it is a name in any folder.
    Anywhere,
    Project,
    Home,
    FileSystem,
}

impl PathPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let starts = [("./", Start::Project), ("~/", Start::Home), ("/", Start::FileSystem)];
        let (start, rest) = match starts.iter().find(|(prefix, _)| text.starts_with(prefix)) {
            Some((prefix, start)) => (*start, text[prefix.len()..].trim_matches('/')),
            None if text.trim_end_matches('/').contains('/') => (Start::Project, text),
            None => (Start::Anywhere, text),
        };
        // A folder stands for all that is in it.
        let rest = rest.trim_end_matches("/**").trim_end_matches('/');
        if rest.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err("paths are compared without `.`, `..` or empty parts".into());
        }
        if rest.starts_with(['$', '!', '~']) || rest.ends_with(":*") {
            return Err("a path is a glob, with no variable, `!` or `:*`".into());
        }
        let glob = if start == Start::Anywhere { format!("**/{rest}") } else { rest.into() };
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        let glob = glob.map_err(|error| error.kind().to_string())?.compile_matcher();
        Ok(Self { start, glob })
    }

    /// `path` is absolute and normal.
    pub fn guards(&self, path: &Path, workspace: &Workspace) -> bool {
        let base = match self.start {
            Start::Anywhere if !path.starts_with(&workspace.root) => Some(Path::new("/")),
            Start::Anywhere | Start::Project => Some(workspace.root.as_path()),
            Start::Home => workspace.home.as_deref(),
            Start::FileSystem => Some(Path::new("/")),
        };
        let within = base.and_then(|base| path.strip_prefix(base).ok());
        let mut folders = within.into_iter().flat_map(Path::ancestors);
        folders.any(|it| !it.as_os_str().is_empty() && self.glob.is_match(it))
    }

    /// A bare name allows nothing outside the project.
    pub fn allows(&self, path: &Path, workspace: &Workspace) -> bool {
        (self.start != Start::Anywhere || path.starts_with(&workspace.root))
            && self.guards(path, workspace)
    }
}
