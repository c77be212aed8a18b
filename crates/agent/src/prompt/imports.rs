//! Finds the files that an instruction file imports with `@path`, as Claude Code's files do.

/// The paths that `markdown` names after an `@`, outside code. Many are no files, such as `@team`.
pub(super) fn named_in(markdown: &str) -> Vec<&str> {
    let prose = markdown.split("```").step_by(2).flat_map(|text| text.lines());
    let words = prose.flat_map(|line| line.split('`').step_by(2)).flat_map(str::split_whitespace);
    let paths = words.filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
    paths
        .map(|path| path.trim_end_matches(['.', ',', ';', ':', ')', '!', '?']))
        .filter(|it| !it.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_is_a_word_that_starts_with_an_at_sign_outside_code() {
        for (markdown, expected) in [
            ("See @README.md, and (@docs/a.md).", &["README.md", "docs/a.md"][..]),
            ("- @~/mine.md\n@../up.md", &["~/mine.md", "../up.md"]),
            ("Write to me@example.org about `@types/node`.", &[]),
            ("```py\n@cache.py\n```\n@after.md", &["after.md"]),
        ] {
            assert_eq!(named_in(markdown), expected, "{markdown}");
        }
    }
}
