//! Records the git commit and a digest of the source files in the binary, for a benchmark's
//! provenance.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

fn main() -> io::Result<()> {
    let mut sources: Vec<String> =
        ["Cargo.toml", "Cargo.lock", "build.rs", "src"].map(Into::into).into();
    for library in fs::read_dir("crates").into_iter().flatten() {
        let library = library?.path();
        sources.extend(["Cargo.toml", "src"].map(|it| library.join(it).display().to_string()));
    }
    sources.retain(|path| Path::new(path).exists());
    sources.sort();
    println!("cargo::rustc-env=PROOFMARK_SOURCE_SHA256={}", digest(&sources)?);

    // Ask git only if this folder is itself a checkout. A package that was unpacked inside another
    // repository must not report that repository's commit.
    if Path::new(".git").exists()
        && let Some(commit) = git(&["rev-parse", "HEAD"])
    {
        let status =
            ["status", "--porcelain", "--"].into_iter().chain(sources.iter().map(|it| &**it));
        let is_clean = git(&status.collect::<Vec<_>>()).is_some_and(|changes| changes.is_empty());
        println!("cargo::rustc-env=PROOFMARK_COMMIT={commit}");
        println!("cargo::rustc-env=PROOFMARK_MODIFIED={}", !is_clean);
        let moves =
            ["HEAD", "logs/HEAD"].iter().filter_map(|it| git(&["rev-parse", "--git-path", it]));
        sources.extend(moves.filter(|path| Path::new(path).exists()));
    }
    sources.iter().for_each(|path| println!("cargo::rerun-if-changed={path}"));
    Ok(())
}

fn digest(sources: &[String]) -> io::Result<String> {
    let mut digest = Sha256::new();
    for source in sources {
        let all = WalkDir::new(source).sort_by_file_name().into_iter();
        for entry in all.filter_entry(|it| it.file_name() != "__pycache__") {
            let path = entry?.into_path();
            if path.is_file() {
                let content = hex::encode(Sha256::digest(fs::read(&path)?));
                digest.update(format!("{content}  {}\n", path.display()));
            }
        }
    }
    Ok(hex::encode(digest.finalize()))
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").arg("--no-optional-locks").args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
