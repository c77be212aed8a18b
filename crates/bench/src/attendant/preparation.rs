//! Makes a container what a person at its shell would find, less the repository's future.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use bstr::ByteSlice;

use crate::container::PROGRAMS;
use crate::history::forget_the_future;
use crate::program::{self, git};
use crate::spec::{Order, Scene};
use crate::{Error, Result, files};

pub type Variables = BTreeMap<OsString, OsString>;

/// Programs that an image may have, and what makes each say its version.
const TOOLS: [(&str, &str); 4] =
    [("git", "--version"), ("python", "--version"), ("node", "--version"), ("go", "version")];

/// The arm's variables. Also writes its config where those say that it belongs.
pub fn environment(Order { scene, arm, .. }: &Order) -> Result<Variables> {
    let mut variables = match &scene.activation {
        Some(activation) => after(activation)?,
        None => env::vars_os().collect(),
    };
    variables.extend(arm.environment.iter().map(|(name, value)| (name.into(), value.into())));
    let path = variables.entry("PATH".into()).or_default();
    *path = [PROGRAMS.as_ref(), path.as_os_str()].join(":".as_ref());

    let folder = |name: &str| variables.get(&OsString::from(name)).map(PathBuf::from);
    let home = folder("HOME").ok_or_else(|| Error::failed("the image has no home folder"))?;
    let config = folder("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
    files::write(&config.join("proofmark/config.toml"), &arm.config)?;
    arm.home_files.iter().try_for_each(|(path, text)| files::write(&home.join(path), text))?;
    Ok(variables)
}

/// Apart from the arm's command, so that a broken image is never taken for a failed solver.
fn after(activation: &str) -> Result<Variables> {
    let script = format!("{{ {activation}; }} >&2 && cat /proc/self/environ");
    let listed = program::output(program::command("bash").args(["-c", &script]))
        .map_err(|error| Error::failed(format!("the environment cannot be activated: {error}")))?;
    let pairs = listed.split_str("\0").filter_map(|pair| pair.split_once_str("="));
    let text = |bytes: &[u8]| bytes.to_os_str_lossy().into_owned();
    let own = pairs.filter(|(name, _)| ![&b"_"[..], b"PWD", b"SHLVL"].contains(name));
    Ok(own.map(|(name, value)| (text(name), text(value))).collect())
}

/// Returns the commit that the work starts from.
pub fn repository(Scene { repository, base_commit, resets, .. }: &Scene) -> Result<String> {
    if !repository.is_dir() {
        return Err(Error::failed(format!("the image has no {}", repository.display())));
    }
    program::trust(repository)?;
    if *resets {
        git(repository, &["reset", "--quiet", "--hard", base_commit])?;
    }
    git(repository, &["merge-base", "--is-ancestor", base_commit, "HEAD"]).map_err(|error| {
        Error::failed(format!("the image's repository is not at {base_commit}: {error}"))
    })?;
    forget_the_future(repository)?;
    git(repository, &["rev-parse", "HEAD"])
}

/// What the arm's own programs and the image's tools say that they are.
pub fn versions(order: &Order, variables: &Variables) -> Result<BTreeMap<String, String>> {
    let ask = |name: &str, argument: &str| {
        let mut command = program::command(name);
        program::text(command.arg(argument).current_dir("/").env_clear().envs(variables))
    };
    let mut versions = BTreeMap::new();
    for name in order.peers.iter().map(String::as_str).chain(["proofmark"]) {
        let version = ask(name, "--version").map_err(|error| {
            Error::failed(format!("{name} does not run in this image: {error}"))
        })?;
        versions.insert(name.into(), version);
    }
    let found = TOOLS.iter().filter_map(|(name, how)| Some((name, ask(name, how).ok()?)));
    versions.extend(found.map(|(name, version)| (name.to_string(), version)));
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let system = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    versions.extend(system.map(|name| ("system".into(), name.trim_matches('"').into())));
    Ok(versions)
}
