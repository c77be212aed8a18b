//! Where well-known programs keep their credentials.

use std::env;
use std::path::{Path, PathBuf};

/// Paths, relative to the home folder, that no command can read.
pub const HIDDEN_PATHS: [&str; 33] = [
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

/// Files, relative to the home folder, that checks may need to install packages or reach a test
/// database. An agent gets each without the lines that hold secrets. The second field is the
/// environment variable that overrides the file's path, if there is one.
pub const MASKED_FILES: [(&str, Option<&str>); 41] = [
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

/// Files, relative to a project's root, that stay readable. Their secrets are redacted from output.
pub const PROJECT_FILES: [&str; 7] = [
    ".npmrc",
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
];

/// Folders in the home folder, each with the environment variable that relocates it.
const RELOCATED_FOLDERS: [(&str, &str); 5] = [
    (".config/gh", "GH_CONFIG_DIR"),
    (".config", "XDG_CONFIG_HOME"),
    (".cache", "XDG_CACHE_HOME"),
    (".cargo", "CARGO_HOME"),
    (".gradle", "GRADLE_USER_HOME"),
];

/// Variables that name a file of credentials.
pub const CREDENTIAL_FILE_VARIABLES: [&str; 3] =
    ["GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG"];

/// The possible paths of `name`: under the home folder, and wherever an environment variable has
/// relocated it.
pub fn locations(name: &str) -> impl Iterator<Item = PathBuf> {
    let moved = RELOCATED_FOLDERS.iter().filter_map(move |(folder, variable)| {
        let inside = Path::new(name).strip_prefix(folder).ok()?;
        Some(Path::new(&env::var_os(variable)?).join(inside))
    });
    env::home_dir().map(|home| home.join(name)).into_iter().chain(moved)
}
