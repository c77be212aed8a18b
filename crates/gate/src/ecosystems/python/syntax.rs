//! Classes the nodes of Python's tree-sitter grammar.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{Definition, Form, Handling, Parsed, Role, Syntax};

pub struct PythonSyntax;

pub fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement"
        && node.named_child_count() == 1
        && node
            .named_child(0)
            .is_some_and(|it| matches!(it.kind(), "string" | "concatenated_string"))
}

/// Whether a test is marked as an expected failure with no condition, such as a platform.
fn must_fail(file: &Parsed, test: Node) -> bool {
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

    fn role(&self, file: &Parsed, node: Node) -> Role {
        let child = |field| node.child_by_field_name(field).map(|it| it.kind());
        match node.kind() {
            "comment" => Role::NotSource,
            "function_definition" | "lambda" => Role::Function,
            "decorated_definition" if child("definition") == Some("function_definition") => {
                Role::Function
            }
            "expression_statement" if is_docstring(node) => Role::NotSource,
            "expression_statement" => match node.named_child(0) {
                Some(it) if it.kind() == "ellipsis" => Role::Declaration,
                Some(it) if it.kind().ends_with("assignment") => {
                    match it.child_by_field_name("right") {
                        Some(_) => Role::Assignment,
                        None => Role::Declaration,
                    }
                }
                _ => Role::Statement,
            },
            // `raise NotImplementedError` marks an abstract method, which no test is expected to
            // run.
            "raise_statement" if file.text_of(node).starts_with("raise NotImplementedError") => {
                Role::Declaration
            }
            "if_statement" if file.field(node, "condition").ends_with("TYPE_CHECKING") => {
                Role::Declaration
            }
            "class_definition"
            | "decorated_definition"
            | "pass_statement"
            | "global_statement"
            | "nonlocal_statement"
            | "type_alias_statement" => Role::Declaration,
            kind if kind.contains("import") && kind.ends_with("_statement") => Role::Declaration,
            kind if kind.ends_with("_statement") => Role::Statement,
            _ => Role::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        true
    }

    fn failure(&self, file: &Parsed, place: Node, is_expression: bool) -> (String, String) {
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

    fn definition(&self, file: &Parsed, node: Node) -> Option<Definition> {
        let inner = node.child_by_field_name("definition").unwrap_or(node);
        let name = || file.field(inner, "name").to_owned();
        match inner.kind() {
            "class_definition" if inner == node => Some(Definition::Suite(name())),
            "function_definition" if name().starts_with("test") => {
                Some(Definition::Test { name: name(), expects_failure: must_fail(file, node) })
            }
            "function_definition" => Some(Definition::Helper(name())),
            "assignment" => Some(Definition::Helper(file.field(node, "left").into())),
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t Parsed, node: Node<'t>) -> Option<Form<'t>> {
        match node.kind() {
            "assert_statement" => match &file.tokens(node.named_child(0)?)[..] {
                ["False" | "0"] => Some(Form::Failure),
                condition => Some(Form::Condition(condition.to_vec())),
            },
            "raise_statement" => {
                let is_conditional = node.parent()?.parent()?.kind() == "if_statement";
                (is_conditional || file.text_of(node).contains("AssertionError"))
                    .then_some(Form::Failure)
            }
            "call" => match file.field(node, "function").rsplit('.').next()? {
                "fail" => Some(Form::Failure),
                name if is_named_like_an_assertion(name)
                    || ["raises", "warns", "deprecated_call", "fnmatch_lines"].contains(&name) =>
                {
                    let operands = file.arguments(node.child_by_field_name("arguments"));
                    Some(Form::Matcher { name: name.into(), operands })
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn handling(&self, file: &Parsed, outer: Node, inner: Node) -> Option<Handling> {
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
                    return asserts.then_some(Handling::ExpectsFailure);
                }
                (words.contains(&"suppress") && catches_assertions(&words))
                    .then_some(Handling::Swallows)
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
                outer.named_children(&mut outer.walk()).any(swallows).then_some(Handling::Swallows)
            }
            _ => None,
        }
    }
}
