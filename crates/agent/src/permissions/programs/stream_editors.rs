//! `sed` and `awk` filter text, but their little programs can also write files and run commands.

use super::Arguments;
use crate::permissions::word::Word;

pub const SED_VALUED: &str = "-e --expression -f --file -l --line-length";
pub const AWK_VALUED: &str = "-F -v -f";

pub fn sed_only_prints(words: &[Word]) -> bool {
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

/// `None` at anything but an address, a command that prints or edits the stream, or plain `s`.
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

/// Gives up on a delimiter within brackets, where versions of `sed` differ.
fn skip_past(delimiter: char, is_regex: bool, rest: &mut std::str::Chars) -> Option<()> {
    let mut open_brackets = 0;
    loop {
        match rest.next()? {
            '\\' if open_brackets == 0 => drop(rest.next()),
            next if next == delimiter => return (open_brackets == 0).then_some(()),
            '[' if is_regex => {
                open_brackets += 1;
                // A `]` that comes first is a member, and closes nothing.
                open_brackets +=
                    usize::from(rest.as_str().trim_start_matches('^').starts_with(']'));
            }
            ']' => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
    }
}

pub fn awk_only_prints(words: &[Word]) -> bool {
    let arguments = Arguments::leading(words, AWK_VALUED);
    let only_prints = |program: &str| {
        let after_print = program.split_once("print").map_or("", |(_, rest)| rest);
        !["system", "getline", "@", "ARGV", "\\\n"].iter().any(|word| program.contains(word))
            && !after_print.contains(['>', '|'])
    };
    arguments.options.iter().all(|(option, _)| option == "-F" || option == "-v")
        && arguments.operands.first().and_then(Word::literal).is_some_and(only_prints)
}

pub fn awk_runs_commands(words: &[Word]) -> bool {
    let program = Arguments::leading(words, AWK_VALUED).first().replace(' ', "").replace("||", "");
    let pipes_out = program.split_once("print").is_some_and(|(_, rest)| {
        let outside_strings = rest.split('"').step_by(2);
        outside_strings.into_iter().any(|code| code.ends_with('|'))
    });
    program.contains("system(") || program.contains("|getline") || pipes_out
}
