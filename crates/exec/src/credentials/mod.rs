//! The user's credential files and a project's `.env` files: who may read which, and what is read
//! in their place.

mod env_files;
mod places;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use proofmark_secrets as secrets;

use crate::Settings;
use crate::guard::shared_git_folder;
use crate::survey::Survey;
pub(crate) use env_files::learn_saved_since;
use places::{IN_A_PROJECT, LOGINS, POINTERS, PRIVATE, places};

const LARGEST_FILE: u64 = 1 << 20;

/// A file that an agent's commands do not see as it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mask {
    pub path: PathBuf,
    /// What they read instead.
    pub content: String,
    /// Otherwise its values are only hidden where that costs nothing.
    pub(crate) has_secret: bool,
    /// Can send its program to the stand-in, where that cannot be shown at `path`.
    pub(crate) variable: Option<&'static str>,
}

/// What the user has opened to commands.
#[derive(Clone, Debug, Default)]
pub struct Exceptions {
    pub variables: Vec<String>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Settings {
    /// Learns the secrets of the user and of the project at `root`, so that they are redacted, and
    /// hides their files and the `logins` of other agents, but for the exceptions.
    pub fn hide_credentials(&mut self, root: &Path, logins: Vec<PathBuf>) {
        let private =
            PRIVATE.into_iter().flat_map(places).chain(logins).filter(|it| !self.may_read(it));
        self.hidden.extend(private.collect::<Vec<_>>());
        for (name, variable) in LOGINS {
            let named = variable.and_then(env::var_os).map(PathBuf::from);
            places(name).chain(named).for_each(|path| self.mask_login(&path, variable));
        }
        for path in POINTERS.into_iter().flat_map(env::var_os).map(PathBuf::from) {
            let has_secret = learn(&path).is_some();
            self.add_mask(has_secret.then(|| Mask::new(path, String::new(), true)));
        }
        // Their programs need a project's own as they are, and an MCP server may echo its key.
        let git_folder = shared_git_folder(root);
        for file in git_folder
            .iter()
            .map(|it| it.join("config"))
            .chain(IN_A_PROJECT.map(|name| root.join(name)))
            .chain(places(".config/proofmark/mcp.json"))
        {
            learn(&file);
        }
        let Survey { env_files, settings, names } = Survey::of(root);
        self.project_settings = settings;
        self.mask_env_files(root, env_files, git_folder.as_deref());
        secrets::exempt(&names);
    }

    fn mask_login(&mut self, path: &Path, variable: Option<&'static str>) {
        let Some(text) = learn(path) else { return };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mask = Mask::new(path.into(), secrets::without_secrets(&name, &text), true);
        self.add_mask(Some(Mask { variable, ..mask }));
    }

    fn add_mask(&mut self, mask: Option<Mask>) {
        let is_new = |mask: &Mask| self.masks.iter().all(|it| it.path != mask.path);
        self.masks.extend(mask.filter(|it| is_new(it) && !self.may_read(&it.path)));
    }

    fn may_read(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
        self.exceptions.readable.iter().any(|allowed| real(path).starts_with(real(allowed)))
    }
}

impl Mask {
    fn new(path: PathBuf, content: String, has_secret: bool) -> Self {
        Self { path: path.canonicalize().unwrap_or(path), content, has_secret, variable: None }
    }
}

/// The file's text, if it holds a secret.
fn learn(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    read(path).filter(|text| secrets::learn_credential_file(&name, text))
}

fn read(path: &Path) -> Option<String> {
    // A password manager may serve it through a pipe, where a read would wait.
    fs::metadata(path).ok().filter(|it| it.is_file())?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
