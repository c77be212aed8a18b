//! Tests that the README and the docs agree with the binary.

mod examples;
mod help;
mod links;
mod reference;
mod walkthroughs;

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TextMergeStream};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A Markdown file of this repository.
struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let path = Path::new(ROOT).join(path);
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    /// Every Markdown file in the repository's root and in `docs/`.
    fn all() -> Vec<Self> {
        let folders = [".", "docs"].map(|folder| Path::new(ROOT).join(folder).read_dir().unwrap());
        let paths = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(Self::read).collect()
    }

    fn events(&self) -> impl Iterator<Item = Event<'_>> {
        TextMergeStream::new(Parser::new_ext(&self.text, Options::ENABLE_TABLES))
    }

    /// The language and the text of each fenced block.
    fn blocks(&self) -> Vec<(String, String)> {
        let events: Vec<_> = self.events().collect();
        let block = |pair: &[Event]| match pair {
            [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), Event::Text(text)] => {
                Some((language.to_string(), text.to_string()))
            }
            _ => None,
        };
        events.windows(2).filter_map(block).collect()
    }
}
