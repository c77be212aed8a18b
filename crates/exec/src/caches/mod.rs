//! Package caches. They hold programs and settings that later run outside the sandbox, so no write
//! ever reaches the user's own. Each is put under a layer or, where there are no layers, replaced
//! by a private one that starts from the user's downloads and is kept warm.

mod private;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::{Host, Layout};

struct Cache {
    /// Tells the tool where its cache is.
    variable: &'static str,
    under_home: Option<&'static str>,
    /// The entries of a private one that are kept for the next sandbox. Empty for all.
    kept: &'static [&'static str],
    /// The user's entries that a private one links to.
    linked: &'static [&'static str],
    /// What is taken over from the user's, in a project that has a file with the given start.
    seeds: &'static [(&'static str, &'static str)],
}

const PLAIN: Cache = Cache { variable: "", under_home: None, kept: &[], linked: &[], seeds: &[] };
const CARGO: &str = "CARGO_HOME";
/// Maven takes no variable for it, so this one is turned into an option.
const MAVEN: &str = "PROOFMARK_MAVEN_REPOSITORY";

const CACHES: [Cache; 11] = [
    Cache {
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
    Cache {
        variable: "npm_config_cache",
        under_home: Some(".npm"),
        seeds: &[("package.json", "_cacache")],
        ..PLAIN
    },
    Cache { variable: "GOCACHE", seeds: &[("go.mod", "")], ..PLAIN },
    Cache { variable: "CARGO_TARGET_DIR", ..PLAIN },
    Cache {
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
    Cache {
        variable: "GOPATH",
        under_home: Some("go"),
        kept: &["pkg"],
        linked: &["bin", "src"],
        seeds: &[("go.mod", "pkg/mod/cache/download")],
    },
    Cache { variable: "GOMODCACHE", seeds: &[("go.mod", "cache/download")], ..PLAIN },
    Cache {
        variable: "GRADLE_USER_HOME",
        under_home: Some(".gradle"),
        kept: &["caches", "wrapper", "native"],
        linked: &["gradle.properties", "init.gradle", "init.gradle.kts", "init.d", "jdks"],
        seeds: &[("build.gradle", "wrapper/dists"), ("build.gradle", "caches/modules-2")],
    },
    Cache {
        variable: MAVEN,
        under_home: Some(".m2/repository"),
        seeds: &[("pom.xml", "")],
        ..PLAIN
    },
    Cache {
        variable: "YARN_GLOBAL_FOLDER",
        under_home: Some(".yarn/berry"),
        seeds: &[("yarn.lock", "cache")],
        ..PLAIN
    },
    Cache { variable: "PNPM_HOME", under_home: Some(".local/share/pnpm"), ..PLAIN },
];

/// How one sandbox gets its caches.
#[derive(Default)]
pub(crate) struct Caches {
    /// The user's own, to be put under layers.
    pub layered: Vec<PathBuf>,
    pub variables: BTreeMap<OsString, OsString>,
    /// A folder to put first on `PATH`.
    pub programs: Option<PathBuf>,
}

impl Caches {
    pub fn arrange(host: &Host, layout: &Layout) -> io::Result<Self> {
        let (mut this, can_layer) = (Self::default(), host.layer_test()?);
        let holds_home = env::home_dir().is_some_and(|home| home.starts_with(&layout.root));
        let mut project_files = None;
        for cache in &CACHES {
            let Some(users) = cache.folder() else { continue };
            let is_opened =
                host.settings.exceptions.writable.iter().any(|it| users.starts_with(it));
            if is_opened || users.starts_with(&layout.root) && !holds_home {
                continue;
            }
            let name = cache.variable.to_lowercase();
            let own = match users.canonicalize() {
                Ok(real) if can_layer(&real) && !layout.keeps_downloads => {
                    this.layered.push(real);
                    continue;
                }
                Err(_) if host.has_layers() && !layout.keeps_downloads => layout.temp().join(name),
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
            this.point(cache.variable, own);
        }
        Ok(this)
    }

    fn point(&mut self, variable: &str, folder: PathBuf) {
        if variable == MAVEN {
            // Maven splits its options at spaces, and then keeps its usual, read-only folder.
            let Some(folder) = folder.to_str().filter(|it| !it.contains(' ')) else { return };
            let mut options = env::var_os("MAVEN_OPTS").unwrap_or_default();
            options.push(format!(" -Dmaven.repo.local={folder}"));
            self.variables.insert("MAVEN_OPTS".into(), options);
        } else {
            self.variables.insert(variable.into(), folder.into());
        }
    }
}

/// Each cache's usual folder, and the variable that moves it.
pub(crate) fn usual(home: &Path) -> impl Iterator<Item = (&'static str, PathBuf)> {
    CACHES.iter().filter_map(|cache| Some((cache.variable, home.join(cache.under_home?))))
}

impl Cache {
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
        // The template has an example in a comment.
        let active: String =
            settings.split("<!--").map(|it| it.rsplit("-->").next().unwrap_or(it)).collect();
        let named = active.split_once("<localRepository>")?.1.split_once('<')?.0.trim();
        Some(named.replace("${user.home}", home.to_str()?).into())
    })
}

/// The names in the top three levels of a project, which say what tools it is built with.
fn names_near_top(root: &Path) -> Vec<String> {
    const MOST: usize = 20_000;
    let walk = walkdir::WalkDir::new(root).max_depth(3).into_iter();
    let walk = walk.filter_entry(|it| it.file_name() != ".git" && it.file_name() != "node_modules");
    let top = fs::read_dir(root).into_iter().flatten().flatten().map(|it| it.file_name());
    let names = top.chain(walk.flatten().take(MOST).map(|it| it.file_name().to_owned()));
    names.filter_map(|name| name.into_string().ok()).collect()
}

/// Returns the folder of a `cargo` that builds from the user's own cache where it can.
fn cargo_wrapper(users: &Path, layout: &Layout) -> io::Result<Option<PathBuf>> {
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
