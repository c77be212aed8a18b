//! The user's credential files and a project's `.env` files: who may read which, and what is read
//! in their place.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use proofmark_secrets as secrets;

use crate::Settings;
use crate::guard::git;
use crate::survey::Survey;

/// Under the home folder. No command can read them.
const PRIVATE: [&str; 30] = [
    ".ssh",
    ".aws",
    ".azure",
    ".oci",
    ".gnupg",
    ".docker",
    ".kube",
    ".gemini",
    ".fly",
    ".boto",
    ".s3cfg",
    ".vault-token",
    ".password-store",
    ".mozilla",
    ".bash_history",
    ".zsh_history",
    ".terraform.d/credentials.tfrc.json",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    ".config/chromium",
    ".config/containers/auth.json",
    ".config/doctl",
    ".config/gcloud",
    ".config/github-copilot",
    ".config/google-chrome",
    ".config/op",
    ".config/proofmark/mcp.json",
    ".config/rclone",
    ".config/sops",
    ".config/stripe",
];

/// Checks may need these to install packages or reach a test database. An agent gets each without
/// the lines that hold secrets. With each is the variable that names such a file, if there is one.
const LOGINS: [(&str, Option<&str>); 36] = [
    (".netrc", Some("NETRC")),
    (".git-credentials", None),
    (".gitconfig", Some("GIT_CONFIG_GLOBAL")),
    (".config/git/credentials", None),
    (".config/gh/hosts.yml", None),
    (".config/glab-cli/config.yml", None),
    (".config/hub", None),
    (".npmrc", Some("NPM_CONFIG_USERCONFIG")),
    (".yarnrc", None),
    (".yarnrc.yml", None),
    (".bunfig.toml", None),
    (".pypirc", None),
    (".pip/pip.conf", Some("PIP_CONFIG_FILE")),
    (".config/pip/pip.conf", Some("PIP_CONFIG_FILE")),
    (".config/uv/uv.toml", Some("UV_CONFIG_FILE")),
    (".config/pypoetry/auth.toml", None),
    (".condarc", Some("CONDARC")),
    (".cargo/credentials", None),
    (".cargo/credentials.toml", None),
    (".cargo/config.toml", None),
    (".m2/settings.xml", None),
    (".gradle/gradle.properties", None),
    (".gem/credentials", None),
    (".bundle/config", None),
    (".composer/auth.json", None),
    (".config/composer/auth.json", None),
    (".terraformrc", Some("TF_CLI_CONFIG_FILE")),
    (".cache/huggingface/token", None),
    (".cache/huggingface/stored_tokens", None),
    (".pgpass", Some("PGPASSFILE")),
    (".my.cnf", None),
    (".bashrc", None),
    (".bash_profile", None),
    (".profile", None),
    (".zshrc", None),
    (".zshenv", None),
];

/// Variables that move a folder out of the home folder.
const MOVED: [(&str, &str); 5] = [
    (".config/gh", "GH_CONFIG_DIR"),
    (".config", "XDG_CONFIG_HOME"),
    (".cache", "XDG_CACHE_HOME"),
    (".cargo", "CARGO_HOME"),
    (".gradle", "GRADLE_USER_HOME"),
];

/// Variables that name a file of credentials.
const POINTERS: [&str; 3] =
    ["GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG"];

const LARGEST_FILE: u64 = 1 << 20;

/// Heads what an agent reads in the place of a `.env` file.
const ENV_NOTICE: &str = "# Proofmark hides this file's values from agents. The checks get them.\n";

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
    /// hides their files, but for the exceptions.
    pub fn hide_credentials(&mut self, root: &Path) {
        let private = PRIVATE.into_iter().flat_map(places).filter(|it| !self.may_read(it));
        self.hidden.extend(private.collect::<Vec<_>>());
        for (name, variable) in LOGINS {
            let named = variable.and_then(env::var_os).map(PathBuf::from);
            places(name).chain(named).for_each(|path| self.mask_login(&path, variable));
        }
        for path in POINTERS.into_iter().flat_map(env::var_os).map(PathBuf::from) {
            let has_secret = learn(&path).is_some();
            self.add_mask(has_secret.then(|| Mask::new(path, String::new(), true)));
        }
        // Git and npm need a project's own as they are.
        for name in [".git/config", ".npmrc"] {
            learn(&root.join(name));
        }

        let Survey { mut env_files, repositories } = Survey::of(root);
        self.repositories = repositories;
        let tracked = tracked(root, &env_files);
        env_files.extend(places(".env"));
        for path in env_files {
            let inside = path.strip_prefix(root).unwrap_or(Path::new(""));
            let is_tracked = tracked.iter().any(|it| it == inside);
            let is_fixture =
                inside.parent().is_some_and(|it| it.to_string_lossy().contains("test"));
            let Some(text) = read(&path).filter(|_| !(is_tracked && is_fixture)) else { continue };
            let has_secret = secrets::learn_env_file(&text);
            // Git would take the stand-in for an edit, and has the values in its history anyway.
            let content = secrets::env_file_without_values(&text);
            if !is_tracked && (has_secret || content.contains("=hidden\n")) {
                self.add_mask(Some(Mask::new(path, ENV_NOTICE.to_owned() + &content, has_secret)));
            }
        }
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

    /// The user may have put a new key into the file since it was first read.
    pub(crate) fn learn_again(&self) {
        if self.content.starts_with(ENV_NOTICE) {
            read(&self.path).map(|text| secrets::learn_env_file(&text));
        }
    }
}

/// Where a file of the home folder is, and where a variable has moved it.
fn places(name: &str) -> impl Iterator<Item = PathBuf> {
    let moved = MOVED.iter().filter_map(move |(folder, variable)| {
        let inside = Path::new(name).strip_prefix(folder).ok()?;
        Some(Path::new(&env::var_os(variable)?).join(inside))
    });
    env::home_dir().map(|home| home.join(name)).into_iter().chain(moved)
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

/// Those of `files` that git tracks, from `root`.
fn tracked(root: &Path, files: &[PathBuf]) -> Vec<PathBuf> {
    if files.is_empty() {
        return Vec::new();
    }
    let listed =
        git(root).args(["--literal-pathspecs", "ls-files", "-z", "--"]).args(files).output();
    let listed = listed.map(|it| it.stdout).unwrap_or_default();
    let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| std::ffi::OsStr::from_bytes(name).into()).collect()
}
