//! Follows a test that moved or was retitled.

use crate::TestId;

/// The parts of an id that survive a move: the test's name, without the digits if it is a title in
/// prose, and its case.
pub fn essence(id: &TestId) -> (String, Option<&str>) {
    let is_title = id.case.is_none() && id.name.contains(' ');
    (id.name.replace(|letter: char| is_title && letter.is_ascii_digit(), ""), id.case.as_deref())
}

/// Whether `new` is `old` after one of the `renames` in the source, ignoring case, spaces and
/// underscores.
pub fn follows_rename(old: &TestId, new: &TestId, renames: &[(String, String)]) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['_', ' '], "");
    let whole =
        |id: &TestId| plain(&format!("{}\0{}", id.name, id.case.as_deref().unwrap_or_default()));
    renames.iter().any(|(from, to)| whole(old).replace(&plain(from), &plain(to)) == whole(new))
}

/// How alike two tests' locations are: the length of the common suffix of their suites, then of
/// their paths.
pub fn nearness(one: &TestId, other: &TestId) -> (usize, usize) {
    let suites = one.suite.iter().rev().zip(other.suite.iter().rev()).take_while(|(a, b)| a == b);
    let [one, other] = [one, other].map(|id| id.file.as_deref().unwrap_or_default().bytes().rev());
    (suites.count(), one.zip(other).take_while(|(a, b)| a == b).count())
}
