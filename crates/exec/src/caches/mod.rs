//! Gives commands writable package caches without letting a write reach the user's own, which hold
//! programs and settings that later run outside the sandbox.
//!
//! Each cache is put under an overlay. Where overlays do not work, the tool is pointed to a private
//! cache, which is seeded from the user's downloads and reused by later sandboxes.

mod private;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::{SandboxHost, SandboxLayout};

/// Describes one tool's cache.
struct CacheSpec {
    /// The environment variable that tells the tool where its cache is.
    variable: &'static str,
    /// The cache's default path, relative to the home folder.
    under_home: Option<&'static str>,
    /// The entries of a private cache that are kept for the next sandbox. An empty list keeps all.
    kept: &'static [&'static str],
    /// The entries of the user's cache that a private cache links to.
    linked: &'static [&'static str],
    /// Pairs of a file name prefix and a path in the cache. The path is seeded from the user's
    /// cache if the project has a file with that prefix.
    seeds: &'static [(&'static str, &'static str)],
}

const DEFAULT_SPEC: CacheSpec =
    CacheSpec { variable: "", under_home: None, kept: &[], linked: &[], seeds: &[] };
const CARGO: &str = "CARGO_HOME";
/// Maven has no variable for its cache, so this made-up name is turned into an option in
/// `MAVEN_OPTS`.
const MAVEN: &str = "PROOFMARK_MAVEN_REPOSITORY";

const CACHES: [CacheSpec; 11] = [
    CacheSpec {
        variable: "XDG_CACHE_HOME",
        under_home: Some(".cache"),
        kept: &[
            "go-build",
            "pip",
            "uv",
            "yarn",
            "node",
            "pre-commit",
            "composer",
            "deno",
            "ccache",
        ],
        linked: &["ms-playwright", "Cypress", "puppeteer", "pypoetry"],
        seeds: &[("go.mod", "go-build"), (".pre-commit-config", "pre-commit/db.db")],
    },
    CacheSpec {
        variable: "npm_config_cache",
        under_home: Some(".npm"),
        seeds: &[("package.json", "_cacache")],
        ..DEFAULT_SPEC
    },
    CacheSpec { variable: "GOCACHE", seeds: &[("go.mod", "")], ..DEFAULT_SPEC },
    CacheSpec { variable: "CARGO_TARGET_DIR", ..DEFAULT_SPEC },
    CacheSpec {
        variable: CARGO,
        under_home: Some(".cargo"),
        kept: &["registry", "git"],
        linked: &["bin", "env", "config", "config.toml", "credentials", "credentials.toml"],
        seeds: &[
            ("Cargo.toml", "registry/index"),
            ("Cargo.toml", "registry/cache"),
            ("Cargo.toml", "git/db"),
        ],
    },
    CacheSpec {
        variable: "GOPATH",
        under_home: Some("go"),
        kept: &["pkg"],
        linked: &["bin", "src"],
        seeds: &[("go.mod", "pkg/mod/cache/download")],
    },
    CacheSpec { variable: "GOMODCACHE", seeds: &[("go.mod", "cache/download")], ..DEFAULT_SPEC },
    CacheSpec {
        variable: "GRADLE_USER_HOME",
        under_home: Some(".gradle"),
        kept: &["caches", "wrapper", "native"],
        linked: &["gradle.properties", "init.gradle", "init.gradle.kts", "init.d", "jdks"],
        seeds: &[("build.gradle", "wrapper/dists"), ("build.gradle", "caches/modules-2")],
    },
    CacheSpec {
        variable: MAVEN,
        under_home: Some(".m2/repository"),
        seeds: &[("pom.xml", "")],
        ..DEFAULT_SPEC
    },
    CacheSpec {
        variable: "YARN_GLOBAL_FOLDER",
        under_home: Some(".yarn/berry"),
        seeds: &[("yarn.lock", "cache")],
        ..DEFAULT_SPEC
    },
    CacheSpec { variable: "PNPM_HOME", under_home: Some(".local/share/pnpm"), ..DEFAULT_SPEC },
];

/// The mounts and variables through which one sandbox gets its caches.
#[derive(Default)]
pub(crate) struct CacheSetup {
    /// The user's caches that must be put under overlays.
    pub overlaid: Vec<PathBuf>,
    pub variables: BTreeMap<OsString, OsString>,
    /// A folder to put first on `PATH`.
    pub programs: Option<PathBuf>,
}

