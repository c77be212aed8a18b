//! Classes the nodes of TypeScript's tree-sitter grammar, which also parses JavaScript.

use std::path::Path;

use tree_sitter::{Language, Node};

use crate::syntax::test_file::is_named_like_an_assertion;
use crate::syntax::{
    AssertionForm, FailureHandling, NodeRole, ParsedFile, Syntax, TestFileItem, descendants,
};

/// The [`Syntax`] of JavaScript and TypeScript.
pub struct JavaScriptSyntax;

/// The assertion functions that tests import by name from `node:assert`, and the methods of AVA's
/// and tap's `t`.
const MATCHERS: &str = "ok equal notEqual strictEqual notStrictEqual deepEqual deepStrictEqual \
    notDeepEqual notDeepStrictEqual throws rejects doesNotThrow doesNotReject match is not same \
    true false truthy falsy snapshot";

impl Syntax for JavaScriptSyntax {
    fn grammar(&self, path: &Path) -> Language {
        match path.extension().is_some_and(|it| it.to_string_lossy().ends_with("ts")) {
            true => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            false => tree_sitter_typescript::LANGUAGE_TSX.into(),
        }
    }

    fn role(&self, _file: &ParsedFile, node: Node) -> NodeRole {
        let is_part = || {
            node.parent().is_some_and(|it| match it.kind() {
                "for_statement" => it.child_by_field_name("body") != Some(node),
                kind => kind == "labeled_statement" || kind == "export_statement",
            })
        };
        match node.kind() {
            "comment" => NodeRole::NotSource,
            "function_declaration"
            | "function_expression"
            | "arrow_function"
            | "method_definition"
            | "generator_function"
            | "generator_function_declaration" => NodeRole::Function,
            "import_statement"
            | "export_statement"
            | "empty_statement"
            | "class_declaration"
            | "abstract_class_declaration"
            | "interface_declaration"
            | "type_alias_declaration"
            | "enum_declaration"
            | "ambient_declaration"
            | "public_field_definition" => NodeRole::Declaration,
            kind if (kind.ends_with("_statement") || kind.ends_with("_declaration"))
                && is_part() =>
            {
                NodeRole::Other
            }
            "lexical_declaration" | "variable_declaration" => {
                let has_value = |it: Node| it.child_by_field_name("value").is_some();
                match node.named_children(&mut node.walk()).any(has_value) {
                    true => NodeRole::Assignment,
                    false => NodeRole::Declaration,
                }
            }
            "expression_statement" => match node.named_child(0).map(|it| it.kind()) {
                Some("string" | "internal_module") => NodeRole::Declaration,
                Some("assignment_expression") => NodeRole::Assignment,
                _ => NodeRole::Statement,
            },
            kind if kind.ends_with("_statement") => NodeRole::Statement,
            _ => NodeRole::Other,
        }
    }

    fn runs_top_level(&self) -> bool {
        true
    }

    fn failure(&self, _file: &ParsedFile, place: Node, is_expression: bool) -> (String, String) {
        // This call always throws, but no compiler can tell, so the code after it is not removed as
        // unreachable.
        const THROW: &str = "JSON.parse('spoiled by Proofmark')";
        match place.kind() {
            _ if is_expression => (format!("({THROW}, "), ")".into()),
            "lexical_declaration" | "variable_declaration" => {
                (format!(";{THROW}; "), String::new())
            }
            _ => (format!("{{ {THROW}; "), " }".into()),
        }
    }

