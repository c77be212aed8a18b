//! Classes the nodes of C++'s tree-sitter grammar, which also parses C.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{
    AssertionForm, NodeRole, ParsedFile, Syntax, TestFileItem, ancestors, descendants,
};

/// The [`Syntax`] of C and C++.
pub struct CppSyntax;

impl Syntax for CppSyntax {
    fn grammar(&self, _path: &Path) -> Language {
        tree_sitter_cpp::LANGUAGE.into()
    }

    fn role(&self, _file: &ParsedFile, node: Node) -> NodeRole {
        let is_in_function = || ancestors(node).any(|it| it.kind() == "compound_statement");
        let is_in_block = || node.parent().is_some_and(|it| it.kind() == "compound_statement");
        match node.kind() {
            "comment" => NodeRole::NotSource,
            "function_definition" => NodeRole::Function,
            "compound_statement" | "case_statement" | "labeled_statement" | "init_statement" => {
                NodeRole::Other
            }
            "declaration" | "preproc_def" | "preproc_function_def" if !is_in_function() => {
                NodeRole::Assignment
            }
            "declaration" if !is_in_block() => NodeRole::Other,
            "declaration" if descendants(node).any(|it| it.kind() == "init_declarator") => {
                NodeRole::Statement
            }
            "declaration"
            | "field_declaration"
            | "type_definition"
            | "preproc_def"
            | "preproc_function_def"
            | "preproc_include" => NodeRole::Declaration,
            kind if kind.ends_with("_statement") || kind == "for_range_loop" => NodeRole::Statement,
            _ => NodeRole::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        false
    }

    /// The trap is built into GCC and Clang, so it needs no header.
    fn failure(&self, _file: &ParsedFile, place: Node, _is_expression: bool) -> (String, String) {
        match place.kind() {
            // C89 allows no statement before a declaration.
            "declaration" => (
                format!(
                    "int spoiled_{} __attribute__((unused)) = (__builtin_trap(), 0); ",
                    place.start_byte()
                ),
                String::new(),
            ),
            _ => ("{ __builtin_trap(); ".into(), " }".into()),
        }
    }

    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem> {
        let declarator = node
            .child_by_field_name("declarator")
            .filter(|_| node.kind() == "function_definition")?;
        let tokens = file.tokens(declarator);
        let name = *tokens.get(tokens.iter().position(|it| *it == "(")?.checked_sub(1)?)?;
        let test =
            |name: &str| Some(TestFileItem::Test { name: name.into(), expects_failure: false });
        match tokens[..] {
            // GoogleTest's `TEST(Suite, Name)`.
            [_, "(", suite, ",", own, ")"] if name.starts_with("TEST") => {
                test(&format!("{suite}.{own}"))
            }
            _ if name.starts_with("test") || name == "main" => test(name),
            _ => Some(TestFileItem::Helper(name.into())),
        }
    }

    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>> {
        let name =
            Some(file.field(node, "function")).filter(|_| node.kind() == "call_expression")?;
        let mut operands = file.operands(node.child_by_field_name("arguments"));
        let lower = name.to_lowercase();
        match &*lower {
            "abort" | "fail" | "test_fail" | "test_fail_message" => Some(AssertionForm::Failure),
            "assert" | "check" | "require" | "test_assert" if !operands.is_empty() => {
                Some(AssertionForm::Condition(operands.remove(0)))
            }
            _ if lower.contains("assert")
                || lower.starts_with("require")
                || is_named_like_an_assertion(name) =>
            {
                Some(AssertionForm::Matcher {
                    name: lower.replace("expect_ne", "assert_ne"),
                    operands,
                })
            }
            _ => None,
        }
    }
}
