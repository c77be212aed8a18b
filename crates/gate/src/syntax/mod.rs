//! Parses source files with tree-sitter, to find their statements, tests and assertions.
//!
//! Each ecosystem's [`Syntax`] classes the nodes of its grammar. The analysis here is the same for
//! all languages.

pub mod assertions;
mod comments;
pub mod statements;
pub mod test_file;

use std::iter;
use std::path::Path;

use tree_sitter::{Language, Node, Parser, Tree};

use crate::ecosystems;
pub use comments::{code_lines, is_code};

/// A file with more bytes than this is assumed to be generated, and is not parsed.
const LARGEST_FILE: usize = 1 << 20;

/// What the shared analysis needs to know about one language's tree-sitter grammar.
pub trait Syntax: Sync {
    fn grammar(&self, path: &Path) -> Language;

    /// Whether the grammar is for this file, in an ecosystem with several languages.
    fn parses(&self, _path: &Path) -> bool {
        true
    }

    fn role(&self, file: &ParsedFile, node: Node) -> NodeRole;

    /// Whether statements outside any function are executed, as they are when a script is loaded.
    fn runs_top_level(&self) -> bool;

    /// The text to insert before and after `place` so that executing it fails. The file must still
    /// compile.
    fn failure(&self, file: &ParsedFile, place: Node, is_expression: bool) -> (String, String);

    /// The suite, test or helper that `node` defines, if any.
    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem>;

    /// The form of the assertion, if `node` is one.
    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>>;

    /// How `outer` handles a failure in its child `inner`, if it catches one.
    fn handling(&self, _file: &ParsedFile, _outer: Node, _inner: Node) -> Option<FailureHandling> {
        None
    }
}

/// The part that a syntax node plays in a source file, for coverage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeRole {
    /// A comment, a docstring, or a test inside a source file.
    NotSource,
    /// A function or closure. Its `body` field runs when it is called.
    Function,
    Statement,
    /// A statement that assigns to a name. Outside any function, it defines a constant.
    Assignment,
    /// An import, a type definition or another item that is not executed.
    Declaration,
    /// Any other node, such as an expression within a statement.
    Other,
}

/// Something that a test file defines.
pub enum TestFileItem {
    Suite(String),
    Test {
        name: String,
        expects_failure: bool,
    },
    /// A function or a constant that tests may use.
    Helper(String),
}

/// How an assertion is written.
pub enum AssertionForm<'t> {
    /// These tokens must be true, as in `assert a == b`.
    Condition(Vec<&'t str>),
    /// A call whose name says what it compares, as in `assertEqual(a, b)`.
    Matcher { name: String, operands: Vec<Vec<&'t str>> },
    /// Code that fails whenever it is reached, like `t.Fatal`.
    Failure,
    /// Code that can fail but is not meant as a check, like `unwrap`.
    Incidental,
}

/// What surrounding code, such as a `try` block, does with a failed assertion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureHandling {
    /// The test goes on as if nothing had failed.
    Swallows,
    /// The test passes only if something fails.
    ExpectsFailure,
}

/// A file's text with its syntax tree.
pub struct ParsedFile {
    pub syntax: &'static dyn Syntax,
    pub text: String,
    tree: Tree,
}

impl ParsedFile {
    /// Parses `text`. `None` if the language has no grammar here, or the file is very large.
    pub fn new(path: &Path, text: &str) -> Option<Self> {
        let syntax = ecosystems::of_file(path)?
            .syntax()
            .filter(|it| it.parses(path) && text.len() <= LARGEST_FILE)?;
        let mut parser = Parser::new();
        parser.set_language(&syntax.grammar(path)).ok()?;
        Some(Self { syntax, tree: parser.parse(text, None)?, text: text.to_owned() })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn role(&self, node: Node) -> NodeRole {
        if node.is_named() { self.syntax.role(self, node) } else { NodeRole::Other }
    }

    pub fn text_of(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The text of the field `name` of `node`. Empty if there is no such field.
    pub fn field(&self, node: Node, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |field| self.text_of(field))
    }

    /// The tokens of `node`, without comments. A string literal is one token.
    pub fn tokens(&self, node: Node) -> Vec<&str> {
        let is_whole =
            |it: Node| it.is_extra() || it.kind().contains("string") || it.kind() == "regex";
        let leaves = walk(node, move |it| !is_whole(it));
        let leaves = leaves.filter(|it| (is_whole(*it) || it.child_count() == 0) && !it.is_extra());
        leaves.map(|it| self.text_of(it)).filter(|it| !it.trim().is_empty()).collect()
    }

    /// The tokens of each named child of `list`, for a grammar whose argument lists may have no
    /// brackets.
    pub fn operands(&self, list: Option<Node>) -> Vec<Vec<&str>> {
        let children =
            list.map(|it| Vec::from_iter(it.named_children(&mut it.walk()))).unwrap_or_default();
        children.into_iter().filter(|it| !it.is_extra()).map(|it| self.tokens(it)).collect()
    }

    /// The tokens of each argument in a bracketed list.
    pub fn arguments(&self, list: Option<Node>) -> Vec<Vec<&str>> {
        let tokens = list.map(|list| self.tokens(list)).unwrap_or_default();
        let inside = tokens.get(1..tokens.len().saturating_sub(1)).unwrap_or_default();
        let arguments = assertions::split(inside, &[","]).into_iter();
        arguments.filter(|it| !it.is_empty()).map(<[_]>::to_vec).collect()
    }
}

/// `node` and all of its descendants, in source order.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    walk(node, |_| true)
}

/// Like [`descendants`], but visits a node's children only if `enters` returns true for it. It does
/// not recurse, since generated code can nest deeply enough to overflow the stack.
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
