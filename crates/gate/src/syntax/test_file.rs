//! Extracts the tests of a file, and the assertions of each.

use std::collections::HashSet;

use tree_sitter::Node;

use super::assertions::{self, Strictness};
use super::{
    AssertionForm, FailureHandling, ParsedFile, TestFileItem, ancestors, descendants, walk,
};

/// A test, or a function or constant that tests may use.
#[derive(Clone, Debug)]
pub struct TestFunction {
    pub suite: Vec<String>,
    pub name: String,
    pub is_test: bool,
    /// Whether the test is marked as an expected failure.
    pub expects_failure: bool,
    /// The function's own assertions, without those of the helpers that it calls.
    pub assertions: Vec<Assertion>,
    /// The function's tokens, without imports and without anything that a formatter would change.
    pub tokens: Vec<String>,
}

/// One condition that a test checks.
#[derive(Clone, Debug)]
pub struct Assertion {
    pub strictness: Strictness,
    pub tokens: Vec<String>,
    /// True if `tokens` must hold. False if they are the condition under which the test fails, as
    /// in `if got != want { t.Fatal() }`.
    pub holds: bool,
    /// Whether the test passes only if this assertion fails.
    pub is_expected_to_fail: bool,
    pub line: usize,
    /// The assertion's source text, up to three lines.
    pub text: String,
}

impl ParsedFile {
    pub fn defines_tests(&self) -> bool {
        let mut nodes = descendants(self.root()).filter(Node::is_named);
        nodes.any(|it| matches!(self.syntax.definition(self, it), Some(TestFileItem::Test { .. })))
    }

    pub fn functions(&self) -> Vec<TestFunction> {
        let defined = |node: Node| node.is_named().then(|| self.syntax.definition(self, node))?;
        let is_outside = |node| matches!(defined(node), None | Some(TestFileItem::Suite(_)));
        let lines: Vec<_> = self.text.lines().map(str::trim).collect();
        let function = |node: Node| {
            let (name, is_test, expects_failure) = match defined(node)? {
                TestFileItem::Suite(_) => return None,
                TestFileItem::Test { name, expects_failure } => (name, true, expects_failure),
                TestFileItem::Helper(name) => (name, false, false),
            };
            let suites = ancestors(node).filter_map(|outer| match defined(outer)? {
                TestFileItem::Suite(name) => Some(name),
                _ => None,
            });
            let mut suite: Vec<_> = suites.collect();
            suite.reverse();
            let (assertions, tokens) =
                (self.assertions_in(node, &lines), self.significant_tokens(node));
            Some(TestFunction { suite, name, is_test, expects_failure, assertions, tokens })
        };
        // Skip functions with syntax errors, which would seem to have lost their assertions.
        walk(self.root(), is_outside).filter(|it| !it.has_error()).filter_map(function).collect()
    }

    fn significant_tokens(&self, function: Node) -> Vec<String> {
        let is_import = |node: Node| match node.kind() {
            "lexical_declaration" => {
                ["require(", "import("].iter().any(|it| self.text_of(node).contains(it))
            }
            kind => kind.starts_with("import") || kind == "use_declaration",
        };
        let mut left_out: HashSet<*const u8> = HashSet::new();
        for import in walk(function, |it| !is_import(it)).filter(|it| is_import(*it)) {
            left_out.extend(self.tokens(import).iter().map(|token| token.as_ptr()));
        }
        let mut tokens = self.tokens(function);
        tokens.retain(|token| !left_out.contains(&token.as_ptr()));
        normalized(tokens)
    }

    fn assertions_in(&self, function: Node, lines: &[&str]) -> Vec<Assertion> {
        let nodes = descendants(function).filter(Node::is_named);
        let forms: Vec<_> =
            nodes.filter_map(|it| Some((it, self.syntax.assertion(self, it)?))).collect();
        let exits = self.early_returns(function, &forms);
        let mut found = Vec::new();
        for (node, form) in &forms {
            // `if got != want { t.Fatal() }` is one assertion, whose strictness is that of its
            // condition.
            let own_if = ancestors(*node).take(6).find(|it| is_under(*node, *it, "consequence"));
            let own_if = own_if.filter(|_| matches!(form, AssertionForm::Failure));
            let condition = own_if.and_then(|it| it.child_by_field_name("condition"));
            let each = match condition {
                Some(condition) => assertions::of_condition(&self.tokens(condition), false),
                None => assertions::strictness(form),
            };
            let (limit, is_expected_to_fail) =
                self.limit_from_context(own_if.unwrap_or(*node), function);
            let skipping = exits.iter().filter(|(skipped, _)| skipped.contains(&node.start_byte()));
            let limit = skipping.map(|(_, limit)| *limit).fold(limit, Ord::min);
            let shown = condition.unwrap_or(*node);
            let (first, last) = (shown.start_position().row, shown.end_position().row);
            found.extend(each.into_iter().map(|strictness| Assertion {
                strictness: strictness.min(limit),
                tokens: normalized(self.tokens(shown)),
                holds: condition.is_none(),
                is_expected_to_fail,
                line: first + 1,
                text: lines.get(first..=last.min(first + 2)).unwrap_or_default().join(" "),
            }));
        }
        found
    }

