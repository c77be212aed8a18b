//! Classes the nodes of Go's tree-sitter grammar.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{AssertionForm, NodeRole, ParsedFile, Syntax, TestFileItem, ancestors};

/// The [`Syntax`] of Go.
pub struct GoSyntax;

impl Syntax for GoSyntax {
    fn grammar(&self, _path: &Path) -> Language {
        tree_sitter_go::LANGUAGE.into()
    }

    fn role(&self, file: &ParsedFile, node: Node) -> NodeRole {
        let is_in_list = || node.parent().is_some_and(|it| it.kind() == "statement_list");
        match node.kind() {
            "comment" if file.text_of(node).starts_with("//go:") => NodeRole::Declaration,
            "comment" => NodeRole::NotSource,
            "function_declaration" | "method_declaration" | "func_literal" => NodeRole::Function,
            "const_spec" | "var_spec" if !ancestors(node).any(|it| it.kind() == "block") => {
                NodeRole::Assignment
            }
            "const_declaration" | "type_declaration" | "import_declaration" | "package_clause" => {
                NodeRole::Declaration
            }
            "empty_statement" => NodeRole::Other,
            kind if (kind.ends_with("_statement") || kind.ends_with("_declaration"))
                && is_in_list() =>
            {
                NodeRole::Statement
            }
            _ => NodeRole::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        false
    }

    fn failure(&self, _file: &ParsedFile, _place: Node, _is_expression: bool) -> (String, String) {
        ("if true { panic(\"spoiled by Proofmark\") }; ".into(), String::new())
    }

    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem> {
        let name = file.field(node, "name");
        match node.kind() {
            "function_declaration" | "method_declaration"
                if name.starts_with("Test") && name != "TestMain" =>
            {
                Some(TestFileItem::Test { name: name.into(), expects_failure: false })
            }
            "function_declaration" | "method_declaration" | "var_spec" | "const_spec" => {
                Some(TestFileItem::Helper(name.into()))
            }
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>> {
        let callee =
            Some(file.field(node, "function")).filter(|_| node.kind() == "call_expression")?;
        let (owner, name) = callee.rsplit_once('.').unwrap_or(("", callee));
        let operands = || file.arguments(node.child_by_field_name("arguments"));
        let fails =
            ["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow", "panic"].contains(&name);
        if fails
            && (["", "t", "tb", "b"].contains(&owner)
                || file.text.contains(&format!("({owner} *testing."))
                || owner.ends_with(".t")
                || owner.ends_with("T()"))
        {
            return Some(AssertionForm::Failure);
        }
        let is_matcher = ["assert", "require", "is", "qt", "s", "suite"].contains(&owner)
            && !["Run", "T", "New"].contains(&name)
            && (owner.len() > 1 || ["Equal", "NoError", "True", "False", "Nil"].contains(&name));
        (is_matcher || is_named_like_an_assertion(name)).then(|| {
            let operands = operands().into_iter().filter(|it| it[..] != ["t"]).collect();
            AssertionForm::Matcher { name: name.into(), operands }
        })
    }
}
