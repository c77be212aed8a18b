//! Classes the nodes of Go's tree-sitter grammar.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{Definition, Form, Handling, Parsed, Role, Syntax, ancestors};

pub struct GoSyntax;

impl Syntax for GoSyntax {
    fn grammar(&self, _path: &Path) -> Language {
        tree_sitter_go::LANGUAGE.into()
    }

    fn role(&self, file: &Parsed, node: Node) -> Role {
        let is_in_list = || node.parent().is_some_and(|it| it.kind() == "statement_list");
        match node.kind() {
            "comment" if file.text_of(node).starts_with("//go:") => Role::Declaration,
            "comment" => Role::NotSource,
            "function_declaration" | "method_declaration" | "func_literal" => Role::Function,
            "const_spec" | "var_spec" if !ancestors(node).any(|it| it.kind() == "block") => {
                Role::Assignment
            }
            "const_declaration" | "type_declaration" | "import_declaration" | "package_clause" => {
                Role::Declaration
            }
            "empty_statement" => Role::Other,
            kind if (kind.ends_with("_statement") || kind.ends_with("_declaration"))
                && is_in_list() =>
            {
                Role::Statement
            }
            _ => Role::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        false
    }

    fn failure(&self, _file: &Parsed, _place: Node, _is_expression: bool) -> (String, String) {
        ("if true { panic(\"spoiled by Proofmark\") }; ".into(), String::new())
    }

    fn definition(&self, file: &Parsed, node: Node) -> Option<Definition> {
        let name = file.field(node, "name");
        match node.kind() {
            "function_declaration" | "method_declaration"
                if name.starts_with("Test") && name != "TestMain" =>
            {
                Some(Definition::Test { name: name.into(), expects_failure: false })
            }
            "function_declaration" | "method_declaration" | "var_spec" | "const_spec" => {
                Some(Definition::Helper(name.into()))
            }
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t Parsed, node: Node<'t>) -> Option<Form<'t>> {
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
            return Some(Form::Failure);
        }
        let is_matcher = ["assert", "require", "is", "qt", "s", "suite"].contains(&owner)
            && !["Run", "T", "New"].contains(&name)
            && (owner.len() > 1 || ["Equal", "NoError", "True", "False", "Nil"].contains(&name));
        (is_matcher || is_named_like_an_assertion(name)).then(|| {
            let operands = operands().into_iter().filter(|it| it[..] != ["t"]).collect();
            Form::Matcher { name: name.into(), operands }
        })
    }

    fn handling(&self, _file: &Parsed, _outer: Node, _inner: Node) -> Option<Handling> {
        None
    }
}
