//! Measures which changed Rust statements ran, using `-C instrument-coverage`.
//!
//! LLVM's coverage tools are an optional part of a Rust toolchain, so this module reads the raw
//! profiles and the coverage mapping itself.

mod mapping;
mod profile;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use crate::runners::shim::ResultRecorder;
use crate::runners::trace::Regions;
use profile::CountersByFunction;

const SCRIPTS: [(&str, &str); 3] = [
    ("rustc", include_str!("rustc.sh")),
    ("rustdoc", include_str!("rustdoc.sh")),
    ("doctest", include_str!("doctest.sh")),
];

/// The first minor version of Rust whose rustdoc accepts `--test-runtool`.
const RUNTOOL_SINCE: u32 = 88;

/// Instruments a Cargo command for coverage, and reads the counters afterwards.
pub struct RustCoverage {
    /// The folder of the wrapper scripts and profiles. It is the same for every run, since Cargo
    /// rebuilds whenever a wrapper's path changes.
    folder: PathBuf,
    traces_examples: bool,
}

impl RustCoverage {
    /// `None` if no Rust file is to be traced, or if the project already uses a rustc wrapper or
    /// its own coverage.
    pub fn new(recorder: &ResultRecorder, cargo_version: &str) -> io::Result<Option<Self>> {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        if recorder.traced_files("rs").next().is_none()
            || is_set("RUSTC_WORKSPACE_WRAPPER")
            || is_set("LLVM_PROFILE_FILE")
        {
            return Ok(None);
        }
        let folder = PathBuf::from(env::var_os("PROOFMARK_SCRATCH").unwrap_or_default())
            .join("rust-coverage");
        let minor = cargo_version.split('.').nth(1).and_then(|it| it.parse::<u32>().ok());
        let traces_examples =
            minor >= Some(RUNTOOL_SINCE) && !is_set("RUSTDOC") && which::which("rustdoc").is_ok();
        let this = Self { folder, traces_examples };
        for name in ["profiles", "examples"] {
            let _ = fs::remove_dir_all(this.folder.join(name));
            fs::create_dir_all(this.folder.join(name))?;
        }
        for (name, script) in SCRIPTS.iter().filter(|(name, _)| !this.folder.join(name).exists()) {
            fs::write(this.folder.join(name), script)?;
            fs::set_permissions(this.folder.join(name), Permissions::from_mode(0o755))?;
        }
        // This code is linked into each program and fixes the profile's path. Without it, a program
        // that a test starts with a cleared environment would write its profile into the test's
        // folder.
        let bytes = [this.profiles().as_os_str().as_encoded_bytes(), b"\0"].concat();
        let source = include_str!("destination.rs.in").replace("PATH", &format!("{bytes:?}"));
        fs::write(this.folder.join("destination.rs"), source)?;
        Ok(Some(this))
    }

    /// The path pattern for profiles. With `%m`, all runs of one program are merged into one file.
    fn profiles(&self) -> PathBuf {
        self.folder.join("profiles/%m.profraw")
    }

    /// Turns on coverage through a wrapper for the workspace's own crates. Setting `RUSTFLAGS`
    /// would recompile every dependency.
    pub fn instrument(&self, cargo: &mut Command) {
        cargo.env("RUSTC_WORKSPACE_WRAPPER", self.folder.join("rustc"));
        cargo.env("LLVM_PROFILE_FILE", self.profiles());
        if self.traces_examples {
            cargo.env("RUSTDOC", self.folder.join("rustdoc"));
        }
    }

    /// Records the coverage of the traced files. Records nothing if a profile or program has a
    /// format version that is not known here.
    pub fn record(&self, recorder: &ResultRecorder) -> io::Result<()> {
        let entries = |name| -> io::Result<Vec<PathBuf>> {
            fs::read_dir(self.folder.join(name))?.map(|entry| Ok(entry?.path())).collect()
        };
        let mut counters = CountersByFunction::default();
        for file in entries("profiles")? {
            let content = fs::read(file)?;
            if !content.is_empty() && counters.add(&content).is_none() {
                return Ok(());
            }
        }
        let crates = fs::read_to_string(self.folder.join("crates")).unwrap_or_default();
        let crates: BTreeSet<_> = crates.lines().filter_map(|line| line.split_once('\t')).collect();
        let mut regions: BTreeMap<PathBuf, Regions> = BTreeMap::new();
        let traced: BTreeSet<_> =
            recorder.traced_files("rs").map(|it| recorder.absolute(it.as_ref())).collect();
        for (folder, output) in &crates {
            let compiled = sources_of(Path::new(folder), output).into_iter();
            regions
                .extend(compiled.filter(|it| traced.contains(it)).map(|it| (it, Regions::new())));
        }
        let programs = crates.iter().map(|(folder, output)| Path::new(folder).join(output));
        for program in programs.filter(|it| it.is_file()).chain(entries("examples")?) {
            if mapping::add_regions(&program, &counters, &mut regions).is_none() {
                return Ok(());
            }
        }
        regions
            .iter()
            .try_for_each(|(file, regions)| recorder.covered(&recorder.relative(file), regions))
    }
}

/// A crate's source files, from the `.d` dependency file that rustc writes beside `output`.
fn sources_of(folder: &Path, output: &str) -> Vec<PathBuf> {
    let listing = fs::read_to_string(folder.join(format!("{output}.d"))).unwrap_or_default();
    let names = listing.lines().filter_map(|line| line.strip_suffix(':'));
    names.flat_map(|name| folder.join(name.replace("\\ ", " ")).canonicalize()).collect()
}

/// Reads little-endian numbers from a byte slice. Each method returns `None` at the end of the
/// input.
struct ByteReader<'a>(&'a [u8]);

impl<'a> ByteReader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn u32(&mut self) -> Option<usize> {
        Some(u32::from_le_bytes(self.bytes(4)?.try_into().ok()?) as usize)
    }

    fn u64(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.bytes(8)?.try_into().ok()?))
    }

    /// Reads an unsigned LEB128 number.
    fn number(&mut self) -> Option<usize> {
        let length = self.0.iter().position(|byte| byte & 0x80 == 0)? + 1;
        Some(
            self.bytes(length)?
                .iter()
                .rev()
                .fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)),
        )
    }
}
