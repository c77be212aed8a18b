//! The files that a command's arguments name, and what it does to them.

use super::stream_editors::{AWK_VALUED, SED_VALUED};
use super::{Arguments, git, is_in};
use crate::permissions::word::Word;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    /// An argument of a program that is not known here. It may be a file that is read.
    Mention,
    Read,
    /// With all that is in it, if it is a folder.
    ReadTree,
    Write,
    /// Writes to or moves a whole folder.
    WriteTree,
    RemoveTree,
}

const NAMES_ONLY: &str = "\
    [ basename cd dirname du echo exit find ls mkdir popd printf pushd readlink realpath stat test \
    tree type which";
/// What they run is judged by itself.
const WRAPPERS: &str = "command env eval nice nohup sudo time timeout";
const READERS: &str = "\
    . base32 base64 bat cat cmp column comm cut expand fmt fold head hexdump iconv join less more \
    nl od paste pr rev sort source strings tac tail uniq xxd zcat";
const GREP_VALUED: &str = "\
    -e --regexp -f --file -m --max-count -A -B -C --include --exclude --exclude-dir -g --glob -t \
    --type --type-not";

pub fn uses(program: &str, words: &[Word]) -> Vec<(Use, Word)> {
    let arguments = Arguments::of(words, "");
    let operands = &arguments.operands[..];
    match program {
        "grep" | "egrep" | "fgrep" | "rg" | "ag" => searched(program, words),
        "sed" => {
            let arguments = Arguments::of(words, SED_VALUED);
            let files = inputs(&arguments, "-e --expression -f --file");
            let edited = if arguments.has("-i --in-place") { &files[..] } else { &[] };
            [each(Use::Read, &files), each(Use::Write, edited)].concat()
        }
        "awk" | "gawk" | "mawk" => {
            each(Use::Read, &inputs(&Arguments::of(words, AWK_VALUED), "-f"))
        }
        "jq" => each(Use::Read, &inputs(&Arguments::of(words, "-f"), "-f")),
        "diff" | "tar" | "zip" => each(Use::ReadTree, operands),
        "rm" if arguments.has("-r -R --recursive") => each(Use::RemoveTree, operands),
        "rm" | "rmdir" | "unlink" | "shred" | "tee" | "touch" | "truncate" | "chmod" | "chown" => {
            each(Use::Write, operands)
        }
        "cp" | "mv" | "ln" | "install" | "rsync" => copied(program, words),
        "dd" => {
            let named = |key| operands.iter().filter(move |it| it.text.starts_with(key));
            let read = named("if=").map(|word| (Use::Read, word.tail(3)));
            read.chain(named("of=").map(|word| (Use::Write, word.tail(3)))).collect()
        }
        "sort" => {
            let arguments = Arguments::of(words, "-o --output -k -t");
            let written = arguments.values("-o --output").map(|it| (Use::Write, it.clone()));
            written.chain(each(Use::Read, &arguments.operands)).collect()
        }
        "find" if words.iter().any(|word| word.text == "-delete") => deleted_by_find(words),
        "git" => used_by_git(words),
        _ if is_in(READERS, program) => each(Use::Read, operands),
        _ if is_in(NAMES_ONLY, program) || is_in(WRAPPERS, program) => Vec::new(),
        _ => {
            let values = arguments.options.iter().flat_map(|(_, value)| value);
            // `@file` is how curl and compilers name one.
            let path = |word: &Word| word.tail(word.text.find('@').map_or(0, |at| at + 1));
            operands.iter().chain(values).map(|word| (Use::Mention, path(word))).collect()
        }
    }
}

fn each(used: Use, words: &[Word]) -> Vec<(Use, Word)> {
    words.iter().map(|word| (used, word.clone())).collect()
}

/// The files of a program whose first operand is a script, unless one of `script_options` is.
fn inputs(arguments: &Arguments, script_options: &str) -> Vec<Word> {
    let has_option = arguments.values(script_options).next().is_some();
    let files = if has_option { &arguments.operands } else { arguments.after_first() };
    files.iter().chain(arguments.values("-f --file")).cloned().collect()
}

fn searched(program: &str, words: &[Word]) -> Vec<(Use, Word)> {
    let arguments = Arguments::of(words, GREP_VALUED);
    let files = inputs(&arguments, "-e --regexp -f --file");
    if !is_in("rg ag", program) && !arguments.has("-r -R -d --recursive --dereference-recursive") {
        each(Use::Read, &files)
    } else if files.is_empty() {
        vec![(Use::ReadTree, Word::new("."))]
    } else {
        each(Use::ReadTree, &files)
    }
}

fn copied(program: &str, words: &[Word]) -> Vec<(Use, Word)> {
    let arguments = Arguments::of(words, "-t --target-directory");
    let named = arguments.values("-t --target-directory").next();
    let last = arguments.operands.split_last();
    let Some((target, sources)) = named.map(|it| (it, &arguments.operands[..])).or(last) else {
        return Vec::new();
    };
    let mut uses = each(Use::ReadTree, sources);
    uses.push((Use::Write, target.clone()));
    // The target may be a folder.
    let inside = |source: &Word| Some(Word::new(format!("{}/{}", target.text, source.program()?)));
    uses.extend(sources.iter().filter_map(inside).map(|path| (Use::Write, path)));
    if program == "mv" {
        uses.extend(each(Use::WriteTree, sources));
    }
    uses
}

fn deleted_by_find(words: &[Word]) -> Vec<(Use, Word)> {
    let count = words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count();
    let is_narrowed = words.iter().any(|it| is_in("-name -iname -path -regex -empty", &it.text));
    let used = if is_narrowed { Use::WriteTree } else { Use::RemoveTree };
    if count == 0 { vec![(used, Word::new("."))] } else { each(used, &words[..count]) }
}

fn used_by_git(words: &[Word]) -> Vec<(Use, Word)> {
    let git = git::split(words);
    let operands = Arguments::of(git.after_first(), "").operands;
    // As in `HEAD:path`.
    let path = |word: &Word| word.tail(word.text.find(':').map_or(0, |at| at + 1));
    let paths: Vec<_> = operands.iter().map(path).collect();
    match git.first() {
        "grep" => searched("rg", git.after_first()),
        "show" | "diff" | "log" | "blame" | "cat-file" => each(Use::Mention, &paths),
        "rm" | "mv" | "restore" | "checkout" => each(Use::WriteTree, &paths),
        _ => Vec::new(),
    }
}
