//! Tells whether a change only adds to the tests, in a way that cannot keep an old line from running.

use std::sync::LazyLock;

use regex::Regex;
use similar::{ChangeTag, TextDiff};

use super::texts::ChangedTexts;
use crate::text::pattern;
use crate::{ChangedFile, FileEditKind};

/// Whether some test file is edited, and each edited one keeps and still reaches all its lines.
pub fn are_the_only_edits(files: &[ChangedFile], texts: &ChangedTexts) -> bool {
    let edited = files.iter().filter(|it| it.side.has_tests() && it.edit != FileEditKind::Added);
    let mut versions = edited.map(|it| texts.of(&it.path)).peekable();
    versions.peek().is_some() && versions.all(|[old, new]| only_adds(old, new))
}

fn only_adds(old: &str, new: &str) -> bool {
    /// What could jump over, hide or redefine the lines around it. A comment on one line is harmless.
    static DIVERTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(if|else|while|for|switch|return|goto|break|continue|try|signal|sigaction)\b|exit|jmp|skip|ignore|#\s*(define|undef)|/\*([^*]|\*[^/])*$|\\\s*$",
        )
    });
    let is_harmless = |change: similar::Change<&str>| match change.tag() {
        ChangeTag::Equal => true,
        ChangeTag::Insert => {
            !DIVERTS.is_match(change.value()) && !change.value().trim_start().starts_with("#if")
        }
        ChangeTag::Delete => false,
    };
    let mut diff = TextDiff::configure();
    !old.is_empty()
        && diff
            .timeout(std::time::Duration::from_secs(2))
            .diff_lines(old, new)
            .iter_all_changes()
            .all(is_harmless)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_straight_line_code_is_a_harmless_addition() {
        for (added, expected) in [
            ("it.hooks = hooks; /* needed */", true),
            ("return 0;", false),
            ("if (0)", false),
            ("#ifdef NEVER", false),
            ("/* off", false),
            ("#define check(x)", false),
            ("_exit(0);", false),
        ] {
            assert_eq!(
                only_adds("start();\ncheck(it);\n", &format!("start();\n{added}\ncheck(it);\n")),
                expected,
                "{added}"
            );
        }
        assert!(!only_adds("start();\ncheck(it);\n", "start();\n"));
    }
}
