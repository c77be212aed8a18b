//! `go vet`, of which `go test` runs only a part.

use crate::linters::Linter;

pub const ALL: &[Linter] = &[Linter {
    name: "go vet",
    extensions: &["go"],
    command: |tree, folder| {
        // golangci-lint runs vet by default.
        let automation = tree.automation(folder)?;
        let is_used = ["go vet", ") vet", "govet", "go-vet", "golangci"]
            .iter()
            .any(|it| automation.contains(it))
            || tree.has_file_starting(folder, &[".golangci."]);
        Ok(is_used.then(|| "go vet ./...".into()))
    },
    output: r"^(?:vet: )?(?<file>[^:]+\.go):(?<line>\d+):(?:\d+:)? (?<message>.*)",
    cache: |_, _| Ok(super::build_cache::cache("lint")),
    ..Linter::DEFAULT
}];
