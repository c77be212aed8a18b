//! The user's credential files and a project's `.env` files: who may read which, and what is read
//! in their place.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use proofmark_secrets as secrets;

use crate::Settings;
use crate::guard::{git, shared_git_folder};
use crate::survey::{Survey, env_files_in};

/// Under the home folder. No command can read them.
const PRIVATE: [&str; 33] = [
    ".ssh",
    ".aws",
    ".azure",
    ".oci",
    ".gnupg",
    ".docker",
    ".kube",
    ".gemini",
    ".fly",
    ".kaggle",
    ".config/kaggle",
    ".local/share/fish/fish_history",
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
const LOGINS: [(&str, Option<&str>); 41] = [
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
    (".pg_service.conf", Some("PGSERVICEFILE")),
    (".my.cnf", None),
    (".local/share/uv/credentials/credentials.toml", None),
    (".config/fish/config.fish", None),
    (".bash_aliases", None),
    (".zprofile", None),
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
/// The projects beside this one, whose `.env` is hidden too.
const MOST_NEIGHBOURS: usize = 200;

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
        // Git and npm need a project's own as they are.
        let git_folder = shared_git_folder(root);
        for file in git_folder.iter().map(|it| it.join("config")).chain([root.join(".npmrc")]) {
            learn(&file);
        }
        let Survey { env_files, settings, names } = Survey::of(root);
        self.project_settings = settings;
        self.mask_env_files(root, env_files, git_folder.as_deref());
        secrets::exempt(&names);
    }

    fn mask_env_files(&mut self, root: &Path, own: Vec<PathBuf>, git_folder: Option<&Path>) {
        let (tracked, unignored) = (listed(root, &own, "--cached"), listed(root, &own, "--others"));
        let mut excluded = String::new();
        for path in own
            .into_iter()
            .chain(places(".env"))
            .chain(other_worktrees(root, git_folder).iter().flat_map(|it| Survey::of(it).env_files))
        {
            let inside = path.strip_prefix(root).unwrap_or(Path::new("")).to_owned();
            let is_tracked = tracked.contains(&inside);
            let is_fixture =
                path.parent().and_then(Path::file_name).is_some_and(|it| it == "fixtures")
                    || inside.parent().is_some_and(|it| it.to_string_lossy().contains("test"));
            let Some(text) =
                read(&path).filter(|_| !(is_fixture && (is_tracked || !path.starts_with(root))))
            else {
                continue;
            };
            let has_secret = secrets::learn_env_file(&text);
            // Git would take a tracked one's stand-in for an edit, and has its values anyway.
            let content = secrets::env_file_without_values(&text);
            if !is_tracked && (has_secret || content.contains("=hidden\n")) && !self.may_read(&path)
            {
                excluded.extend(
                    unignored.contains(&inside).then(|| format!("\n/{}\n", inside.display())),
                );
                self.add_mask(Some(Mask::new(path, ENV_NOTICE.to_owned() + &content, has_secret)));
            }
        }
        // Git would otherwise commit a stand-in, and fail to stash one.
        if let Some(file) =
            git_folder.map(|it| it.join("info/exclude")).filter(|_| !excluded.is_empty())
        {
            self.add_mask(read(&file).map(|rules| Mask::new(file, rules + &excluded, false)));
        }
        let neighbours = root.parent().map(fs::read_dir).into_iter().flatten().flatten().flatten();
        let neighbours =
            neighbours.take(MOST_NEIGHBOURS).map(|it| it.path()).filter(|it| it != root);
        for folder in neighbours.chain(root.parent().map(PathBuf::from)).collect::<Vec<_>>() {
            for file in [".env", ".env.local"]
                .map(|name| folder.join(name))
                .into_iter()
                .filter(|it| it.is_file())
            {
                self.add_mask(Some(Mask::new(file, ENV_NOTICE.into(), false)));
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
}

/// Learns from the `.env` files in `folder` that were saved after `moment`, when a sandbox started.
pub(crate) fn learn_saved_since(folder: &Path, moment: SystemTime) {
    let saved = env_files_in(folder)
        .filter(|it| it.metadata().and_then(|it| it.modified()).is_ok_and(|time| time >= moment));
    saved.filter_map(|file| read(&file)).for_each(|text| _ = secrets::learn_env_file(&text));
}

fn other_worktrees(root: &Path, git_folder: Option<&Path>) -> Vec<PathBuf> {
    const MOST: usize = 8;
    let Some(git_folder) = git_folder else { return Vec::new() };
    let linked = fs::read_dir(git_folder.join("worktrees")).into_iter().flatten().flatten();
    let linked =
        linked.filter_map(|it| Some(PathBuf::from(read(&it.path().join("gitdir"))?.trim_end())));
    let all = [git_folder.to_owned()].into_iter().chain(linked).filter(|it| it.ends_with(".git"));
    all.filter_map(|it| Some(it.parent()?.to_owned())).filter(|it| it != root).take(MOST).collect()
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

/// Those of `files` that git tracks, or that it neither tracks nor ignores, from `root`.
fn listed(root: &Path, files: &[PathBuf], which: &str) -> Vec<PathBuf> {
    if files.is_empty() {
        return Vec::new();
    }
    let list = ["--literal-pathspecs", "ls-files", "-z", "--exclude-standard", which, "--"];
    let listed = git(root).args(list).args(files).output();
    let listed = listed.map(|it| it.stdout).unwrap_or_default();
    let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| std::ffi::OsStr::from_bytes(name).into()).collect()
}
