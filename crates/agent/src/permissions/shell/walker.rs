//! The state of a walk over a shell syntax tree, and the functions that inspect its nodes.
//!
//! The walk itself is in `statements.rs`, `words.rs` and `heredoc.rs`, one file for each part of
//! the grammar.

use tree_sitter::Node;

use super::operation::{ShellOperation, Variables};

/// Walks a syntax tree and collects its operations.
pub(super) struct TreeWalker<'a> {
    pub source: &'a str,
    pub variables: &'a Variables,
    pub operations: Vec<ShellOperation>,
    /// How many `cd` and `pushd` commands have been found so far.
    pub folder_changes: usize,
}

/// The nodes of one simple command. They must be collected, since the grammar puts some of a
/// command's words under its redirections.
#[derive(Default)]
pub(super) struct CommandParts<'t> {
    pub words: Vec<Node<'t>>,
    /// The statements that follow a here-document's opening on the same line, after `|`, `&&` or
    /// `||`.
    pub continuations: Vec<Node<'t>>,
}

impl<'a> TreeWalker<'a> {
    pub(super) fn text(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

pub(super) fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// The characters that no backslash escapes, with their offsets.
pub(super) fn unescaped(text: &str) -> impl Iterator<Item = (usize, char)> {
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

/// Whether `text` holds an unescaped backquote, `$(`, `$[` or `${`. In a few places the grammar
/// treats these as plain text, although bash would run a command there.
pub(super) fn hides_command(text: &str) -> bool {
    let text = text.replace("\\\n", "");
    let opens = |at: usize| ["`", "$(", "$[", "${"].iter().any(|it| text[at..].starts_with(it));
    unescaped(&text).any(|(at, _)| opens(at))
}
