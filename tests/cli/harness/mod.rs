//! What the end-to-end tests share. Start at [`Project`], a temporary repository in which the binary
//! runs, and at [`Ran`], which has the assertions on a finished command.

// Not every item has a user in every build of the tests.
#![allow(dead_code)]

pub mod cart;
pub mod installed;
pub mod model;
pub mod pane;
pub mod peers;
mod ran;
pub mod sandboxes;
pub mod team;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use ran::Ran;

pub const PROOFMARK: &str = env!("CARGO_BIN_EXE_proofmark");

/// `scripts/test` puts Node's tools here, with links to the Node, npm and bubblewrap that it checked.
const TEST_TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/test-tools/bin");

/// A temporary project folder with a private home folder. Commands run in it with a cleared
/// environment.
pub struct Project {
    /// The temporary folder that holds `root` and `home`.
    top: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    env: Vec<(String, OsString)>,
    more_programs: Vec<PathBuf>,
}

impl Project {
    /// An empty folder that is not a git repository.
    pub fn folder() -> Self {
        let top = tempfile::tempdir().unwrap();
        let [root, home] = ["project", "home"].map(|name| top.path().join(name));
        fs::create_dir(&root).and_then(|()| fs::create_dir(&home)).unwrap();
        let identity = "[user]\nname = Tester\nemail = tester@example.org\n";
        fs::write(home.join(".gitconfig"), identity).unwrap();
        Self { top, root, home, env: Vec::new(), more_programs: Vec::new() }
    }

    /// A repository with one commit, which holds `files`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self::folder();
        project.git(&["init", "-qb", "main"]);
        files.iter().for_each(|(path, content)| project.write(path, content));
        project.commit();
        project
    }

    /// A path beside the project, outside the repository.
    pub fn beside(&self, name: &str) -> String {
        self.top.path().join(name).display().to_string()
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }

    /// Makes the programs in `folder` available, after the system's own.
    pub fn add_to_path(&mut self, folder: &Path) {
        self.more_programs.push(folder.into());
    }

    /// Writes the user's config file, in the home folder.
    pub fn configure(&self, toml: &str) {
        self.write(self.home.join(".config/proofmark/config.toml"), toml);
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.root.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    pub fn append(&self, path: &str, more: &str) {
        self.write(path, self.read(path) + more);
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let content = self.read(path);
        assert!(content.contains(old), "{path} lacks {old:?}:\n{content}");
        self.write(path, content.replacen(old, new, 1));
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).unwrap();
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "A commit", "--allow-empty"]);
    }

    /// Runs git, which must succeed, and returns its output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.program("git").args(args)).exits(0).stdout.clone()
    }

    /// Runs a shell script, which must succeed, and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.program("sh").args(["-ec", script])).exits(0).stdout.clone()
    }

    /// Describes the state that Proofmark must not change: HEAD, refs, the stash, the index and
    /// every file that git does not ignore. Tests compare it before and after a command.
    pub fn fingerprint(&self) -> String {
        self.sh("git symbolic-ref HEAD; git for-each-ref; git ls-files --stage
                 git --no-optional-locks status --porcelain -uall
                 git ls-files -zco --exclude-standard | xargs -0r cksum 2>&1 || true")
    }

    /// Any program, set up to run in the project with a cleared environment, and not yet started.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        // Real programs come before the inherited PATH, because the shims of version managers such
        // as rustup and pyenv do not work without the real home folder.
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
        let inherited = std::env::var("PATH").unwrap();
        let more: String =
            self.more_programs.iter().map(|it| format!("{}:", it.display())).collect();
        let path =
            format!("{toolchain}:{TEST_TOOLS}:/usr/local/bin:/usr/bin:/bin:{more}{inherited}");
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("PATH", path).env("HOME", &self.home).env("LANG", "C.UTF-8");
        // Which trials run must not depend on how busy the machine is. Tests of the shortcuts set 0.
        command.env(
            "PROOFMARK_SHORTCUTS_AFTER_MS",
            std::env::var("PROOFMARK_SHORTCUTS_AFTER_MS").unwrap_or("600000".into()),
        );
        command.env("GIT_CONFIG_NOSYSTEM", "1").envs(self.env.iter().cloned());
        command
    }

    /// A command that runs its arguments with a disk of only `bytes` mounted at `folder`. This
    /// does not use bubblewrap, which before version 0.7 cannot limit the size of a tmpfs.
    pub fn with_small_disk(&self, folder: &str, bytes: usize) -> Command {
        let script = r#"mount -t tmpfs -o "size=$1" tmpfs "$2"; shift 2; exec "$@""#;
        let mut unshare = self.program("unshare");
        unshare.args(["--user", "--map-root-user", "--mount", "sh", "-ec", script, "sh"]);
        unshare.args([&bytes.to_string(), folder]);
        unshare
    }

    /// A `proofmark` command, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(PROOFMARK);
        command.args(args);
        command
    }

    pub fn proofmark(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs `proofmark gate --json`.
    pub fn gate(&self, args: &[&str]) -> Ran {
        self.proofmark(&[&["gate", "--json"], args].concat())
    }
}
