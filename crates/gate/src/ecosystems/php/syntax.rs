//! Classes the nodes of PHP's tree-sitter grammar.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{
    AssertionForm, FailureHandling, NodeRole, ParsedFile, Syntax, TestFileItem, descendants,
};

/// The [`Syntax`] of PHP.
pub struct PhpSyntax;

impl Syntax for PhpSyntax {
    fn grammar(&self, _path: &Path) -> Language {
        tree_sitter_php::LANGUAGE_PHP.into()
    }

    fn role(&self, _file: &ParsedFile, node: Node) -> NodeRole {
        match node.kind() {
            "comment" => NodeRole::NotSource,
            "function_definition" | "method_declaration" | "anonymous_function" => {
                NodeRole::Function
            }
            "compound_statement" | "empty_statement" | "case_statement" | "default_statement" => {
                NodeRole::Other
            }
            "declare_statement" | "namespace_definition" => NodeRole::Declaration,
            kind if kind.ends_with("_declaration") => NodeRole::Declaration,
            kind if kind.ends_with("_statement") => NodeRole::Statement,
            _ => NodeRole::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        true
    }

    fn failure(&self, _file: &ParsedFile, _place: Node, _is_expression: bool) -> (String, String) {
        (r"{ throw new \Error('spoiled by Proofmark'); ".into(), " }".into())
    }

    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem> {
        let name = file.field(node, "name");
        let is_marked = || {
            file.field(node, "attributes").contains("Test]")
                || node
                    .prev_sibling()
                    .is_some_and(|it| it.kind() == "comment" && file.text_of(it).contains("@test"))
        };
        match node.kind() {
            "class_declaration" => Some(TestFileItem::Suite(name.into())),
            "method_declaration" if name.starts_with("test") || is_marked() => {
                let expects_failure =
                    file.text_of(node).contains("expectException(AssertionFailedError");
                Some(TestFileItem::Test { name: name.into(), expects_failure })
            }
            "method_declaration" | "function_definition" => Some(TestFileItem::Helper(name.into())),
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>> {
        let name = match node.kind() {
            "member_call_expression" | "scoped_call_expression" => file.field(node, "name"),
            "function_call_expression" => file.field(node, "function"),
            _ => return None,
        };
        let operands = file.operands(node.child_by_field_name("arguments"));
        match name {
            "fail" => Some(AssertionForm::Failure),
            "expectNotToPerformAssertions" => None,
            _ => is_named_like_an_assertion(name).then(|| AssertionForm::Matcher {
                name: name.replace("Exception", "Throw"),
                operands,
            }),
        }
    }

    fn handling(&self, file: &ParsedFile, outer: Node, inner: Node) -> Option<FailureHandling> {
        const FAILURES: [&str; 4] =
            ["Throwable", "Exception", "AssertionFailedError", "ExpectationFailedException"];
        let swallows = |handler: Node| {
            handler
                .child_by_field_name("type")
                .is_some_and(|it| file.tokens(it).iter().any(|it| FAILURES.contains(it)))
                && descendants(handler)
                    .all(|it| it.kind() != "throw_expression" && self.assertion(file, it).is_none())
        };
        let is_tried =
            outer.kind() == "try_statement" && outer.child_by_field_name("body") == Some(inner);
        (is_tried && outer.named_children(&mut outer.walk()).any(swallows))
            .then_some(FailureHandling::Swallows)
    }
}
