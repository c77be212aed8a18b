//! Measures which changed Go statements ran, using `go test -coverprofile`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use tempfile::NamedTempFile;

use super::packages::{self, GoPackage};
use crate::runners::shim::{RealProgram, ResultRecorder};
use crate::runners::trace::{Region, Regions};

/// Adds coverage options to a `go test` command, and reads the profile afterwards.
pub struct GoCoverage {
    profile: NamedTempFile,
    /// The path of each traced file, keyed by its name in a coverage profile.
    files: BTreeMap<String, String>,
}

impl GoCoverage {
    /// `None` if no file of this module is to be traced. `query` is a `go list` command to which
    /// package folders can be appended.
    pub fn new(
        program: &RealProgram,
        query: Vec<String>,
        listed: &[GoPackage],
        recorder: &ResultRecorder,
    ) -> io::Result<Option<Self>> {
        let traced: Vec<_> = recorder.traced_files("go").map(Path::new).collect();
        let folder_of = |file: &Path| recorder.absolute(file).with_file_name("");
        let is_listed = |file: &&&Path| listed.iter().any(|it| it.dir == folder_of(file));
        let unlisted =
            traced.iter().filter(|it| !is_listed(it)).map(|it| folder_of(it).display().to_string());
        let others = match Vec::from_iter(unlisted) {
            none if none.is_empty() => Vec::new(),
            folders => packages::list(
                &program.query_output(&[query, folders].concat())?.unwrap_or_default(),
                recorder,
            )?,
        };
        let named = |file: &&Path| {
            let mut all = listed.iter().chain(&others);
            let package =
                all.find(|it| it.dir == folder_of(file) && it.exists && !it.is_loose_files())?;
            Some((
                format!("{}/{}", package.import_path, file.file_name()?.display()),
                file.display().to_string(),
            ))
        };
        let files: BTreeMap<_, _> = traced.iter().filter_map(named).collect();
        if files.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { profile: NamedTempFile::new()?, files }))
    }

    /// The coverage options for `go test`. Only the changed packages are instrumented, since they
    /// are recompiled anyway.
    pub fn options(&self) -> Vec<String> {
        let mut packages: Vec<_> =
            self.files.keys().filter_map(|it| Some(it.rsplit_once('/')?.0)).collect();
        packages.dedup();
        vec![
            format!("-coverpkg={}", packages.join(",")),
            format!("-coverprofile={}", self.profile.path().display()),
        ]
    }

    pub fn record(&self, recorder: &ResultRecorder) -> io::Result<()> {
        let profile = fs::read_to_string(&self.profile)?;
        let mut regions: BTreeMap<&str, Regions> = BTreeMap::new();
        for (name, region, ran) in profile.lines().filter_map(block) {
            *regions.entry(name).or_default().entry(region).or_default() |= ran;
        }
        let mut files = self.files.iter();
        files.try_for_each(|(name, path)| {
            recorder.covered(path, &regions.remove(&**name).unwrap_or_default())
        })
    }
}

/// Parses a profile line such as `shop/cart.go:3.24,5.2 1 7`, whose last number is the execution
/// count.
fn block(line: &str) -> Option<(&str, Region, bool)> {
    let (name, rest) = line.rsplit_once(':')?;
    let numbers: Vec<usize> = rest.split(['.', ',', ' ']).flat_map(str::parse).collect();
    let [line, column, last_line, last_column, _, count] = numbers[..] else { return None };
    let [start, end] =
        [(line, column), (last_line, last_column)].map(|it| (it.0, it.1.saturating_sub(1)));
    Some((name, Region { start, end }, count > 0))
}
