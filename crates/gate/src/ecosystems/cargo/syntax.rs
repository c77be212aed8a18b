//! Classes the nodes of Rust's tree-sitter grammar.

use std::iter;
use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{AssertionForm, FailureHandling, NodeRole, ParsedFile, Syntax, TestFileItem};

/// The [`Syntax`] of Rust.
pub struct RustSyntax;

impl Syntax for RustSyntax {
    fn grammar(&self, _path: &Path) -> Language {
        tree_sitter_rust::LANGUAGE.into()
    }

    fn role(&self, file: &ParsedFile, node: Node) -> NodeRole {
        let kind = node.kind();
        let is_item =
            kind.ends_with("_item") || ["use_declaration", "macro_definition"].contains(&kind);
        let is_for_tests = |it: String| {
            is_test_mark(&it) || it.starts_with("#[cfg(test") || it.starts_with("#[cfg(all(test")
        };
        let is_in_block = || node.parent().is_some_and(|it| it.kind() == "block");
        match kind {
            _ if kind.ends_with("_comment") => NodeRole::NotSource,
            _ if is_item && attributes(file, item_of(node)).any(is_for_tests) => {
                NodeRole::NotSource
            }
            "function_item" | "closure_expression" => NodeRole::Function,
            "const_item" | "static_item" if !is_in_block() => NodeRole::Assignment,
            "let_declaration" if node.child_by_field_name("value").is_none() => {
                NodeRole::Declaration
            }
            _ if is_item => NodeRole::Declaration,
            "let_declaration" | "expression_statement" => NodeRole::Statement,
            // The final expression of a block counts as a statement.
            _ if ends_a_block(file, node) && is_in_block() => NodeRole::Statement,
            _ => NodeRole::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        false
    }

    fn failure(&self, _file: &ParsedFile, _place: Node, is_expression: bool) -> (String, String) {
        const PANIC: &str = "if true { panic!(\"spoiled by Proofmark\"); } ";
        match is_expression {
            true => (format!("{{ {PANIC}"), " }".into()),
            false => (PANIC.into(), String::new()),
        }
    }

    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem> {
        let name = || file.field(node, "name").to_owned();
        match node.kind() {
            "mod_item" => Some(TestFileItem::Suite(name())),
            "function_item" if attributes(file, node).any(|it| is_test_mark(&it)) => {
                let expects_failure =
                    attributes(file, node).any(|it| it.starts_with("#[should_panic"));
                Some(TestFileItem::Test { name: name(), expects_failure })
            }
            "function_item" | "const_item" | "static_item" | "macro_definition" => {
                Some(TestFileItem::Helper(name()))
            }
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>> {
        let (callee, list) = match node.kind() {
            "try_expression" => return Some(AssertionForm::Incidental),
            "macro_invocation" => (file.field(node, "macro"), node.child(node.child_count() - 1)),
            "call_expression" => {
                (file.field(node, "function"), node.child_by_field_name("arguments"))
            }
            // The grammar does not parse the body of a macro rule, so its text is searched.
            "macro_rule" if file.text_of(node).contains("assert") => {
                return Some(AssertionForm::Failure);
            }
            _ => return None,
        };
        match callee.rsplit([':', '.']).next()? {
            "panic" | "unreachable" => Some(AssertionForm::Failure),
            "unwrap" | "expect" | "unwrap_err" | "expect_err" => Some(AssertionForm::Incidental),
            name if name.starts_with("checked_") => None,
            name if is_named_like_an_assertion(name) || name.contains("assert") => {
                Some(AssertionForm::Matcher { name: name.into(), operands: file.arguments(list) })
            }
            _ => None,
        }
    }

    fn handling(&self, file: &ParsedFile, outer: Node, inner: Node) -> Option<FailureHandling> {
        let catches =
            inner.kind() == "arguments" && file.field(outer, "function").ends_with("catch_unwind");
        (catches && file.text_of(inner).contains("assert"))
            .then_some(FailureHandling::ExpectsFailure)
    }
}

/// Whether `node` may be the last in its block, judging by the next character. This is a cheap
/// first test, since finding a node's parent takes a walk from the root.
fn ends_a_block(file: &ParsedFile, node: Node) -> bool {
    file.text[node.end_byte()..].trim_start().starts_with(['}', '/'])
}

/// The item that an attribute belongs to. Any other node is returned unchanged.
fn item_of(node: Node) -> Node {
    iter::successors(Some(node), Node::next_named_sibling).find(|it| !is_lead(*it)).unwrap_or(node)
}

fn is_lead(node: Node) -> bool {
    node.kind() == "attribute_item" || node.is_extra()
}

/// The attributes before an item, without spaces.
fn attributes<'t>(file: &'t ParsedFile, item: Node<'t>) -> impl Iterator<Item = String> {
    let lead = iter::successors(item.prev_named_sibling(), Node::prev_named_sibling);
    lead.take_while(|it| is_lead(*it)).map(|it| file.text_of(it).replace(' ', ""))
}

fn is_test_mark(attribute: &str) -> bool {
    let path = attribute.strip_prefix("#[").and_then(|it| it.split(['(', ']']).next());
    path.is_some_and(|path| path.ends_with("test") || path == "test_case")
}
