//! The pattern of a `Read` or `Edit` rule, whose syntax is like that of a line in `.gitignore`.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use crate::permissions::ProjectPaths;

#[derive(Clone, Debug)]
pub struct PathPattern {
    start: Anchor,
    glob: GlobMatcher,
}

/// The folder that a pattern is relative to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Anchor {
    /// The pattern has no slash, so it matches a name in any folder.
    Anywhere,
    Project,
    Home,
    FileSystem,
}

impl PathPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let starts = [("./", Anchor::Project), ("~/", Anchor::Home), ("/", Anchor::FileSystem)];
        let (start, rest) = match starts.iter().find(|(prefix, _)| text.starts_with(prefix)) {
            Some((prefix, start)) => (*start, text[prefix.len()..].trim_matches('/')),
            None if text.trim_end_matches('/').contains('/') => (Anchor::Project, text),
            None => (Anchor::Anywhere, text),
        };
        // A pattern that matches a folder also matches everything in it, so `/**` adds nothing.
        let rest = rest.trim_end_matches("/**").trim_end_matches('/');
        if rest.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err("paths are compared without `.`, `..` or empty parts".into());
        }
        if rest.starts_with(['$', '!', '~']) || rest.ends_with(":*") {
            return Err("a path is a glob, with no variable, `!` or `:*`".into());
        }
        let glob = if start == Anchor::Anywhere { format!("**/{rest}") } else { rest.into() };
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        let glob = glob.map_err(|error| error.kind().to_string())?.compile_matcher();
        Ok(Self { start, glob })
    }

    /// Whether a `deny` or `ask` rule with this pattern covers `path`, which must be absolute and
    /// normalized.
    pub fn blocks(&self, path: &Path, project: &ProjectPaths) -> bool {
        let base = match self.start {
            Anchor::Anywhere if !path.starts_with(&project.root) => Some(Path::new("/")),
            Anchor::Anywhere | Anchor::Project => Some(project.root.as_path()),
            Anchor::Home => project.home.as_deref(),
            Anchor::FileSystem => Some(Path::new("/")),
        };
        let within = base.and_then(|base| path.strip_prefix(base).ok());
        let mut folders = within.into_iter().flat_map(Path::ancestors);
        folders.any(|it| !it.as_os_str().is_empty() && self.glob.is_match(it))
    }

    /// Whether an allow rule with this pattern covers `path`. A pattern with no slash allows
    /// nothing outside the project.
    pub fn allows(&self, path: &Path, project: &ProjectPaths) -> bool {
        (self.start != Anchor::Anywhere || path.starts_with(&project.root))
            && self.blocks(path, project)
    }
}
