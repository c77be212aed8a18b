//! Parses a `go test` command line, so that it can be run again with other packages or tests.

use std::collections::BTreeSet;
use std::process::Command;

use regex::Regex;

use crate::runners::shim::{ArgumentList, RealProgram};

/// The flags of `go test` and `go build` whose value may be the next word.
const TAKE_A_VALUE: &str = "asmflags bench benchtime blockprofile blockprofilerate buildmode \
    compiler count covermode coverpkg coverprofile cpu cpuprofile exec fuzz fuzzminimizetime \
    fuzztime gccgoflags gcflags installsuffix ldflags list memprofile memprofilerate mod modfile \
    mutexprofile mutexprofilefraction o outputdir overlay p parallel pgo pkgdir run shuffle skip \
    tags timeout toolexec trace vet";

const COVERAGE_WITH_VALUE: [&str; 3] = ["-covermode", "-coverpkg", "-coverprofile"];

/// A parsed `go test` command line.
#[derive(Clone)]
pub struct GoInvocation {
    pub packages: Vec<String>,
    pub prints_json: bool,
    /// The `-C` option, which Go requires to come first.
    folder: Vec<String>,
    /// The pattern of `-run`.
    run: Option<String>,
    /// The options before the packages.
    options: ArgumentList,
    /// The options after the packages, which may belong to the test program.
    later_options: ArgumentList,
}

impl GoInvocation {
    /// `None` if the command runs no tests.
    pub fn parse(mut options: ArgumentList) -> Option<Self> {
        let for_program = options.split_at_word("-args");
        for word in options.iter_mut().filter(|word| word.starts_with("--") && word.len() > 2) {
            word.remove(0);
        }
        let folder = options.only(&["-C"]);
        options.take_values(&["-C"]);
        if options.first()? != "test" || options.has(&["-c", "-n", "-list", "-h", "-help"]) {
            return None;
        }
        options.remove(0);
        options.take_flag(&["-failfast", "-test.failfast"]);
        let prints_json = options.take_flag(&["-json"]);
        let run = options.take_values(&["-run", "-test.run"]).pop();

        let mut start = 0;
        while let Some(flag) = options.get(start).and_then(|word| word.strip_prefix('-')) {
            start += 1 + usize::from(TAKE_A_VALUE.split(' ').any(|name| name == flag));
        }
        let start = start.min(options.len());
        let mut packages = options.split_off(start);
        let end = packages.iter().position(|word| word.starts_with('-')).unwrap_or(packages.len());
        let later_options = ArgumentList([packages.split_off(end), for_program.0].concat());
        Some(Self { packages, prints_json, folder, run, options, later_options })
    }

    /// The arguments of a `go list` command with the same build settings. The caller appends the
    /// packages.
    pub fn list_query(&self) -> Vec<String> {
        const CHOOSE_FILES: [&str; 3] = ["-tags", "-mod", "-modfile"];
        let mut query = vec!["list".into()];
        query.extend(self.folder.iter().cloned().chain(["-e".into(), "-json".into()]));
        query.extend(self.options.only(&CHOOSE_FILES));
        query.extend(self.later_options.only(&CHOOSE_FILES));
        query
    }

    pub fn has_coverage(&self) -> bool {
        let mut words = self.options.iter().chain(&*self.later_options);
        words.any(|word| word.starts_with("-cover"))
            || std::env::var("GOFLAGS").is_ok_and(|flags| flags.contains("-cover"))
    }

    pub fn without_coverage(&self) -> Self {
        let mut plain = self.clone();
        for options in [&mut plain.options, &mut plain.later_options] {
            options.take_flag(&["-cover"]);
            options.take_values(&COVERAGE_WITH_VALUE);
        }
        plain
    }

    /// Whether the `-run` pattern selects the top-level test `name`.
    pub fn selects(&self, name: &str) -> bool {
        let top = self.run.as_deref().and_then(|run| Regex::new(run.split('/').next()?).ok());
        top.is_none_or(|pattern| pattern.is_match(name))
    }

    pub fn command(
        &self,
        program: &RealProgram,
        packages: &[String],
        names: Option<&BTreeSet<String>>,
        extra: &[String],
    ) -> Command {
        let mut command = program.command();
        // Any `-count` turns off Go's result cache. If the check has its own `-count`, that comes
        // later and wins.
        command.arg("test").args(&self.folder).args(["-json", "-count=1", "-failfast=false"]);
        command.args(self.run_pattern(names).map(|pattern| format!("-run={pattern}")));
        command.args(&*self.options).args(extra).args(packages).args(&*self.later_options);
        command
    }

    fn run_pattern(&self, names: Option<&BTreeSet<String>>) -> Option<String> {
        let Some(names) = names else { return self.run.clone() };
        let names: Vec<_> = names.iter().map(|name| regex::escape(name)).collect();
        let subtests = self.run.as_deref().and_then(|run| Some(&run[run.find('/')?..]));
        Some(format!("^({})${}", names.join("|"), subtests.unwrap_or_default()))
    }
}
