//! Recognises commands that publish work, such as `git push` and `npm publish`, which cannot be
//! undone.

use super::{Arguments, git};
use crate::permissions::word::ShellWord;

const RELEASES: &[&str] = &[
    "cargo publish",
    "cargo yank",
    "docker push",
    "gem push",
    "gh pr create",
    "gh pr merge",
    "gh release create",
    "gh repo delete",
    "hatch publish",
    "npm publish",
    "npm unpublish",
    "pnpm publish",
    "podman push",
    "poetry publish",
    "twine upload",
    "uv publish",
    "yarn publish",
];

pub fn publishes(program: &str, words: &[ShellWord]) -> bool {
    if program == "git" {
        return git::pushes(words);
    }
    let arguments = Arguments::of(words, "");
    let is_called = |release: &&str| {
        let mut operands = arguments.operands.iter().map(|word| word.text.as_str());
        let mut expected = release.split(' ');
        expected.next() == Some(program) && expected.all(|word| operands.next() == Some(word))
    };
    RELEASES.iter().any(is_called) && !arguments.has("--dry-run")
}
