//! Commands that are known to change nothing.

use super::wrappers::{SHELL_VALUED, SHELLS};
use super::{Arguments, git, is_in, stream_editors};
use crate::permissions::word::ShellWord;

const ALWAYS_READ_ONLY: &str = "\
    : basename cat cd cksum cmp column comm cut df diff dirname du echo egrep exit expand expr \
    false fgrep fold grep head hexdump id join jq ls md5sum nl nproc od paste popd ps pushd pwd \
    readlink realpath rev seq sha1sum sha256sum sha512sum sleep stat strings tac tail tr true \
    type uname wc which whoami";

/// Wrappers that change nothing themselves. The command that they run is checked separately.
const PLAIN_WRAPPERS: &str = "builtin command env eval nice stdbuf timeout xargs";

const FIND_WRITES: &str = "-delete -fls -fprint -fprint0 -fprintf";

pub fn is_read_only(name: &ShellWord, words: &[ShellWord]) -> bool {
    // Only system folders are stripped, since `./ls` could be any program.
    let path = name.text.as_str();
    let program = path.strip_prefix("/usr/bin/").or(path.strip_prefix("/bin/")).unwrap_or(path);
    let lacks = |options, valued| !Arguments::of(words, valued).has(options);
    match program {
        _ if is_in(ALWAYS_READ_ONLY, program) => true,
        _ if is_in(PLAIN_WRAPPERS, program) => !has_computed_options(words),
        _ if is_in(SHELLS, program) => {
            let arguments = Arguments::leading(words, SHELL_VALUED);
            arguments.has("-c") && arguments.options.iter().all(|(it, _)| is_in("-c -e -u -x", it))
        }
        "printf" => {
            words.first().is_some_and(|it| !it.text.starts_with('-') && !it.may_expand_to("-"))
        }
        _ if words.iter().any(|word| word.may_expand_to("-")) => false,
        "set" => {
            words.iter().all(|word| is_in("-e -u -x -o -eu -eo -eux -euo pipefail", &word.text))
        }
        "test" | "[" => lacks("-v", ""),
        "time" => !Arguments::leading(words, "-f").has("-o --output"),
        "find" => !words.iter().any(|word| is_in(FIND_WRITES, &word.text)),
        "rg" => lacks("--pre --hostname-bin -z --search-zip", "-e -g -t -T"),
        "sort" => lacks("-o --output --compress-program", "-k -t"),
        "tree" => lacks("-o -R", ""),
        "file" => lacks("-C --compile", ""),
        "date" => words.iter().all(|word| word.text.starts_with('+') || word.text == "-u"),
        "uniq" | "xxd" => {
            let operands = Arguments::leading(words, "-f -s").operands;
            operands.len() < 2 && operands.iter().all(|word| word.literal().is_some())
        }
        "sed" => stream_editors::sed_only_prints(words),
        "awk" | "gawk" | "mawk" => stream_editors::awk_only_prints(words),
        "git" => git::is_read_only(words),
        _ => false,
    }
}

/// Whether a wrapper's arguments could expand to options, and so make it run a different command
/// from the one that is checked.
fn has_computed_options(words: &[ShellWord]) -> bool {
    let is_command =
        |word: &&ShellWord| word.literal().is_some_and(|it| is_in(ALWAYS_READ_ONLY, it));
    let own = words.iter().take_while(|word| !is_command(word));
    own.into_iter().any(|word| word.may_expand_to("-"))
}

/// Whether setting the variable cannot change what a command runs, as `PATH`, `LD_PRELOAD`,
/// `GIT_PAGER` and many others can. By convention, lower-case names are local to a shell script.
pub fn is_harmless_variable(name: &str) -> bool {
    let is_own = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    is_own && !name.starts_with("npm_") && !name.ends_with("_proxy")
        || name.starts_with("LC_")
        || is_in("CI COLUMNS LANG NO_COLOR TERM TZ", name)
}
