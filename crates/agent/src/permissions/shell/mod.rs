//! From shell text to a flat list of what it would do. Syntax that is not known here is an error.

mod heredoc;
mod statements;
mod tree;
mod words;

use std::collections::BTreeMap;

use super::word::Word;

/// Linux passes no longer argument to `bash -c`.
pub const MAX_BYTES: usize = (128 << 10) - 1;
/// In nodes of the syntax tree. Each `&&` is one, and each `$(…)` two or three.
pub const MAX_DEPTH: usize = 200;

/// Variables whose values are known.
pub type Variables = BTreeMap<&'static str, String>;

#[derive(Debug, PartialEq)]
pub enum Step {
    /// A simple command. It has at least one word.
    Command(Vec<Word>),
    Reads(Word),
    Writes(Word),
    Sets(String),
    /// Arithmetic or indirection, in which bash runs commands that a variable's value spells.
    Evaluates,
    /// From here on, an earlier `cd` may have failed or been undone.
    FolderUncertain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    Syntax,
    TooLarge,
}

type Result<T = ()> = std::result::Result<T, Error>;

/// The steps in the order in which they would run.
pub fn parse(source: &str, variables: &Variables) -> Result<Vec<Step>> {
    let tree = tree::parse(source)?;
    let mut walker = Walker { source, variables, steps: Vec::new(), folder_changes: 0 };
    walker.statement(tree.root_node(), &[])?;
    Ok(walker.steps)
}

struct Walker<'a> {
    source: &'a str,
    variables: &'a Variables,
    steps: Vec<Step>,
    folder_changes: usize,
}

impl<'a> Walker<'a> {
    fn text(&self, node: tree_sitter::Node) -> &'a str {
        &self.source[node.byte_range()]
    }
}

fn require(holds: bool) -> Result {
    holds.then_some(()).ok_or(Error::Syntax)
}

fn children(node: tree_sitter::Node) -> Vec<tree_sitter::Node> {
    node.children(&mut node.walk()).collect()
}

fn named_children(node: tree_sitter::Node) -> Vec<tree_sitter::Node> {
    node.named_children(&mut node.walk()).collect()
}

/// The characters that no backslash escapes, with their offsets.
fn unescaped(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut characters = text.char_indices();
    std::iter::from_fn(move || {
        loop {
            match characters.next()? {
                (_, '\\') => characters.next()?,
                plain => return Some(plain),
            };
        }
    })
}

/// Whether text that the parser took for plain holds a command, as it does in a few places.
fn hides_command(text: &str) -> bool {
    let text = text.replace("\\\n", "");
    let opens = |at: usize| ["`", "$(", "$[", "${"].iter().any(|it| text[at..].starts_with(it));
    unescaped(&text).any(|(at, _)| opens(at))
}
