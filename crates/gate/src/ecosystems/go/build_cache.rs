//! Finds Go's build cache, and the command that compiles a module's dependencies into it.

use std::env;
use std::path::PathBuf;

use proofmark_repo::BuildCache;

use crate::Check;
use crate::detect::TreeIndex;
use crate::ecosystems::DependencyBuild;

pub fn for_tests(base: &TreeIndex, check: &Check) -> Option<DependencyBuild> {
    let folder = base.above(&check.working_folder(), "go.mod")?.to_owned();
    let has = |option| check.command.split(' ').any(|it| it == option);
    let (race, vet) =
        (if has("-race") { " -race" } else { "" }, if has("-vet=off") { " -vet=off" } else { "" });
    // The query is quick, and a warm cache ends the command there. `-exec=true` builds and vets the
    // tests without running them.
    let stale = "{{if and .Stale (or .Standard (and .Module (not .Module.Main)))}}stale{{end}}";
    let command = format!(
        "if go list{race} -deps -test -f '{stale}' ./... | grep -q stale; then go test{race}{vet} -exec=true ./...; fi"
    );
    Some(DependencyBuild { cache: cache("test")?, folder, command })
}

pub fn cache(purpose: &'static str) -> Option<BuildCache> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let usual = || {
        Some(
            variable("XDG_CACHE_HOME")
                .or(env::home_dir().map(|it| it.join(".cache")))?
                .join("go-build"),
        )
    };
    Some(BuildCache {
        purpose,
        folder: variable("GOCACHE").or_else(usual)?,
        variable: "GOCACHE",
        goes_by_time: false,
        compares_whole_seconds: false,
    })
}
