//! Tells code from comments by file extension alone, for languages that have no tree-sitter grammar
//! here.

use std::path::Path;

/// Extensions of code files, grouped by their line comment marker. Those with `//` also have
/// `/* */`.
const CODE: [(&str, &str); 3] = [
    (
        "//",
        "c h cc cpp cxx hpp hh m mm java kt scala groovy cs swift dart php zig go rs vue svelte \
            js jsx mjs cjs ts tsx mts cts",
    ),
    ("#", "py pyx rb sh bash zsh pl pm ex exs r jl nim tcl ps1 awk bats"),
    ("--", "lua hs elm"),
];

const DATA: [(&str, &str); 3] =
    [("#", "toml yaml yml ini cfg conf mk cmake properties"), ("--", "sql"), ("//", "proto jsonc")];

fn comment_mark(table: &[(&'static str, &str)], path: &Path) -> Option<&'static str> {
    let extension = path.extension()?.to_str()?.to_lowercase();
    let has_it = |(_, all): &&(&str, &str)| all.split_whitespace().any(|it| it == extension);
    table.iter().find(has_it).map(|(mark, _)| *mark)
}

/// Whether the file's extension is that of program code, as opposed to data.
pub fn is_code(path: &Path) -> bool {
    comment_mark(&CODE, path).is_some()
}

/// The lines of `text` with comments removed. A file of an unknown type is taken to have no
/// comments.
pub fn code_lines(path: &Path, text: &str) -> Vec<String> {
    let is_script = text.starts_with("#!") || path.ends_with("Makefile");
    let mark = comment_mark(&CODE, path).or(comment_mark(&DATA, path)).or(is_script.then_some("#"));
    let Some(mark) = mark else { return text.lines().map(String::from).collect() };
    let mut is_in_block = false;
    let code = |line: &str| {
        let (mut code, mut quote, mut rest) = (String::new(), None, line);
        while let Some(letter) = rest.chars().next() {
            // `#` starts a comment only after white space, and not in `$#` or `a#b`.
            let may_start = mark != "#" || code.chars().last().is_none_or(char::is_whitespace);
            let mut length = letter.len_utf8();
            match quote {
                None if is_in_block && rest.starts_with("*/") => (is_in_block, length) = (false, 2),
                None if is_in_block => {}
                None if mark == "//" && rest.starts_with("/*") => (is_in_block, length) = (true, 2),
                None if may_start && rest.starts_with(mark) && !rest.starts_with("#!") => break,
                _ => {
                    let is_mark = "\"'`".contains(letter) && !code.ends_with('\\');
                    if is_mark && quote.is_none_or(|open| open == letter) {
                        quote = quote.xor(Some(letter));
                    }
                    code.push(letter);
                }
            }
            rest = &rest[length..];
        }
        code.trim_end().to_owned()
    };
    text.lines().map(code).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_what_only_looks_like_one_stays() {
        for (path, text, code) in [
            ("a.c", "f(\"//\"); // why\n/* one\ntwo */ g();", "f(\"//\");\n\n g();"),
            ("a.sh", "echo $# '# a' # why\n# all", "echo $# '# a'\n"),
            ("run", "#!/bin/sh\n# why", "#!/bin/sh\n"),
            ("a.txt", "# a title", "# a title"),
        ] {
            assert_eq!(code_lines(path.as_ref(), text).join("\n"), code);
        }
    }
}