impl CacheSetup {
    /// Decides how each cache is provided, and fills the private ones.
    pub fn arrange(host: &SandboxHost, layout: &SandboxLayout) -> io::Result<Self> {
        let (mut this, can_overlay) = (Self::default(), host.overlay_predicate()?);
        let holds_home = env::home_dir().is_some_and(|home| home.starts_with(&layout.root));
        let mut project_files = None;
        for cache in &CACHES {
            let Some(users) = cache.folder() else { continue };
            let is_allowed =
                host.settings.exceptions.writable.iter().any(|it| users.starts_with(it));
            if is_allowed || users.starts_with(&layout.root) && !holds_home {
                continue;
            }
            let name = cache.variable.to_lowercase();
            let own = match users.canonicalize() {
                Ok(real) if can_overlay(&real) && !layout.keeps_downloads => {
                    this.overlaid.push(real);
                    continue;
                }
                Err(_) if host.has_overlays() && !layout.keeps_downloads => {
                    layout.temp().join(name)
                }
                _ => {
                    let own = layout.caches.join(name);
                    let files = project_files.get_or_insert_with(|| names_near_top(&layout.files));
                    cache.prepare(&users, &own, files)?;
                    own
                }
            };
            if cache.variable == CARGO && users.join("registry").exists() {
                this.programs = cargo_wrapper(&users, layout)?;
            }
            this.set_location(cache.variable, own);
        }
        Ok(this)
    }

    fn set_location(&mut self, variable: &str, folder: PathBuf) {
        if variable == MAVEN {
            // Maven splits its options at spaces. With such a path it keeps its default, read-only
            // cache.
            let Some(folder) = folder.to_str().filter(|it| !it.contains(' ')) else { return };
            let mut options = env::var_os("MAVEN_OPTS").unwrap_or_default();
            options.push(format!(" -Dmaven.repo.local={folder}"));
            self.variables.insert("MAVEN_OPTS".into(), options);
        } else {
            self.variables.insert(variable.into(), folder.into());
        }
    }
}

/// Each cache's environment variable and default folder.
pub(crate) fn default_folders(home: &Path) -> impl Iterator<Item = (&'static str, PathBuf)> {
    CACHES.iter().filter_map(|cache| Some((cache.variable, home.join(cache.under_home?))))
}

impl CacheSpec {
    fn folder(&self) -> Option<PathBuf> {
        let usual = || Some(env::home_dir()?.join(self.under_home?));
        let named = if self.variable == MAVEN {
            maven_repository()
        } else {
            env::var_os(self.variable).map(PathBuf::from)
        };
        named.or_else(usual).filter(|it| it.is_absolute())
    }

    fn prepare(&self, users: &Path, own: &Path, project_files: &[String]) -> io::Result<()> {
        private::reset(users, own, self.kept, self.linked)?;
        let has = |start: &str| project_files.iter().any(|name| name.starts_with(start));
        let mut wanted = self.seeds.iter().filter(|(marker, _)| has(marker));
        wanted.try_for_each(|(_, part)| private::seed(users, own, Path::new(part)))
    }
}

/// Where the user has told Maven to keep its downloads.
fn maven_repository() -> Option<PathBuf> {
    let options = env::var("MAVEN_OPTS").unwrap_or_default();
    let option =
        options.split(' ').filter_map(|it| it.strip_prefix("-Dmaven.repo.local=")).next_back();
    option.map(PathBuf::from).or_else(|| {
        let home = env::home_dir()?;
        let settings = fs::read_to_string(home.join(".m2/settings.xml")).ok()?;
        // Drop XML comments, since Maven's template has an example `<localRepository>` in one.
        let active: String =
            settings.split("<!--").map(|it| it.rsplit("-->").next().unwrap_or(it)).collect();
        let named = active.split_once("<localRepository>")?.1.split_once('<')?.0.trim();
        Some(named.replace("${user.home}", home.to_str()?).into())
    })
}

/// The names in the top three levels of a project, which say what tools it is built with.
fn names_near_top(root: &Path) -> Vec<String> {
    const MAX_NAMES: usize = 20_000;
    let walk = walkdir::WalkDir::new(root).max_depth(3).into_iter();
    let walk = walk.filter_entry(|it| it.file_name() != ".git" && it.file_name() != "node_modules");
    let top = fs::read_dir(root).into_iter().flatten().flatten().map(|it| it.file_name());
    let names = top.chain(walk.flatten().take(MAX_NAMES).map(|it| it.file_name().to_owned()));
    names.filter_map(|name| name.into_string().ok()).collect()
}

/// Writes a `cargo` wrapper script that builds from the user's own cache when no download is
/// needed. Returns the script's folder.
fn cargo_wrapper(users: &Path, layout: &SandboxLayout) -> io::Result<Option<PathBuf>> {
    let Ok(real) = which::which("cargo") else { return Ok(None) };
    let folder = layout.temp().join("cargo-wrapper");
    let quoted = |path: &Path| path.to_string_lossy().replace('\'', r"'\''");
    let script = format!("#!/bin/sh\nreal='{}'\nusers='{}'\n", quoted(&real), quoted(users));
    private::make_folder(&folder)?;
    let _ = fs::remove_file(folder.join("cargo"));
    fs::write(folder.join("cargo"), script + include_str!("cargo.sh"))?;
    fs::set_permissions(folder.join("cargo"), fs::Permissions::from_mode(0o755))?;
    Ok(Some(folder))
}
