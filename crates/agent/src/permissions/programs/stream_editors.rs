//! Tells whether a `sed` or `awk` script only filters text, since such scripts can also write files
//! and run commands.

use super::Arguments;
use crate::permissions::word::ShellWord;

pub const SED_VALUED: &str = "-e --expression -f --file -l --line-length";
pub const AWK_VALUED: &str = "-F -v -f";

pub fn sed_only_prints(words: &[ShellWord]) -> bool {
    let arguments = Arguments::of(words, SED_VALUED);
    let mut scripts: Vec<_> = arguments.values("-e --expression").collect();
    if scripts.is_empty() {
        scripts.extend(arguments.operands.first());
    }
    let is_plain = |option: &str| {
        super::is_in("-n -E -r -s -u -z -e --expression --quiet --silent --regexp-extended", option)
    };
    arguments.options.iter().all(|(option, _)| is_plain(option))
        && scripts.iter().all(|script| script.literal().and_then(skip_printing_commands).is_some())
}

/// Returns `Some` if a `sed` script has only addresses, commands that print or edit the stream, and
/// `s` commands that neither write nor execute.
fn skip_printing_commands(script: &str) -> Option<()> {
    let mut rest = script.chars();
    while let Some(next) = rest.next() {
        match next {
            '/' => skip_past('/', true, &mut rest)?,
            's' => {
                let delimiter = rest.next().filter(|it| "/|#,:@!".contains(*it))?;
                skip_past(delimiter, true, &mut rest)?;
                skip_past(delimiter, false, &mut rest)?;
            }
            _ if next.is_ascii_digit() || " \n\t,;$!~+{}=pPdDqQnNlgGhHxI".contains(next) => {}
            _ => return None,
        }
    }
    Some(())
}

/// Advances past the next `delimiter`. Returns `None` for a delimiter inside brackets, which
/// versions of `sed` read differently.
fn skip_past(delimiter: char, is_regex: bool, rest: &mut std::str::Chars) -> Option<()> {
    let mut open_brackets = 0;
    loop {
        match rest.next()? {
            '\\' if open_brackets == 0 => drop(rest.next()),
            next if next == delimiter => return (open_brackets == 0).then_some(()),
            '[' if is_regex => {
                open_brackets += 1;
                // A `]` right after `[` or `[^` is a member of the set, and does not close it.
                open_brackets +=
                    usize::from(rest.as_str().trim_start_matches('^').starts_with(']'));
            }
            ']' => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
    }
}

pub fn awk_only_prints(words: &[ShellWord]) -> bool {
    let arguments = Arguments::leading(words, AWK_VALUED);
    let only_prints = |program: &str| {
        let after_print = program.split_once("print").map_or("", |(_, rest)| rest);
        !["system", "getline", "@", "ARGV", "\\\n"].iter().any(|word| program.contains(word))
            && !after_print.contains(['>', '|'])
    };
    arguments.options.iter().all(|(option, _)| option == "-F" || option == "-v")
        && arguments.operands.first().and_then(ShellWord::literal).is_some_and(only_prints)
}

pub fn awk_runs_commands(words: &[ShellWord]) -> bool {
    let program = Arguments::leading(words, AWK_VALUED).first().replace(' ', "").replace("||", "");
    let pipes_out = program.split_once("print").is_some_and(|(_, rest)| {
        let outside_strings = rest.split('"').step_by(2);
        outside_strings.into_iter().any(|code| code.ends_with('|'))
    });
    program.contains("system(") || program.contains("|getline") || pipes_out
}
