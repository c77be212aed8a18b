//! Finds the versions of common programs, for the system prompt. The results are cached, which
//! makes most starts faster and keeps a failed probe from changing the prompt.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io, thread};

use proofmark_exec::{Cancel, Job, Sandbox};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

/// Each program, with the argument that prints its version. Only programs that answer quickly are
/// listed.
const PROGRAMS: [(&str, &str); 7] = [
    ("git", "--version"),
    ("python3", "--version"),
    ("node", "--version"),
    ("cargo", "--version"),
    ("go", "version"),
    ("cc", "-dumpversion"),
    ("make", "--version"),
];
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a cached version is trusted. A version manager's shim stays the same while the program
/// behind it changes, so the file's size and time are not enough.
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_VERSION_BYTES: usize = 40;

type Cache = BTreeMap<PathBuf, CachedVersion>;

/// The cached result of asking one program for its version.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct CachedVersion {
    /// The version from the last probe that succeeded.
    version: Option<String>,
    size_and_time: (u64, i64, i64),
    at: SystemTime,
}

/// A name and version, such as `git 2.47.1`, for each program on the sandbox's `PATH` whose version
/// is known.
pub(super) fn list(cache_file: &Path, sandbox: &Sandbox, cancel: &Cancel) -> Vec<String> {
    let stored = fs::read(cache_file).unwrap_or_default();
    let known: Cache = serde_json::from_slice(&stored).unwrap_or_default();
    let look_up = |(name, argument)| {
        let path = which::which_in(name, sandbox.variable("PATH"), "/").ok()?;
        let probed = refresh(&path, known.get(&path), || probe(&path, argument, sandbox, cancel))?;
        Some((name, path, probed))
    };
    let found = thread::scope(|scope| {
        let started = PROGRAMS.map(|program| scope.spawn(move || look_up(program)));
        started.map(|looking| looking.join().ok().flatten())
    });

    let (mut cache, mut versions) = (known.clone(), Vec::new());
    for (name, path, probed) in found.into_iter().flatten() {
        versions.extend(probed.version.iter().map(|version| format!("{name} {version}")));
        cache.insert(path, probed);
    }
    if cache != known && !cancel.is_cancelled() {
        // A failed write is harmless: the next start probes again.
        let _ = store(cache_file, &cache);
    }
    versions
}

fn refresh(
    program: &Path,
    known: Option<&CachedVersion>,
    probe: impl FnOnce() -> Option<String>,
) -> Option<CachedVersion> {
    let file = fs::metadata(program).ok()?;
    let size_and_time = (file.len(), file.mtime(), file.mtime_nsec());
    let is_fresh = |known: &&CachedVersion| {
        known.size_and_time == size_and_time && known.at.elapsed().is_ok_and(|age| age < MAX_AGE)
    };
    Some(known.filter(is_fresh).cloned().unwrap_or_else(|| CachedVersion {
        version: probe().or_else(|| known?.version.clone()),
        size_and_time,
        at: SystemTime::now(),
    }))
}

fn probe(program: &Path, argument: &str, sandbox: &Sandbox, cancel: &Cancel) -> Option<String> {
    // Run outside the project, whose files could make a version manager download or run something.
    let job = Job::shell(format!("cd / && \"$PROGRAM\" {argument}")).env("PROGRAM", program);
    let finished = sandbox.run(&job.timeout(PROBE_TIMEOUT), cancel).ok()?;
    let words = finished.output.split_whitespace();
    let version = words
        .map(|word| word.trim_start_matches(|c: char| c.is_ascii_lowercase()))
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
    (finished.exit.success() && version.len() <= MAX_VERSION_BYTES).then(|| version.into())
}

fn store(cache_file: &Path, cache: &Cache) -> io::Result<()> {
    let file = NamedTempFile::new_in(cache_file.parent().ok_or(io::ErrorKind::NotFound)?)?;
    fs::write(&file, serde_json::to_vec(cache)?)?;
    file.persist(cache_file)?;
    Ok(())
}