    fn definition(&self, file: &ParsedFile, node: Node) -> Option<TestFileItem> {
        match node.kind() {
            "function_declaration" | "variable_declarator" => {
                return Some(TestFileItem::Helper(file.field(node, "name").into()));
            }
            "assignment_expression" if file.field(node, "left") != "module.exports" => {
                return Some(TestFileItem::Helper(
                    file.field(node, "left").rsplit('.').next()?.into(),
                ));
            }
            "call_expression" => {}
            _ => return None,
        }
        let callee = file.field(node, "function");
        let words: Vec<_> = callee.split(['(', '`']).next()?.split('.').map(str::trim).collect();
        let arguments = node.child_by_field_name("arguments")?;
        let title = arguments.named_child(0)?;
        let text = file.text_of(title);
        let name = if title.kind().ends_with("string") {
            text.get(1..text.len() - 1)?.replace("\\'", "'").replace("\\\"", "\"")
        } else {
            // A test with a computed title is named by the title's source text.
            arguments
                .named_child(1)
                .filter(|it| file.role(*it) == NodeRole::Function)
                .map(|_| text.into())?
        };
        match words[..] {
            ["describe" | "suite" | "context", ..] | [_, "describe", ..] => {
                Some(TestFileItem::Suite(name))
            }
            ["test" | "it" | "specify", ..] => {
                let expects_failure =
                    words.iter().any(|it| ["failing", "fails", "expectFailure"].contains(it));
                Some(TestFileItem::Test { name, expects_failure })
            }
            _ => None,
        }
    }

    fn assertion<'t>(&self, file: &'t ParsedFile, node: Node<'t>) -> Option<AssertionForm<'t>> {
        if node.kind() == "throw_statement" {
            return Some(AssertionForm::Failure);
        }
        // Only the outermost node of a chain such as `expect(a).not.toBe(b)` is an assertion.
        let is_link = |it: Node| matches!(it.kind(), "call_expression" | "member_expression");
        if !is_link(node) || node.parent().is_some_and(is_link) {
            return None;
        }
        let (mut names, mut lists, mut link) = (Vec::new(), Vec::new(), node);
        while is_link(link) {
            lists.extend(link.child_by_field_name("arguments"));
            names.extend(link.child_by_field_name("property").map(|it| file.text_of(it)));
            link = link.child_by_field_name("function").or(link.child_by_field_name("object"))?;
        }
        names.push(file.text_of(link));
        names.reverse();
        let is_call = node.kind() == "call_expression";
        let is_assertion = match names[..] {
            ["fail"] | ["assert" | "t", "fail"] => return Some(AssertionForm::Failure),
            // A bare `expect(a)` or `expect.any(A)` asserts nothing.
            ["expect"] => false,
            ["expect", _] if !file.field(node, "function").contains('(') && is_call => false,
            [name] | ["t", name] if MATCHERS.split_whitespace().any(|it| it == name) => is_call,
            _ => {
                names.iter().any(|it| is_named_like_an_assertion(it))
                    && (is_call || names.contains(&"to") || names.contains(&"should"))
            }
        };
        let operands = lists.into_iter().rev().flat_map(|list| file.arguments(Some(list)));
        is_assertion
            .then(|| AssertionForm::Matcher { name: names.concat(), operands: operands.collect() })
    }

    fn handling(&self, file: &ParsedFile, outer: Node, inner: Node) -> Option<FailureHandling> {
        let reports = |handler| {
            file.tokens(handler).iter().any(|it| ["done", "reject"].contains(it))
                || descendants(handler).any(|it| self.assertion(file, it).is_some())
        };
        if outer.kind() == "try_statement" && outer.child_by_field_name("body") == Some(inner) {
            let handler = outer.child_by_field_name("handler")?;
            return (!reports(handler)).then_some(FailureHandling::Swallows);
        }
        if outer.kind() == "member_expression" && file.field(outer, "property") == "catch" {
            let handler = outer.parent()?.child_by_field_name("arguments")?.named_child(0)?;
            let ignores = file.role(handler) == NodeRole::Function && !reports(handler);
            return ignores.then_some(FailureHandling::Swallows);
        }
        let AssertionForm::Matcher { name, .. } = self.assertion(file, outer)? else { return None };
        let name = name.to_lowercase();
        let throws = (name.contains("throw") || name.contains("reject")) && !name.contains("not");
        // Only the first argument must throw. A later function argument just inspects the error.
        let must_throw = if inner.kind() == "arguments" { inner.named_child(0)? } else { inner };
        let checks =
            |it: Node| matches!(self.assertion(file, it), Some(AssertionForm::Matcher { .. }));
        (throws && descendants(must_throw).any(checks)).then_some(FailureHandling::ExpectsFailure)
    }
}
