//! Finds the files that a command's arguments name, and what the command does to each.

use super::stream_editors::{AWK_VALUED, SED_VALUED};
use super::{Arguments, git, is_in};
use crate::permissions::word::ShellWord;

/// What a command does to a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileUse {
    /// The word is an argument of an unknown program, which may read it as a file.
    Mention,
    Read,
    /// Reads a file, or a folder and everything in it.
    ReadTree,
    Write,
    /// Writes to or moves a whole folder.
    WriteTree,
    RemoveTree,
}

/// Programs that use a file's name or metadata, and never its content.
const NAMES_ONLY: &str = "\
    [ basename cd dirname du echo exit find ls mkdir popd printf pushd readlink realpath stat test \
    tree type which";
/// Programs whose arguments are another command, which is checked separately.
const WRAPPERS: &str = "command env eval nice nohup sudo time timeout";
const READERS: &str = "\
    . base32 base64 bat cat cmp column comm cut expand fmt fold head hexdump iconv join less more \
    nl od paste pr rev sort source strings tac tail uniq xxd zcat";
const GREP_VALUED: &str = "\
    -e --regexp -f --file -m --max-count -A -B -C --include --exclude --exclude-dir -g --glob -t \
    --type --type-not";

pub fn uses(program: &str, words: &[ShellWord]) -> Vec<(FileUse, ShellWord)> {
    let arguments = Arguments::of(words, "");
    let operands = &arguments.operands[..];
    match program {
        "grep" | "egrep" | "fgrep" | "rg" | "ag" => searched(program, words),
        "sed" => {
            let arguments = Arguments::of(words, SED_VALUED);
            let files = inputs(&arguments, "-e --expression -f --file");
            let edited = if arguments.has("-i --in-place") { &files[..] } else { &[] };
            [each(FileUse::Read, &files), each(FileUse::Write, edited)].concat()
        }
        "awk" | "gawk" | "mawk" => {
            each(FileUse::Read, &inputs(&Arguments::of(words, AWK_VALUED), "-f"))
        }
        "jq" => each(FileUse::Read, &inputs(&Arguments::of(words, "-f"), "-f")),
        "diff" | "tar" | "zip" => each(FileUse::ReadTree, operands),
        "rm" if arguments.has("-r -R --recursive") => each(FileUse::RemoveTree, operands),
        "rm" | "rmdir" | "unlink" | "shred" | "tee" | "touch" | "truncate" | "chmod" | "chown" => {
            each(FileUse::Write, operands)
        }
        "cp" | "mv" | "ln" | "install" | "rsync" => copied(program, words),
        "dd" => {
            let named = |key| operands.iter().filter(move |it| it.text.starts_with(key));
            let read = named("if=").map(|word| (FileUse::Read, word.tail(3)));
            read.chain(named("of=").map(|word| (FileUse::Write, word.tail(3)))).collect()
        }
        "sort" => {
            let arguments = Arguments::of(words, "-o --output -k -t");
            let written = arguments.values("-o --output").map(|it| (FileUse::Write, it.clone()));
            written.chain(each(FileUse::Read, &arguments.operands)).collect()
        }
        "find" if words.iter().any(|word| word.text == "-delete") => deleted_by_find(words),
        "git" => used_by_git(words),
        _ if is_in(READERS, program) => each(FileUse::Read, operands),
        _ if is_in(NAMES_ONLY, program) || is_in(WRAPPERS, program) => Vec::new(),
        _ => {
            let values = arguments.options.iter().flat_map(|(_, value)| value);
            // curl and compilers name a file as `@file`.
            let path = |word: &ShellWord| word.tail(word.text.find('@').map_or(0, |at| at + 1));
            operands.iter().chain(values).map(|word| (FileUse::Mention, path(word))).collect()
        }
    }
}

fn each(used: FileUse, words: &[ShellWord]) -> Vec<(FileUse, ShellWord)> {
    words.iter().map(|word| (used, word.clone())).collect()
}

/// The input files of a program such as `sed`, whose first operand is a script unless one of
/// `script_options` gives the script.
fn inputs(arguments: &Arguments, script_options: &str) -> Vec<ShellWord> {
    let has_option = arguments.values(script_options).next().is_some();
    let files = if has_option { &arguments.operands } else { arguments.after_first() };
    files.iter().chain(arguments.values("-f --file")).cloned().collect()
}

fn searched(program: &str, words: &[ShellWord]) -> Vec<(FileUse, ShellWord)> {
    let arguments = Arguments::of(words, GREP_VALUED);
    let files = inputs(&arguments, "-e --regexp -f --file");
    if !is_in("rg ag", program) && !arguments.has("-r -R -d --recursive --dereference-recursive") {
        each(FileUse::Read, &files)
    } else if files.is_empty() {
        vec![(FileUse::ReadTree, ShellWord::new("."))]
    } else {
        each(FileUse::ReadTree, &files)
    }
}

fn copied(program: &str, words: &[ShellWord]) -> Vec<(FileUse, ShellWord)> {
    let arguments = Arguments::of(words, "-t --target-directory");
    let named = arguments.values("-t --target-directory").next();
    let last = arguments.operands.split_last();
    let Some((target, sources)) = named.map(|it| (it, &arguments.operands[..])).or(last) else {
        return Vec::new();
    };
    let mut uses = each(FileUse::ReadTree, sources);
    uses.push((FileUse::Write, target.clone()));
    // The target may be a folder, so also count a write to each source's name inside it.
    let inside =
        |source: &ShellWord| Some(ShellWord::new(format!("{}/{}", target.text, source.program()?)));
    uses.extend(sources.iter().filter_map(inside).map(|path| (FileUse::Write, path)));
    if program == "mv" {
        uses.extend(each(FileUse::WriteTree, sources));
    }
    uses
}

fn deleted_by_find(words: &[ShellWord]) -> Vec<(FileUse, ShellWord)> {
    let count = words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count();
    let is_narrowed = words.iter().any(|it| is_in("-name -iname -path -regex -empty", &it.text));
    let used = if is_narrowed { FileUse::WriteTree } else { FileUse::RemoveTree };
    if count == 0 { vec![(used, ShellWord::new("."))] } else { each(used, &words[..count]) }
}

fn used_by_git(words: &[ShellWord]) -> Vec<(FileUse, ShellWord)> {
    let git = git::split(words);
    let operands = Arguments::of(git.after_first(), "").operands;
    // Strip the revision from an operand such as `HEAD:path`.
    let path = |word: &ShellWord| word.tail(word.text.find(':').map_or(0, |at| at + 1));
    let paths: Vec<_> = operands.iter().map(path).collect();
    match git.first() {
        "grep" => searched("rg", git.after_first()),
        "show" | "diff" | "log" | "blame" | "cat-file" => each(FileUse::Mention, &paths),
        "rm" | "mv" | "restore" | "checkout" => each(FileUse::WriteTree, &paths),
        _ => Vec::new(),
    }
}
