//! Detects whether RSpec, Rake or Rails runs a project's tests, and whether Bundler is in use.

use std::path::Path;

use crate::Result;
use crate::change::is_test_module;
use crate::detect::{Project, TestCommand, TreeIndex};

pub fn find(tree: &TreeIndex) -> Vec<Project> {
    let project = |folder| Project {
        setup: is_bundled(tree, folder).then(|| "bundle install".into()),
        ..Project::new(folder)
    };
    tree.folders_with(&["Gemfile", "Rakefile", ".rspec"]).into_iter().map(project).collect()
}

/// Whether `bundle install` has been run. It leaves a lockfile, which a library does not commit.
fn is_bundled(tree: &TreeIndex, folder: &Path) -> bool {
    tree.is_on_disk(&folder.join("Gemfile.lock")) && which::which("bundle").is_ok()
}

pub fn test(tree: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
    let tests = Vec::from_iter(
        tree.files_in(folder)
            .filter(|it| is_test_module(it) && it.extension().is_some_and(|it| it == "rb")),
    );
    let [has_specs, has_tests] =
        ["spec", "test"].map(|top| tests.iter().any(|it| it.starts_with(top)));
    let rakefile = tree.read(&folder.join("Rakefile"))?;
    // Minitest's specs may be in `spec` too, and RSpec cannot run those.
    let names_rspec = || {
        Ok::<_, crate::Error>(
            !tree.mentioning(folder, "rb", &["RSpec", "rspec"])?.is_empty()
                || tree.has(&folder.join(".rspec")),
        )
    };
    let rspec = has_specs && names_rspec()?;
    let has_task = ["TestTask", "task :test", "task test:", "task(:test", "Hoe."]
        .iter()
        .any(|it| rakefile.contains(it));
    let others = match () {
        () if !has_tests && (!has_specs || rspec) => None,
        () if tree.has(&folder.join("bin/rails")) => Some("rails test"),
        () if has_task && rakefile.contains("TestTask.new(:spec") => Some("rake spec"),
        () if has_task => Some("rake test"),
        () => Some(
            r#"ruby -Ilib -Itest -e 'Dir["{test,spec}/**/{test_*,*_test,*_spec}.rb"].sort.each { |it| require "./#{it}" }'"#,
        ),
    };
    let commands = Vec::from_iter(rspec.then_some("rspec").into_iter().chain(others));
    let Some(first) = commands.first() else { return Ok(None) };
    let lead = if is_bundled(tree, folder) { "bundle exec " } else { "" };
    let command = Vec::from_iter(commands.iter().map(|it| format!("{lead}{it}"))).join(" && ");
    let program = format!("{lead}{first}");
    Ok(Some(TestCommand::new(command).needing(program.split(' ').next().unwrap_or_default())))
}
