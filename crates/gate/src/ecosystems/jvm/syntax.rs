//! Classes the nodes of Java's tree-sitter grammar.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{
    AssertionForm, FailureHandling, NodeRole, ParsedFile, Syntax, TestFileItem, descendants,
};

/// The [`Syntax`] of Java.
pub struct JavaSyntax;

impl Syntax for JavaSyntax {
    fn grammar(&self, _path: &Path) -> Language {
        tree_sitter_java::LANGUAGE.into()
    }

    fn parses(&self, path: &Path) -> bool {
        path.extension().is_some_and(|it| it == "java")
    }

    fn role(&self, _file: &ParsedFile, node: Node) -> NodeRole {
        // These places take an expression or a declaration, so no statement can be put before one.
        let is_part = || {
            node.parent().is_some_and(|it| match it.kind() {
                "for_statement" => it.child_by_field_name("body") != Some(node),
                kind => kind == "switch_rule" || kind == "labeled_statement",
            })
        };
        match node.kind() {
            "line_comment" | "block_comment" => NodeRole::NotSource,
            "method_declaration"
            | "constructor_declaration"
            | "compact_constructor_declaration" => NodeRole::Function,
            "field_declaration" | "constant_declaration" => NodeRole::Assignment,
            kind if kind.ends_with("_statement") || kind == "local_variable_declaration" => {
                if is_part() {
                    NodeRole::Other
                } else {
                    NodeRole::Statement
                }
            }
            "switch_expression" if is_in_block(node) => NodeRole::Statement,
            "explicit_constructor_invocation" => NodeRole::Declaration,
            kind if kind.ends_with("_declaration") => NodeRole::Declaration,
            _ => NodeRole::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        false
    }

    fn failure(&self, _file: &ParsedFile, place: Node, _is_expression: bool) -> (String, String) {
        const THROW: &str = "if (true) throw new Error(\"spoiled by Proofmark\");";
        match place.kind() {
            // A field of an anonymous class is inside a method, and takes an initializer block.
            "field_declaration" => (format!("{{ {THROW} }} "), String::new()),
            _ if is_in_block(place) => (format!("{THROW} "), String::new()),
            _ => (format!("{{ {THROW} "), " }".into()),
        }
    }

    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem> {
        let name = file.field(node, "name");
        match node.kind() {
            "class_declaration" => Some(TestFileItem::Suite(name.into())),
            "method_declaration" => {
                let modifiers = node
                    .child(0)
                    .filter(|it| it.kind() == "modifiers")
                    .map(|it| file.tokens(it))
                    .unwrap_or_default();
                let is_test = modifiers.iter().any(|it| it.ends_with("Test"))
                    || name.starts_with("test") && file.field(node, "parameters") == "()";
                let expects_failure = modifiers.contains(&"AssertionError");
                Some(if is_test {
                    TestFileItem::Test { name: name.into(), expects_failure }
                } else {
                    TestFileItem::Helper(name.into())
                })
            }
            "variable_declarator" => Some(TestFileItem::Helper(name.into())),
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>> {
        let is_call = |it: Node| it.kind() == "method_invocation";
        match node.kind() {
            "assert_statement" => {
                return Some(AssertionForm::Condition(file.tokens(node.named_child(0)?)));
            }
            "throw_statement" => return Some(AssertionForm::Failure),
            "element_value_pair" if file.field(node, "key") == "expected" => {
                return Some(AssertionForm::Matcher {
                    name: "throws".into(),
                    operands: Vec::new(),
                });
            }
            // Only the outermost call of a chain such as `assertThat(a).isEqualTo(b)` is an assertion.
            _ if !is_call(node) || node.parent().is_some_and(is_call) => return None,
            _ => {}
        }
        let chain = std::iter::successors(Some(node), |it| {
            it.child_by_field_name("object").filter(|it| is_call(*it))
        });
        let calls = Vec::from_iter(chain);
        let name: String = calls.iter().rev().map(|it| file.field(*it, "name")).collect();
        let mut operands = Vec::from_iter(
            calls.iter().rev().flat_map(|it| file.operands(it.child_by_field_name("arguments"))),
        );
        // JUnit 4 takes a message before the values.
        let values = if name.ends_with("Equals") || name.ends_with("Same") { 2 } else { 1 };
        if calls.len() == 1
            && operands.len() > values
            && operands[0][0].starts_with('"')
            && !operands[values][0].starts_with('"')
        {
            operands.remove(0);
        }
        match &*name {
            "fail" => Some(AssertionForm::Failure),
            _ => is_named_like_an_assertion(&name)
                .then_some(AssertionForm::Matcher { name, operands }),
        }
    }

    fn handling(&self, file: &ParsedFile, outer: Node, inner: Node) -> Option<FailureHandling> {
        if outer.kind() == "method_invocation"
            && file.text_of(outer).contains("AssertionError.class")
            && inner.kind() == "argument_list"
        {
            return Some(FailureHandling::ExpectsFailure);
        }
        let swallows = |handler: Node| {
            handler.kind() == "catch_clause"
                && file
                    .tokens(handler)
                    .iter()
                    .any(|it| ["Throwable", "Error", "AssertionError"].contains(it))
                && descendants(handler).all(|it| self.assertion(file, it).is_none())
        };
        let is_tried =
            outer.kind() == "try_statement" && outer.child_by_field_name("body") == Some(inner);
        (is_tried && outer.named_children(&mut outer.walk()).any(swallows))
            .then_some(FailureHandling::Swallows)
    }
}

fn is_in_block(node: Node) -> bool {
    node.parent().is_some_and(|it| {
        matches!(it.kind(), "block" | "constructor_body" | "switch_block_statement_group")
    })
}
