//! Splits the edits to a `CMakeLists.txt` or `meson.build` into those that build the product and
//! those that register tests. Without this, `held` would name a test file that it does not have.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::change::mixed::{SplitFile, side_of};

pub fn split_versions(old: &str, new: &str) -> SplitFile {
    let [old, new] = [old, new].map(statements);
    let (mut held, mut red, mut source_changed, mut tests_changed) =
        (String::new(), String::new(), false, false);
    for (tag, before, after) in
        capture_diff_slices(Algorithm::Patience, &old, &new).iter().map(|it| it.as_tag_tuple())
    {
        let (before, after) = (&old[before], &new[after]);
        // Both ends of a block must go to the same side, so an edit with a block is not divided.
        let has_block = before.iter().chain(after).any(|it| opens_or_closes_a_block(it));
        let is_whole_test = before.iter().chain(after).any(|it| mentions_tests(it));
        let is_test = |it: &&&str| if has_block { is_whole_test } else { mentions_tests(it) };
        if tag == DiffTag::Equal {
            held.extend(after.iter().copied());
            red.extend(after.iter().copied());
            continue;
        }
        let [(old_tests, old_source), (new_tests, new_source)] =
            [before, after].map(|it| it.iter().partition::<Vec<&str>, _>(is_test));
        source_changed |= old_source.iter().chain(&new_source).any(|it| !it.trim().is_empty());
        tests_changed |= !old_tests.is_empty() || !new_tests.is_empty();
        held.extend(new_source.into_iter().chain(old_tests));
        red.extend(old_source.into_iter().chain(new_tests));
    }
    SplitFile { side: side_of(source_changed, tests_changed), held, red }
}

/// The text as runs of whole lines with balanced brackets.
fn statements(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0);
    for line in text.split_inclusive('\n') {
        let code = line.split('#').next().unwrap_or(line);
        depth +=
            code.matches(['(', '[']).count() as isize - code.matches([')', ']']).count() as isize;
        end += line.len();
        if depth <= 0 || end == text.len() {
            found.push(&text[start..end]);
            (start, depth) = (end, 0);
        }
    }
    found
}

fn mentions_tests(statement: &str) -> bool {
    let lower = statement.to_lowercase();
    let mut words = lower.split(|it: char| !it.is_alphabetic());
    words.any(|word| {
        ["test", "tests", "testing", "unittest", "unittests", "gtest", "ctest", "catch"]
            .contains(&word)
    })
}

fn opens_or_closes_a_block(statement: &str) -> bool {
    let word = statement
        .trim_start()
        .split(|it: char| !it.is_alphabetic())
        .next()
        .unwrap_or_default()
        .to_lowercase();
    ["if", "else", "elseif", "elif", "foreach", "while", "function", "macro"]
        .contains(&word.trim_start_matches("end"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FileClass;

    #[test]
    fn a_new_test_stays_out_of_held_and_a_new_source_file_out_of_red() {
        let old = "add_library(cart\n  cart.c)\n";
        let source = "add_library(cart\n  cart.c tax.c)\n";
        let test = "add_executable(tax tests/tax.c)\nadd_test(NAME tax\n  COMMAND tax)\n";
        let split = split_versions(old, &format!("{source}{test}"));
        assert_eq!(
            (split.side, &*split.held, split.red),
            (FileClass::Both, source, format!("{old}{test}"))
        );
    }
}
