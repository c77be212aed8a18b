//! Installs the Ruby hooks, which every Ruby process of a check loads through `RUBYOPT`.

use std::fs;

use proofmark_exec::Job;

use crate::error::PathContext;
use crate::runners::HookInstaller;
use crate::{Result, TestScope};

const FILES: [(&str, &str); 6] = [
    ("proofmark_start.rb", include_str!("proofmark_start.rb")),
    ("proofmark_records.rb", include_str!("proofmark_records.rb")),
    ("proofmark_trace.rb", include_str!("proofmark_trace.rb")),
    ("proofmark_minitest.rb", include_str!("proofmark_minitest.rb")),
    ("proofmark_test_unit.rb", include_str!("proofmark_test_unit.rb")),
    ("proofmark_rspec.rb", include_str!("proofmark_rspec.rb")),
];

pub fn install(job: Job, hooks: &HookInstaller) -> Result<Job> {
    let folder = hooks.write("ruby", &FILES)?;
    // These are NUL-separated text. Loading `json` would fix its version before Bundler chooses one.
    let (kind, items): (_, Vec<_>) = match hooks.scope {
        TestScope::All => ("all", Vec::new()),
        TestScope::Files(files) => ("files", files.iter().collect()),
        TestScope::Tests(tests) => ("tests", tests.keys().collect()),
        TestScope::Except(labels) => ("except", labels.iter().collect()),
    };
    let scope: String = items.iter().fold(kind.into(), |all, item| all + "\0" + item);
    let traced = hooks.trace.files.iter().filter(|(file, _)| file.ends_with(".rb"));
    let points = traced.flat_map(|(file, all)| {
        all.iter().map(move |it| format!("{file}\0{}\0{}\0", it.start.0, it.end.0))
    });
    fs::write(folder.join("scope"), scope)
        .and_then(|()| fs::write(folder.join("points"), String::from_iter(points)))
        .at(&folder)?;

    // `RUBYOPT` cannot quote a path with a space, so the folder goes in `RUBYLIB`.
    let with = |name, ours: String, separator| {
        hooks
            .sandbox()
            .variable(name)
            .map_or(ours.clone(), |own| format!("{ours}{separator}{}", own.display()))
    };
    Ok(job
        .env("RUBYLIB", with("RUBYLIB", folder.display().to_string(), ':'))
        .env("RUBYOPT", with("RUBYOPT", "-rproofmark_start".into(), ' ')))
}
