//! Tells whether a `git` command only reads, pushes, or discards work.

use super::{Arguments, is_in};
use crate::permissions::word::ShellWord;

const READERS: &str = "\
    blame cat-file check-ignore describe diff diff-tree for-each-ref grep log ls-files ls-tree \
    merge-base name-rev rev-list rev-parse shortlog show show-ref status version";

/// What a git command would discard.
pub enum DataLoss {
    /// Uncommitted changes, untracked files, a stash or a branch.
    Work,
    /// Ignored files too, which no snapshot has a copy of.
    IgnoredFiles,
    /// The changes to this path, unless the word is the name of a branch.
    WorkIfPath(ShellWord),
}

/// Parses git's global options. The operands are then the subcommand and its arguments.
pub fn split(words: &[ShellWord]) -> Arguments {
    Arguments::leading(words, "-C -c --git-dir --work-tree --namespace --config-env")
}

pub fn pushes(words: &[ShellWord]) -> bool {
    let git = split(words);
    let rest = Arguments::of(git.after_first(), "-o --push-option -P --prefix");
    let pushes = is_in("push send-pack send-email", git.first())
        || is_in("subtree lfs", git.first()) && rest.first() == "push";
    pushes && !rest.has("--dry-run -n")
}

pub fn loss(words: &[ShellWord]) -> Option<DataLoss> {
    let git = split(words);
    let valued = match git.first() {
        "checkout" => "-b -B --orphan",
        "switch" => "-c -C --orphan",
        _ => "-e --exclude -s --source",
    };
    let rest = Arguments::of(git.after_first(), valued);
    let is_forced = rest.has("-f --force");
    let loses_work = match git.first() {
        "clean" if rest.has("-n --dry-run") => false,
        "clean" if rest.has("-x -X") => return Some(DataLoss::IgnoredFiles),
        "clean" => true,
        "checkout" => {
            let names_paths = git.operands.iter().rev().skip(1).any(|word| word.text == "--");
            let names_paths =
                names_paths || rest.has("-p --patch --ours --theirs --pathspec-from-file");
            match &rest.operands[..] {
                _ if is_forced || names_paths => true,
                _ if rest.has("-b -B --orphan --detach") => false,
                [only] => return Some(DataLoss::WorkIfPath(only.clone())),
                operands => !operands.is_empty(),
            }
        }
        "restore" => !rest.has("-S --staged") || rest.has("-W --worktree"),
        "reset" => rest.has("--hard"),
        "switch" => is_forced || rest.has("--discard-changes"),
        "rm" => is_forced && !rest.has("--cached"),
        "checkout-index" => is_forced,
        "read-tree" => rest.has("-u"),
        "stash" => is_in("drop clear", rest.first()),
        "branch" => rest.has("-D") || is_forced && rest.has("-d --delete"),
        "worktree" => rest.first() == "remove" && is_forced,
        "reflog" => is_in("expire delete", rest.first()),
        _ => false,
    };
    loses_work.then_some(DataLoss::Work)
}

pub fn is_read_only(words: &[ShellWord]) -> bool {
    let git = split(words);
    let rest = Arguments::of(git.after_first(), "");
    let has_only =
        |arguments: &Arguments, table| arguments.options.iter().all(|(it, _)| is_in(table, it));
    let only_lists = match git.first() {
        "branch" | "tag" => {
            has_only(&rest, "-a -r -v -l --all --list --show-current --contains --sort")
                && (rest.operands.is_empty() || rest.has("-l --list --contains"))
        }
        "remote" => rest.operands.is_empty() || rest.first() == "get-url",
        "stash" | "worktree" => {
            git.after_first().first().is_some_and(|it| is_in("list show", &it.text))
        }
        "reflog" => is_in("show", rest.first()) || rest.operands.is_empty(),
        "config" => {
            !rest.options.is_empty() && has_only(&rest, "--get --get-all --get-regexp -l --list")
        }
        subcommand => is_in(READERS, subcommand),
    };
    only_lists
        && has_only(&git, "-C -P --no-pager --no-optional-locks")
        && !rest.has("--output --ext-diff -O --open-files-in-pager")
}
