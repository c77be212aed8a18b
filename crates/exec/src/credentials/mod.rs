//! Finds the user's credential files and a project's `.env` files, and decides which to hide from
//! all commands and which to mask for an agent.

mod env_files;
mod locations;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use proofmark_secrets as secrets;

use crate::SandboxSettings;
use crate::guard::shared_git_folder;
use crate::project_scan::ProjectScan;
pub(crate) use env_files::learn_saved_since;
use locations::{CREDENTIAL_FILE_VARIABLES, HIDDEN_PATHS, MASKED_FILES, PROJECT_FILES, locations};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A file whose content is replaced for an agent's commands.
#[derive(Clone, Debug)]
pub struct FileMask {
    pub path: PathBuf,
    /// The content that the commands read instead.
    pub content: String,
    /// Whether the real file is known to hold a secret. If not, a backend that cannot mask the file
    /// leaves it readable instead of refusing to start.
    pub(crate) has_secret: bool,
    /// The environment variable that tells the file's program to read another path. It is used
    /// where the placeholder cannot be mounted at `path`.
    pub(crate) variable: Option<&'static str>,
}

/// The variables and paths that the user's `allow_env`, `allow_read` and `allow_write` settings
/// open to commands.
#[derive(Clone, Debug, Default)]
pub struct SandboxExceptions {
    pub variables: Vec<String>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl SandboxSettings {
    /// Learns the secrets of the user and of the project at `root`, so that they are redacted. Also
    /// hides or masks the files that hold them, and hides the `logins` of other coding agents,
    /// unless the user has made an exception.
    pub fn hide_credentials(&mut self, root: &Path, logins: Vec<PathBuf>) {
        let private = HIDDEN_PATHS
            .into_iter()
            .flat_map(locations)
            .chain(logins)
            .filter(|it| !self.may_read(it));
        self.hidden.extend(private.collect::<Vec<_>>());
        for (name, variable) in MASKED_FILES {
            let named = variable.and_then(env::var_os).map(PathBuf::from);
            locations(name).chain(named).for_each(|path| self.mask_login(&path, variable));
        }
        for path in CREDENTIAL_FILE_VARIABLES.into_iter().flat_map(env::var_os).map(PathBuf::from) {
            let has_secret = learn(&path).is_some();
            self.add_mask(has_secret.then(|| FileMask::new(path, String::new(), true)));
        }
        // These files are not masked, since their programs need them unchanged. Their secrets are
        // still learned for redaction, because an MCP server may echo its key.
        let git_folder = shared_git_folder(root);
        for file in git_folder
            .iter()
            .map(|it| it.join("config"))
            .chain(PROJECT_FILES.map(|name| root.join(name)))
            .chain(locations(".config/proofmark/mcp.json"))
        {
            learn(&file);
        }
        let ProjectScan { env_files, settings, names } = ProjectScan::of(root);
        self.project_settings = settings;
        self.mask_env_files(root, env_files, git_folder.as_deref());
        secrets::exempt(&names);
    }

    fn mask_login(&mut self, path: &Path, variable: Option<&'static str>) {
        let Some(text) = learn(path) else { return };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mask = FileMask::new(path.into(), secrets::without_secrets(&name, &text), true);
        self.add_mask(Some(FileMask { variable, ..mask }));
    }

    fn add_mask(&mut self, mask: Option<FileMask>) {
        let is_new = |mask: &FileMask| self.masks.iter().all(|it| it.path != mask.path);
        self.masks.extend(mask.filter(|it| is_new(it) && !self.may_read(&it.path)));
    }

    fn may_read(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
        self.exceptions.readable.iter().any(|allowed| real(path).starts_with(real(allowed)))
    }
}

impl FileMask {
    fn new(path: PathBuf, content: String, has_secret: bool) -> Self {
        Self { path: path.canonicalize().unwrap_or(path), content, has_secret, variable: None }
    }
}

/// Learns the secrets in a credential file. Returns the file's text if it has any.
fn learn(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    read(path).filter(|text| secrets::learn_credential_file(&name, text))
}

fn read(path: &Path) -> Option<String> {
    // Read only regular files. A password manager may serve the file through a pipe, where a read
    // would block.
    fs::metadata(path).ok().filter(|it| it.is_file())?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
