//! A throwaway project with a home of its own, in which the binary runs with a cleared environment.

// Each test file uses its own part of this.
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

pub struct Project {
    top: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    env: Vec<(String, OsString)>,
}

impl Project {
    /// A folder that is no repository.
    pub fn folder() -> Self {
        let top = tempfile::tempdir().unwrap();
        let [root, home] = ["project", "home"].map(|name| top.path().join(name));
        fs::create_dir(&root).and_then(|()| fs::create_dir(&home)).unwrap();
        let identity = "[user]\nname = Tester\nemail = tester@example.org\n";
        fs::write(home.join(".gitconfig"), identity).unwrap();
        Self { top, root, home, env: Vec::new() }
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

    /// Writes the person's own config.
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

    /// All that a run must leave alone: HEAD, refs, the stash, the index and every file git sees.
    pub fn fingerprint(&self) -> String {
        self.sh("git symbolic-ref HEAD; git for-each-ref; git ls-files --stage
                 git --no-optional-locks status --porcelain -uall
                 git ls-files -zco --exclude-standard | xargs -0r cksum 2>&1 || true")
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        // The toolchain itself and the system's programs, since version managers need the real home.
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
        let path =
            format!("{toolchain}:/usr/local/bin:/usr/bin:/bin:{}", std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("PATH", path).env("HOME", &self.home).env("LANG", "C.UTF-8");
        command.env("GIT_CONFIG_NOSYSTEM", "1").envs(self.env.iter().cloned());
        command
    }

    /// The binary, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(PROOFMARK);
        command.args(args);
        command
    }

    pub fn proofmark(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// `proofmark gate --json`.
    pub fn gate(&self, args: &[&str]) -> Ran {
        self.proofmark(&[&["gate", "--json"], args].concat())
    }
}
