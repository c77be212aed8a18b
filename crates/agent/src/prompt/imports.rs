//! Finds the files that an instruction file imports with `@path`, as Claude Code's files do.

/// The paths that `markdown` names after an `@`, outside code. Many are no files, such as `@team`.
pub(super) fn named_in(markdown: &str) -> Vec<&str> {
    let prose = markdown.split("```").step_by(2).flat_map(|text| text.lines());
    let words = prose.flat_map(|line| line.split('`').step_by(2)).flat_map(str::split_whitespace);
    let paths = words.filter_map(|word| {
        word.trim_start_matches(['(', '*', '_']).strip_prefix('@')?.split('#').next()
    });
    paths
        .map(|path| path.trim_end_matches(['.', ',', ';', ':', ')', '!', '?', '*', '_']))
        .filter(|it| !it.is_empty())
        .collect()
}

/// Whether `path` is surely meant as a file, and not as a person or a package.
pub(super) fn is_meant_as_a_file(path: &str) -> bool {
    path.starts_with(['.', '~', '/'])
        || [".md", ".txt", "\\"].iter().any(|it| path.to_lowercase().ends_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_is_a_word_that_starts_with_an_at_sign_outside_code() {
        for (markdown, expected) in [
            ("See @README.md, and (@docs/a.md).", &["README.md", "docs/a.md"][..]),
            ("- @~/mine.md\n@../up.md", &["~/mine.md", "../up.md"]),
            ("**@bold.md** @a.md#part", &["bold.md", "a.md"]),
            ("Write to me@example.org about `@types/node`.", &[]),
            ("```py\n@cache.py\n```\n@after.md", &["after.md"]),
        ] {
            assert_eq!(named_in(markdown), expected, "{markdown}");
        }
    }
}