    /// For each `return`, the byte range that it may skip, and the highest strictness that an
    /// assertion in that range can have.
    fn early_returns(
        &self,
        function: Node,
        assertions: &[(Node, AssertionForm)],
    ) -> Vec<(std::ops::Range<usize>, Strictness)> {
        let skipped = |exit: Node| {
            let exit =
                exit.parent().filter(|it| it.kind() == "expression_statement").unwrap_or(exit);
            let own_if = ancestors(exit).take(4).find(|it| is_under(exit, *it, "consequence"));
            let Some(own_if) = own_if else {
                let block = exit.parent().filter(|it| {
                    it.kind().contains("block")
                        || ["statement_list", "compound_statement", "body_statement"]
                            .contains(&it.kind())
                })?;
                return Some((exit.end_byte()..block.end_byte(), Strictness::Vacuous));
            };
            // A `return` in an `if` that also asserts only stops after a failure, so it hides
            // nothing.
            if assertions.iter().any(|(it, _)| own_if.byte_range().contains(&it.start_byte())) {
                return None;
            }
            let limit =
                if self.is_always(own_if, true) { Strictness::Vacuous } else { Strictness::Weak };
            let block = ancestors(own_if).skip(1).find(|it| it.kind() != "expression_statement")?;
            Some((own_if.end_byte()..block.end_byte(), limit))
        };
        descendants(function)
            .filter(|it| it.is_named() && it.kind().starts_with("return"))
            .filter_map(skipped)
            .collect()
    }

    /// The highest strictness that the code around `place` allows an assertion there, and whether
    /// that code expects it to fail.
    fn limit_from_context(&self, place: Node, function: Node) -> (Strictness, bool) {
        let (mut limit, mut is_expected_to_fail) = (Strictness::Exact, false);
        let inside: Vec<_> = ancestors(place).take_while(|it| *it != function).collect();
        for (&inner, outer) in inside.iter().zip(inside.iter().skip(1).copied().chain([function])) {
            let handling = self.syntax.handling(self, outer, inner);
            let is_dead = is_under(inner, outer, "consequence") && self.is_always(outer, false)
                || outer.kind().starts_with("for")
                    && ["[]", "()"].contains(&self.field(outer, "right"))
                || self.is_never_called(outer, function);
            if handling.is_some() || is_dead {
                limit = Strictness::Vacuous;
            }
            is_expected_to_fail |= handling == Some(FailureHandling::ExpectsFailure);
        }
        (limit, is_expected_to_fail)
    }

    /// Whether `node` is an ordinary function, nested in `test`, that `test` never mentions again.
    fn is_never_called(&self, node: Node, test: Node) -> bool {
        let mut between = ancestors(node).skip(1).take_while(|it| *it != test);
        ["function_definition", "function_declaration"].contains(&node.kind())
            && node != test
            && between.all(|it| !it.kind().contains("class"))
            && node.parent().is_some_and(|it| it.kind() != "decorated_definition")
            && self.tokens(test).iter().filter(|it| **it == self.field(node, "name")).count() == 1
    }

    /// Whether the condition of the `if` node `branching` is always `value`.
    fn is_always(&self, branching: Node, value: bool) -> bool {
        let tokens = branching.child_by_field_name("condition").map(|it| self.tokens(it));
        tokens.is_some_and(|it| assertions::of_condition(&it, value) == [Strictness::Vacuous])
    }
}

fn is_under(node: Node, outer: Node, field: &str) -> bool {
    outer.child_by_field_name(field).is_some_and(|it| it.byte_range().contains(&node.start_byte()))
}

fn normalized(tokens: Vec<&str>) -> Vec<String> {
    let is_layout = |(at, token): &(usize, &&str)| {
        let is_last_comma =
            **token == "," && tokens.get(at + 1).is_some_and(|it| ")]}".contains(it));
        is_last_comma || [";", "async", "await"].contains(token)
    };
    tokens
        .iter()
        .enumerate()
        .filter(|it| !is_layout(it))
        .map(|(_, it)| it.replace('\'', "\""))
        .collect()
}

/// Whether a function's name suggests that it asserts something, for when its body is not
/// available.
pub fn is_named_like_an_assertion(name: &str) -> bool {
    let name = name.trim_start_matches('_').to_lowercase();
    ["assert", "check", "verify", "expect", "should"].iter().any(|it| name.starts_with(it))
        && !["checkout", "checksum", "check_output", "expected"]
            .iter()
            .any(|it| name.starts_with(it))
}
