//! Prepares a container's environment variables, config and repository before the arm's command
//! starts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use bstr::ByteSlice;

use crate::container::PROGRAM_FOLDER;
use crate::history::remove_later_history;
use crate::program::{self, git};
use crate::spec::{AttemptSpec, RepositorySetup};
use crate::{Error, Result, files};

pub type Variables = BTreeMap<OsString, OsString>;

/// Programs that an image may have, each with the argument that prints its version.
const TOOLS: [(&str, &str); 4] =
    [("git", "--version"), ("python", "--version"), ("node", "--version"), ("go", "version")];

/// Returns the environment variables for the arm's command, and writes the arm's config files into
/// the home and config folders that those variables name.
pub fn environment(AttemptSpec { setup, arm, .. }: &AttemptSpec) -> Result<Variables> {
    let mut variables = match &setup.activation {
        Some(activation) => environment_after(activation)?,
        None => env::vars_os().collect(),
    };
    variables.extend(arm.environment.iter().map(|(name, value)| (name.into(), value.into())));
    let path = variables.entry("PATH".into()).or_default();
    *path = [PROGRAM_FOLDER.as_ref(), path.as_os_str()].join(":".as_ref());

    let folder = |name: &str| variables.get(&OsString::from(name)).map(PathBuf::from);
    let home = folder("HOME").ok_or_else(|| Error::failed("the image has no home folder"))?;
    let config = folder("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
    files::write(&config.join("proofmark/config.toml"), &arm.config)?;
    arm.home_files.iter().try_for_each(|(path, text)| files::write(&home.join(path), text))?;
    Ok(variables)
}

/// Returns the environment that results from running `activation`. This runs separately from the
/// arm's command, so that a broken image is never mistaken for a failed solver.
fn environment_after(activation: &str) -> Result<Variables> {
    let script = format!("{{ {activation}; }} >&2 && cat /proc/self/environ");
    let listed = program::output(program::command("bash").args(["-c", &script]))
        .map_err(|error| Error::failed(format!("the environment cannot be activated: {error}")))?;
    let pairs = listed.split_str("\0").filter_map(|pair| pair.split_once_str("="));
    let text = |bytes: &[u8]| bytes.to_os_str_lossy().into_owned();
    let own = pairs.filter(|(name, _)| ![&b"_"[..], b"PWD", b"SHLVL"].contains(name));
    Ok(own.map(|(name, value)| (text(name), text(value))).collect())
}

/// Checks the repository, removes its later history, and returns the commit that the work starts
/// from.
pub fn repository(
    RepositorySetup { repository, base_commit, resets, .. }: &RepositorySetup,
) -> Result<String> {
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
    remove_later_history(repository)?;
    git(repository, &["rev-parse", "HEAD"])
}

/// Collects the versions of Proofmark, the peer programs, the image's tools and its operating
/// system. Fails if Proofmark or a peer program does not run.
pub fn versions(spec: &AttemptSpec, variables: &Variables) -> Result<BTreeMap<String, String>> {
    let ask = |name: &str, argument: &str| {
        let mut command = program::command(name);
        program::text(command.arg(argument).current_dir("/").env_clear().envs(variables))
    };
    let mut versions = BTreeMap::new();
    for name in spec.peers.iter().map(String::as_str).chain(["proofmark"]) {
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
