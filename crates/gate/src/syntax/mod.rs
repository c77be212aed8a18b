//! Reads source files with tree-sitter, to learn which lines are code and what tests assert.
//!
//! An ecosystem's [`Syntax`] says what each kind of node is. All reasoning is shared.

pub mod assertions;
mod plain;
pub mod statements;
pub mod test_file;

use std::iter;
use std::path::Path;

use tree_sitter::{Language, Node, Parser, Tree};

use crate::ecosystems;
pub use plain::{code_lines, is_code};

/// A larger file is taken for generated, and is not parsed.
const LARGEST_FILE: usize = 1 << 20;

pub trait Syntax: Sync {
    fn grammar(&self, path: &Path) -> Language;

    fn role(&self, file: &Parsed, node: Node) -> Role;

    /// Whether statements outside any function run, as they do when a script is loaded.
    fn runs_top_level(&self) -> bool;

    /// What to put before and after `place` so that running it fails. The file must still build.
    fn failure(&self, file: &Parsed, place: Node, is_expression: bool) -> (String, String);

    /// What `node` defines in a test file.
    fn definition(&self, file: &Parsed, node: Node) -> Option<Definition>;

    /// The assertion that `node` is.
    fn assertion<'t>(&self, file: &'t Parsed, node: Node<'t>) -> Option<Form<'t>>;

    /// What `outer` does with a failure in its child `inner`.
    fn handling(&self, file: &Parsed, outer: Node, inner: Node) -> Option<Handling>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A comment, a docstring, or a test inside a source file.
    NotSource,
    /// It has a `body`, which runs when it is called.
    Function,
    Statement,
    /// A statement that gives a name a value. Outside any function, it defines a constant.
    Assignment,
    /// An import, a type or the like.
    Declaration,
    /// A part of something else.
    Other,
}

pub enum Definition {
    Suite(String),
    Test {
        name: String,
        expects_failure: bool,
    },
    /// A function or a constant that tests may use.
    Helper(String),
}

/// How an assertion is written.
pub enum Form<'t> {
    /// These tokens must be true, as in `assert a == b`.
    Condition(Vec<&'t str>),
    /// Its name says what it compares, as in `assertEqual(a, b)`.
    Matcher { name: String, operands: Vec<Vec<&'t str>> },
    /// It fails whenever it is reached, as `t.Fatal` does.
    Failure,
    /// It can fail, but is not there to check anything, as `unwrap` is.
    Incidental,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    /// The test goes on as if nothing had failed.
    Swallows,
    /// The test passes only if something fails.
    ExpectsFailure,
}

/// One file's text and tree.
pub struct Parsed {
    pub syntax: &'static dyn Syntax,
    pub text: String,
    tree: Tree,
}

impl Parsed {
    /// `None` for a language with no grammar here, and for a very large file.
    pub fn new(path: &Path, text: &str) -> Option<Self> {
        let syntax = ecosystems::of_file(path)?.syntax().filter(|_| text.len() <= LARGEST_FILE)?;
        let mut parser = Parser::new();
        parser.set_language(&syntax.grammar(path)).ok()?;
        Some(Self { syntax, tree: parser.parse(text, None)?, text: text.to_owned() })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn role(&self, node: Node) -> Role {
        if node.is_named() { self.syntax.role(self, node) } else { Role::Other }
    }

    pub fn text_of(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The text of one of `node`'s fields, which is empty if it has none.
    pub fn field(&self, node: Node, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |field| self.text_of(field))
    }

    /// The words, marks and whole strings of `node`, without its comments.
    pub fn tokens(&self, node: Node) -> Vec<&str> {
        let is_whole =
            |it: Node| it.is_extra() || it.kind().contains("string") || it.kind() == "regex";
        let leaves = walk(node, move |it| !is_whole(it));
        let leaves = leaves.filter(|it| (is_whole(*it) || it.child_count() == 0) && !it.is_extra());
        leaves.map(|it| self.text_of(it)).filter(|it| !it.trim().is_empty()).collect()
    }

    /// The tokens of each argument in a bracketed list.
    pub fn arguments(&self, list: Option<Node>) -> Vec<Vec<&str>> {
        let tokens = list.map(|list| self.tokens(list)).unwrap_or_default();
        let inside = tokens.get(1..tokens.len().saturating_sub(1)).unwrap_or_default();
        let arguments = assertions::split(inside, &[","]).into_iter();
        arguments.filter(|it| !it.is_empty()).map(<[_]>::to_vec).collect()
    }
}

/// `node` and all that is under it, in the order of the text.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    walk(node, |_| true)
}

/// The same, but only below the nodes that it `enters`. It does not recurse, since generated code
/// can nest deeper than a stack allows.
pub fn walk<'t>(
    top: Node<'t>,
    enters: impl Fn(Node<'t>) -> bool,
) -> impl Iterator<Item = Node<'t>> {
    let mut cursor = top.walk();
    iter::successors(Some(top), move |&node| {
        if !(enters(node) && cursor.goto_first_child()) {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return None;
                }
            }
        }
        Some(cursor.node())
    })
}

/// `node`, its parent, and so on.
pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    iter::successors(Some(node), Node::parent)
}
