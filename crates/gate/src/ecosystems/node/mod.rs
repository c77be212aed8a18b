//! The JavaScript and TypeScript ecosystem, with Jest, Mocha, Vitest, `node:test`, Bun and Deno.

mod bun;
mod deno;
mod detect;
mod hooks;
mod imports;
mod linters;
pub mod package_json;
mod syntax;
mod typescript;

use std::io::{self, Write};
use std::path::Path;

use proofmark_exec::Job;

use super::{Conventions, Ecosystem, InstalledCopy};
use crate::Result;
use crate::change::ImportSyntax;
use crate::change::mixed::{ManifestFormat, MixedFiles};
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::linters::Linter;
use crate::runners::HookInstaller;
use crate::runners::shim::{ArgumentList, RealProgram};
use crate::syntax::Syntax;

/// The [`Ecosystem`] of projects with a `package.json`.
pub struct Node;

pub const MANIFEST: ManifestFormat = ManifestFormat {
    file: "package.json",
    is_optional: false,
    runner: &["jest", "mocha", "ava", "tap", "c8", "nyc"],
    dev_dependencies: &["devDependencies"],
    dependency_tables: &[],
    installation: &[
        "dependencies",
        "devDependencies",
        "optionalDependencies",
        "peerDependencies",
        "overrides",
        "resolutions",
        "workspaces",
        "packageManager",
        "pnpm",
        "name",
        "bin",
        "scripts.preinstall",
        "scripts.install",
        "scripts.postinstall",
        "scripts.prepare",
    ],
};

impl Ecosystem for Node {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "node",
            extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
            programs: &["npm", "pnpm", "yarn", "npx", "node", "bun", "deno"],
            runners: &["jest", "vitest", "mocha", "ava"],
            hooked_call: Some(r"jest|mocha|(bun|deno) test|node( -\S+)* --test"),
            test_modules: &[
                "{*.test,*.spec,*_test,*-test,test-*,test}.{js,jsx,mjs,cjs,ts,tsx,mts,cts}",
                "**/__tests__/*.{js,jsx,mjs,cjs,ts,tsx}",
            ],
            test_support: &[
                "**/{__tests__,__mocks__,__snapshots__,__fixtures__}/**",
                "**/test/**/*.{js,jsx,mjs,cjs,ts,tsx,mts,cts}",
                "spec/**/*.{js,mjs,cjs,ts}",
                "*.test-d.{ts,mts,cts}",
            ],
            runner_config: &[
                "{jest,vitest}.{config,setup}.*",
                "{setupTests.*,.mocharc*,bunfig.toml}",
            ],
            manifests: &[
                "{package.json,package-lock.json,pnpm-lock.yaml,bun.lockb,deno.json,deno.jsonc}",
            ],
            tooling: &["*.d.{ts,mts,cts}", "{*.config,*.conf,.*rc,gulpfile,Gruntfile}.*"],
            index_file: Some("index"),
            coverage_thresholds: &[
                r"Jest: (?<measure>.*threshold for \w+) \((?<wanted>[\d.]+)%\) not met: (?<actual>[\d.]+)%",
                r"Jest: Coverage for (?<measure>\w+) \((?<actual>[\d.]+)%\) does not meet .* \((?<wanted>[\d.]+)%\)",
                r"(?<actual>[\d.]+)% (?<measure>\w+) coverage does not meet threshold of (?<wanted>[\d.]+)%",
            ],
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        detect::find(tree_index)
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        detect::test(tree_index, folder)
    }

    fn dependencies(&self, file_name: &str, text: &str) -> Option<String> {
        MANIFEST.installation_of(file_name, text)
    }

    fn split(&self, files: &mut MixedFiles) -> Result<()> {
        files.split_manifests(&MANIFEST)
    }

    fn linters(&self) -> &'static [Linter] {
        linters::ALL
    }

    fn syntax(&self) -> Option<&'static dyn Syntax> {
        Some(&syntax::JavaScriptSyntax)
    }

    fn imports(&self) -> Option<&'static dyn ImportSyntax> {
        Some(&syntax::JavaScriptSyntax)
    }

    fn instrument(&self, job: Job, hooks: &HookInstaller) -> Result<Job> {
        // The Nx and Turborepo daemons run outside the sandbox, and would read the user's own
        // files.
        hooks::install(job.env("NX_DAEMON", "false").env("TURBO_DAEMON", "false"), hooks)
    }

    fn shims(&self, _is_wrapper: bool) -> &'static [&'static str] {
        &["node", "bun", "deno"]
    }

    fn run_shim(
        &self,
        program: &RealProgram,
        given: ArgumentList,
        output: &mut dyn Write,
    ) -> io::Result<u8> {
        match program.name() {
            "bun" => bun::run_shim(program, given, output),
            "deno" => deno::run_shim(program, given, output),
            _ => hooks::run_shim(program, given),
        }
    }

    fn rebuilds(&self, base: &TreeIndex, folder: &Path, commands: &str) -> Result<bool> {
        typescript::is_output(base, folder, commands)
    }

    fn installed_copy(&self, tree_index: &TreeIndex, file: &Path) -> Result<Option<InstalledCopy>> {
        detect::installed_copy(tree_index, file)
    }
}
