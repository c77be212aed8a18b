//! Classes the nodes of Python's tree-sitter grammar.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{AssertionForm, FailureHandling, NodeRole, ParsedFile, Syntax, TestFileItem};

/// The [`Syntax`] of Python.
pub struct PythonSyntax;

pub fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement"
        && node.named_child_count() == 1
        && node
            .named_child(0)
            .is_some_and(|it| matches!(it.kind(), "string" | "concatenated_string"))
}

/// Whether a test is marked as an expected failure with no condition, such as a platform.
fn must_fail(file: &ParsedFile, test: Node) -> bool {
    let is_mark = |decorator: Node| {
        let tokens = file.tokens(decorator);
        let (name, arguments) =
            tokens.split_at(tokens.iter().position(|it| *it == "(").unwrap_or(tokens.len()));
        let has_condition = !matches!(arguments, [] | [_, ")"] | [_, _, "=", ..])
            || arguments.contains(&"condition");
        matches!(name.last(), Some(&("xfail" | "expectedFailure"))) && !has_condition
    };
    test.named_children(&mut test.walk()).any(|it| it.kind() == "decorator" && is_mark(it))
}

impl Syntax for PythonSyntax {
    fn grammar(&self, _path: &Path) -> Language {
        tree_sitter_python::LANGUAGE.into()
    }

    fn role(&self, file: &ParsedFile, node: Node) -> NodeRole {
        let child = |field| node.child_by_field_name(field).map(|it| it.kind());
        match node.kind() {
            "comment" => NodeRole::NotSource,
            "function_definition" | "lambda" => NodeRole::Function,
            "decorated_definition" if child("definition") == Some("function_definition") => {
                NodeRole::Function
            }
            "expression_statement" if is_docstring(node) => NodeRole::NotSource,
            "expression_statement" => match node.named_child(0) {
                Some(it) if it.kind() == "ellipsis" => NodeRole::Declaration,
                Some(it) if it.kind().ends_with("assignment") => {
                    match it.child_by_field_name("right") {
                        Some(_) => NodeRole::Assignment,
                        None => NodeRole::Declaration,
                    }
                }
                _ => NodeRole::Statement,
            },
            // `raise NotImplementedError` marks an abstract method, which no test is expected to
            // run.
            "raise_statement" if file.text_of(node).starts_with("raise NotImplementedError") => {
                NodeRole::Declaration
            }
            "if_statement" if file.field(node, "condition").ends_with("TYPE_CHECKING") => {
                NodeRole::Declaration
            }
            "class_definition"
            | "decorated_definition"
            | "pass_statement"
            | "global_statement"
            | "nonlocal_statement"
            | "type_alias_statement" => NodeRole::Declaration,
            kind if kind.contains("import") && kind.ends_with("_statement") => {
                NodeRole::Declaration
            }
            kind if kind.ends_with("_statement") => NodeRole::Statement,
            _ => NodeRole::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        true
    }

    fn failure(&self, file: &ParsedFile, place: Node, is_expression: bool) -> (String, String) {
        // `except Exception` does not catch `BaseException`, and unlike `KeyboardInterrupt` it does
        // not end a pytest run.
        const ERROR: &str = "BaseException(\"spoiled by Proofmark\")";
        if is_expression {
            return (format!("((_ for _ in ()).throw({ERROR}) or ("), "))".into());
        }
        let lead = file.text[..place.start_byte()].rsplit('\n').next().unwrap_or_default();
        let separator = if lead.trim().is_empty() { format!("\n{lead}") } else { "; ".into() };
        (format!("raise {ERROR}{separator}"), String::new())
    }

    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem> {
        let inner = node.child_by_field_name("definition").unwrap_or(node);
        let name = || file.field(inner, "name").to_owned();
        match inner.kind() {
            "class_definition" if inner == node => Some(TestFileItem::Suite(name())),
            "function_definition" if name().starts_with("test") => {
                Some(TestFileItem::Test { name: name(), expects_failure: must_fail(file, node) })
            }
            "function_definition" => Some(TestFileItem::Helper(name())),
            "assignment" => Some(TestFileItem::Helper(file.field(node, "left").into())),
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>> {
        match node.kind() {
            "assert_statement" => match &file.tokens(node.named_child(0)?)[..] {
                ["False" | "0"] => Some(AssertionForm::Failure),
                condition => Some(AssertionForm::Condition(condition.to_vec())),
            },
            "raise_statement" => {
                let is_conditional = node.parent()?.parent()?.kind() == "if_statement";
                (is_conditional || file.text_of(node).contains("AssertionError"))
                    .then_some(AssertionForm::Failure)
            }
            "call" => match file.field(node, "function").rsplit('.').next()? {
                "fail" => Some(AssertionForm::Failure),
                name if is_named_like_an_assertion(name)
                    || ["raises", "warns", "deprecated_call", "fnmatch_lines"].contains(&name) =>
                {
                    let operands = file.arguments(node.child_by_field_name("arguments"));
                    Some(AssertionForm::Matcher { name: name.into(), operands })
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn handling(&self, file: &ParsedFile, outer: Node, inner: Node) -> Option<FailureHandling> {
        let catches_assertions = |words: &[&str]| {
            words.iter().any(|it| ["AssertionError", "Exception", "BaseException"].contains(it))
        };
        match outer.kind() {
            "with_statement" if outer.child_by_field_name("body") == Some(inner) => {
                let words = file.tokens(outer.named_child(0)?);
                if words.iter().any(|it| *it == "raises" || it.starts_with("assertRaises")) {
                    // Require a real `assert` inside. An error from a function that is merely named
                    // like `check` may be the behaviour under test.
                    let asserts = file.tokens(inner).iter().any(|it| it.starts_with("assert"));
                    return asserts.then_some(FailureHandling::ExpectsFailure);
                }
                (words.contains(&"suppress") && catches_assertions(&words))
                    .then_some(FailureHandling::Swallows)
            }
            "try_statement" if outer.child_by_field_name("body") == Some(inner) => {
                let swallows = |handler: Node| {
                    let words = file.tokens(handler);
                    let (head, body) =
                        words.split_at(words.iter().position(|it| *it == ":").unwrap_or(0));
                    let fails =
                        |it: &&str| ["raise", "fail"].contains(it) || it.starts_with("assert");
                    handler.kind() == "except_clause"
                        && (head.len() == 1 || catches_assertions(head))
                        && !body.iter().any(fails)
                };
                outer
                    .named_children(&mut outer.walk())
                    .any(swallows)
                    .then_some(FailureHandling::Swallows)
            }
            _ => None,
        }
    }
}
