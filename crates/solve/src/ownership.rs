//! Decides which worker's assignment owns a path, and in which order assignments can run.

use std::path::{Component, Path, PathBuf};

use proofmark_gate::review::Assignment;

/// Normalizes a path relative to the repository's root, which itself becomes `.`. Returns `None`
/// for a path that is absolute or blank, or contains `..` or a wildcard.
pub fn normalize(path: &str) -> Option<String> {
    let named = Path::new(path.trim()).components().filter(|part| *part != Component::CurDir);
    let names = named.map(|part| matches!(part, Component::Normal(_)).then_some(part));
    let normalize = names.collect::<Option<PathBuf>>()?.to_string_lossy().into_owned();
    let is_literal = !path.trim().is_empty() && !path.contains(['*', '?']);
    is_literal.then(|| if normalize.is_empty() { ".".into() } else { normalize })
}

/// Normalizes a path in place, or returns a message that says what is wrong with it.
pub fn normalize_in_place(path: &mut String) -> Result<(), String> {
    let problem =
        || format!("{path:?} is not a path from the repository's root, with no wildcard.");
    *path = normalize(path).ok_or_else(problem)?;
    Ok(())
}

fn holds(folder: &str, path: &Path) -> bool {
    folder == "." || path.starts_with(folder)
}

pub fn overlap(one: &str, other: &str) -> bool {
    holds(one, other.as_ref()) || holds(other, one.as_ref())
}

pub fn owner<'a>(assignments: &'a [Assignment], path: &Path) -> Option<&'a Assignment> {
    assignments.iter().find(|it| it.paths.iter().any(|owned| holds(owned, path)))
}

/// The assignments that own `path` or anything under it.
pub fn overlapping<'a>(
    assignments: &'a [Assignment],
    path: &str,
) -> impl Iterator<Item = &'a Assignment> {
    assignments.iter().filter(move |it| it.paths.iter().any(|owned| overlap(owned, path)))
}

/// Groups the assignments' indexes into waves. Each wave can start once the earlier ones are done.
/// Assignments whose dependencies are circular or unknown are left out.
pub fn waves(assignments: &[Assignment]) -> Vec<Vec<usize>> {
    let mut waves: Vec<Vec<usize>> = Vec::new();
    loop {
        let placed = waves.concat();
        let is_done = |name: &String| placed.iter().any(|&index| assignments[index].name == *name);
        let ready = (0..assignments.len()).filter(|index| {
            !placed.contains(index) && assignments[*index].after.iter().all(is_done)
        });
        match ready.collect::<Vec<_>>() {
            none if none.is_empty() => return waves,
            wave => waves.push(wave),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_literal_and_inside_the_repository() {
        for (path, tidied) in [
            ("./src//a/", Some("src/a")),
            ("./", Some(".")),
            ("app/[id]/page.tsx", Some("app/[id]/page.tsx")),
            ("src/../..", None),
            ("/src", None),
            ("src/**", None),
            (" ", None),
        ] {
            assert_eq!(normalize(path).as_deref(), tidied, "{path}");
        }
    }

    #[test]
    fn paths_overlap_by_whole_names() {
        assert!(overlap("src", "src/a.py") && overlap("src/a.py", ".") && overlap("a", "a"));
        assert!(!overlap("src", "src2") && !overlap("src/a.py", "src/a.pyi"));
    }
}
