//! Finds the images that a user's message names, and reads them.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use proofmark_exec::{self as exec, Sandbox};
use proofmark_model::Image;
use regex::Regex;
use reqwest::Url;

use crate::permissions::{Decision, Permissions, ProjectPaths, Refusal, ToolAction};

const MAX_IMAGES: usize = 10;

/// Each image file that `message` names, or why it cannot be sent.
pub(crate) fn mentioned_in(
    message: &str,
    sandbox: &Sandbox,
    permissions: &Permissions,
) -> Vec<Result<Image, String>> {
    let mut mentions = mentions(message, &|path| resolved(path, sandbox).is_file());
    let mut seen = HashSet::new();
    mentions.retain(|it| seen.insert(it.path.clone()));
    let images = mentions.iter().filter_map(|it| {
        let image = read(it, sandbox, permissions)?;
        Some(image.map_err(|problem| format!("{} {problem}, so it is not sent.", it.path)))
    });
    let mut images: Vec<_> = images.take(MAX_IMAGES + 1).collect();
    if let Some(excess) = images.get_mut(MAX_IMAGES) {
        *excess = Err(format!("Only the first {MAX_IMAGES} images of a message are sent."));
    }
    images
}

/// The path of an image, as a message has it.
#[derive(Debug, PartialEq)]
struct Mention {
    path: String,
    /// Whether it has an `@`. Without one, a name that is no file is just a word.
    is_explicit: bool,
}

/// A terminal pastes a dropped file in quotes, with escaped spaces, or as a `file://` address. Code
/// blocks are skipped, since they hold logs and attached files, and not the user's words.
fn mentions(message: &str, is_file: &dyn Fn(&str) -> bool) -> Vec<Mention> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        // Only ASCII spaces end a path, since macOS puts another kind in a screenshot's name.
        let kind = r"\.(?i:png|jpe?g|gif|webp)";
        let forms = format!(
            r#""([^"\n]+{kind})"|'((?:'\\''|[^'\n])+{kind})'|((?:\\.|[^ \t\n"'`(])+{kind})\b"#
        );
        Regex::new(&format!(r"(?:^|[ \t\n(`])(@?)(?:{forms})")).expect("the pattern is valid")
    });
    // Compiling the pattern would slow every start, and few messages name an image.
    if !may_name_an_image(message) {
        return Vec::new();
    }
    let mention = |line: &str, found: regex::Captures| {
        let path = match (found.get(2).or(found.get(3)), found.get(4)) {
            (Some(quoted), _) => quoted.as_str().replace(r"'\''", "'"),
            (_, bare) => match full_path_ending(&line[..bare?.end()], is_file) {
                Some(whole) => whole.into(),
                None => shlex::split(bare?.as_str())?.pop()?,
            },
        };
        let file = Url::parse(&path)
            .ok()
            .filter(|it| it.scheme() == "file")
            .and_then(|it| it.to_file_path().ok());
        let path = file.map_or(path, |it| it.to_string_lossy().into());
        Some(Mention { path, is_explicit: !found[1].is_empty() })
    };
    let lines = message.split("```").step_by(2).flat_map(str::lines);
    lines
        .flat_map(|line| PATH.captures_iter(line).filter_map(move |found| mention(line, found)))
        .collect()
}

pub fn may_name_an_image(text: &str) -> bool {
    let lower = text.to_lowercase();
    [".png", ".jpg", ".jpeg", ".gif", ".webp"].iter().any(|kind| lower.contains(kind))
}

/// The full path of a file with which `text` ends, even if its spaces are not quoted.
fn full_path_ending<'t>(text: &'t str, is_file: &dyn Fn(&str) -> bool) -> Option<&'t str> {
    const MAX_WORDS: usize = 10;
    let starts = text.rmatch_indices([' ', '@']).map(|(at, _)| at + 1).chain([0]).take(MAX_WORDS);
    starts.map(|at| &text[at..]).find(|it| it.starts_with(['/', '~']) && is_file(it))
}

fn resolved(path: &str, sandbox: &Sandbox) -> PathBuf {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => sandbox.cwd().join(path),
    }
}

fn read(
    mention: &Mention,
    sandbox: &Sandbox,
    permissions: &Permissions,
) -> Option<Result<Image, String>> {
    let path = resolved(&mention.path, sandbox);
    let decision = permissions.permit(&ToolAction::Read(path.clone()), &ProjectPaths::of(sandbox));
    if let Decision::Deny(_) | Decision::Ask(Refusal { rule: Some(_), .. }) = decision {
        return Some(Err("may not be read, by your permission rules".into()));
    }
    // A screenshot is often in a folder that the sandbox hides. A file in the project is read
    // inside it, since it may be a link that someone else made.
    let limit = 2 * Image::MAX_BYTES as u64;
    let bytes = match path.starts_with(sandbox.root()) {
        true => sandbox.read(&path, limit),
        false => read_outside(&path, limit),
    };
    match bytes {
        Ok(bytes) => Some(Image::new(&mention.path, &bytes).map_err(|problem| problem.to_string())),
        Err(exec::Error::NotFound(_)) => mention.is_explicit.then(|| Err("does not exist".into())),
        Err(error) => Some(Err(format!("cannot be read ({error})"))),
    }
}

fn read_outside(path: &Path, limit: u64) -> exec::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if !path.is_file() {
        return Err(exec::Error::NotFound(path.display().to_string()));
    }
    let read = fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| exec::Error::Request(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_as_people_type_it_and_terminals_paste_it() {
        for (message, expected) in [
            ("See @docs/a.png, then b.JPG.", &["@docs/a.png", "b.JPG"][..]),
            (
                r#"@"my shot.png" or '/tmp/Screen Shot.jpeg'"#,
                &["@my shot.png", "/tmp/Screen Shot.jpeg"],
            ),
            (r"It's /tmp/Screen\ Shot\ \(2\).webp", &["/tmp/Screen Shot (2).webp"]),
            ("/tmp/at\\ 1.02\u{202f}PM.png", &["/tmp/at 1.02\u{202f}PM.png"]),
            (
                r"'/tmp/it'\''s (1).png' and /tmp/my shot.png",
                &["/tmp/it's (1).png", "/tmp/my shot.png"],
            ),
            (" file:///tmp/a%20b.gif ", &["/tmp/a b.gif"]),
            ("a.pngquant\n```\n/home/me/private.png\n```", &[]),
        ] {
            let shown =
                |it: &Mention| format!("{}{}", if it.is_explicit { "@" } else { "" }, it.path);
            assert_eq!(
                Vec::from_iter(mentions(message, &|it| it == "/tmp/my shot.png").iter().map(shown)),
                expected,
                "{message}"
            );
        }
    }
}
