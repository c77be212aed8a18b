//! Classes the nodes of Ruby's tree-sitter grammar.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{
    AssertionForm, FailureHandling, NodeRole, ParsedFile, Syntax, TestFileItem, descendants,
};

/// The [`Syntax`] of Ruby.
pub struct RubySyntax;

/// The nodes whose children are statements. Any expression can be one.
const BODIES: [&str; 8] =
    ["program", "body_statement", "block_body", "then", "else", "do", "begin", "ensure"];

impl Syntax for RubySyntax {
    fn grammar(&self, _path: &Path) -> Language {
        tree_sitter_ruby::LANGUAGE.into()
    }

    fn role(&self, file: &ParsedFile, node: Node) -> NodeRole {
        const DECLARING: [&str; 7] =
            ["require", "require_relative", "include", "extend", "private", "protected", "public"];
        match node.kind() {
            // This comment makes every string of the file immutable.
            "comment" if file.text_of(node).contains("frozen_string_literal") => {
                NodeRole::Declaration
            }
            "comment" => NodeRole::NotSource,
            "method" | "singleton_method" => NodeRole::Function,
            "class" | "module" | "singleton_class" | "alias" => NodeRole::Declaration,
            "rescue" | "else" | "ensure" | "heredoc_body" | "empty_statement" | "uninterpreted" => {
                NodeRole::Other
            }
            _ if node.parent().is_none_or(|it| !BODIES.contains(&it.kind())) => NodeRole::Other,
            "assignment" => NodeRole::Assignment,
            _ if DECLARING.contains(&file.field(node, "method"))
                || DECLARING.contains(&file.text_of(node)) =>
            {
                NodeRole::Declaration
            }
            _ => NodeRole::Statement,
        }
    }

    fn runs_top_level(&self) -> bool {
        true
    }

    fn failure(&self, _file: &ParsedFile, _place: Node, is_expression: bool) -> (String, String) {
        const RAISE: &str = "::Kernel.raise('spoiled by Proofmark'); ";
        if is_expression {
            (format!("({RAISE}"), ")".into())
        } else {
            (RAISE.into(), String::new())
        }
    }

    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem> {
        let name = file.field(node, "name");
        match node.kind() {
            "class" | "module" => {
                return Some(TestFileItem::Suite(name.rsplit("::").next()?.into()));
            }
            "method" if name.starts_with("test") => {
                return Some(TestFileItem::Test { name: name.into(), expects_failure: false });
            }
            "method" | "singleton_method" => return Some(TestFileItem::Helper(name.into())),
            "call" if node.child_by_field_name("block").is_some() => {}
            _ => return None,
        }
        let title = file
            .text_of(node.child_by_field_name("arguments")?.named_child(0)?)
            .trim_matches(['"', '\'', ':']);
        match file.field(node, "method") {
            "describe" | "context" | "sub_test_case" => Some(TestFileItem::Suite(title.into())),
            "it" | "specify" | "test" | "example" => {
                Some(TestFileItem::Test { name: title.into(), expects_failure: false })
            }
            "let" | "let!" | "subject" => Some(TestFileItem::Helper(title.into())),
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>> {
        let name = Some(file.field(node, "method")).filter(|_| node.kind() == "call")?;
        let arguments = |call: Node| file.operands(call.child_by_field_name("arguments"));
        let subject = || {
            let receiver = node.child_by_field_name("receiver")?;
            Some(arguments(receiver).pop().unwrap_or_else(|| file.tokens(receiver)))
        };
        let (name, operands) = match name {
            "flunk" => return Some(AssertionForm::Failure),
            // A bare `expect(a)` asserts nothing.
            "expect" => return None,
            "to" | "not_to" | "to_not" | "should" | "should_not" => {
                let matcher = node.child_by_field_name("arguments")?.named_child(0)?;
                let verb = matcher.child_by_field_name("method").unwrap_or(matcher);
                let verb = file.text_of(verb);
                let negation = if name.contains("not") { "not_" } else { "" };
                let verb = if verb == "be" { "equal" } else { verb };
                (
                    format!("{negation}{verb}"),
                    subject().into_iter().chain(arguments(matcher)).collect(),
                )
            }
            _ if name.starts_with("must_") || name.starts_with("wont_") => (
                name.replace("wont", "not"),
                subject().into_iter().chain(arguments(node)).collect(),
            ),
            "refute" => ("assert_false".into(), arguments(node)),
            _ if name.starts_with("refute") => {
                (name.replace("refute", "assert_not"), arguments(node))
            }
            _ if is_named_like_an_assertion(name) => (name.into(), arguments(node)),
            _ => return None,
        };
        Some(AssertionForm::Matcher { name, operands })
    }

    fn handling(&self, file: &ParsedFile, outer: Node, inner: Node) -> Option<FailureHandling> {
        const FAILURES: [&str; 3] = ["Assertion", "AssertionFailedError", "ExpectationNotMetError"];
        let expects = file.field(outer, "method").starts_with("assert_raise")
            && outer.child_by_field_name("block") == Some(inner)
            && FAILURES.iter().any(|it| file.field(outer, "arguments").contains(it));
        let swallows = |handler: Node| {
            let caught = file.field(handler, "exceptions");
            handler.kind() == "rescue"
                && (caught.trim_start_matches(':') == "Exception"
                    || FAILURES.iter().any(|it| caught.contains(it)))
                && !file.tokens(handler).iter().any(|it| ["raise", "flunk"].contains(it))
                && descendants(handler).all(|it| self.assertion(file, it).is_none())
        };
        let is_tried = ["body_statement", "begin"].contains(&outer.kind())
            && !["rescue", "else", "ensure"].contains(&inner.kind());
        if is_tried && outer.named_children(&mut outer.walk()).any(swallows) {
            return Some(FailureHandling::Swallows);
        }
        expects.then_some(FailureHandling::ExpectsFailure)
    }
}
