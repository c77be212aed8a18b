//! Maps the changed lines of a source file to the statements whose coverage shows that they ran.

use std::collections::{BTreeMap, HashMap, HashSet};

use proofmark_repo::ChangedLineRun;
use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::{NodeRole, ParsedFile, ancestors, descendants, walk};

/// A place where coverage is measured: a statement, or an expression that is the body of a function
/// or match arm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CoveragePoint {
    /// The start, as a line counted from 1 and a byte column counted from 0.
    pub start: (usize, usize),
    pub end: (usize, usize),
    pub is_expression: bool,
    /// Whether reaching this point counts as running changed code. Defining a constant does not.
    pub proves: bool,
    /// Two byte offsets, each with the text to insert there so that reaching this point fails.
    #[serde(skip)]
    pub failure: [(usize, String); 2],
}

/// The coverage points for the changes in one file.
#[derive(Debug, Default)]
pub struct ChangedStatements {
    pub points: Vec<CoveragePoint>,
    /// Each changed executable line, with the index of its point in `points`.
    pub lines: BTreeMap<usize, usize>,
    /// Whether anything changed besides constants and declarations.
    pub changes_logic: bool,
}

/// Narrows each [`ChangedLineRun`] to the lines that differ in more than comments and blank lines.
/// `old` and `new` are the files' lines without comments.
pub fn without_comment_edits(
    edits: Vec<ChangedLineRun>,
    old: &[String],
    new: &[String],
) -> Vec<ChangedLineRun> {
    fn code(lines: &[String], number: usize) -> &str {
        lines.get(number - 1).map_or("", String::as_str)
    }
    let narrow = |mut edit: ChangedLineRun| {
        edit.removed.retain(|&at| !code(old, at).trim().is_empty());
        edit.added.retain(|&at| !code(new, at).trim().is_empty());
        let is_same = |(from, to): &(&usize, &usize)| code(old, **from) == code(new, **to);
        let head = edit.removed.iter().zip(&edit.added).take_while(is_same).count();
        edit.removed.drain(..head);
        edit.after = edit.added.drain(..head).next_back().unwrap_or(edit.after);
        let tail =
            edit.removed.iter().rev().zip(edit.added.iter().rev()).take_while(is_same).count();
        edit.removed.truncate(edit.removed.len() - tail);
        edit.added.truncate(edit.added.len() - tail);
        edit
    };
    let edits = edits.into_iter().map(narrow);
    edits.filter(|edit| !edit.removed.is_empty() || !edit.added.is_empty()).collect()
}

impl ParsedFile {
    /// The file's lines with comments and inline tests replaced by spaces, so that columns are
    /// unchanged.
    pub fn code_lines(&self) -> Vec<String> {
        let mut text = self.text.clone().into_bytes();
        let is_source = |node| self.role(node) != NodeRole::NotSource;
        for node in walk(self.root(), is_source).filter(|node| !is_source(*node)) {
            text[node.byte_range()].iter_mut().filter(|it| **it != b'\n').for_each(|it| *it = b' ');
        }
        String::from_utf8_lossy(&text).lines().map(|line| line.trim_end().to_owned()).collect()
    }

    /// Whether the two files differ only in comments and layout.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.shape().eq(other.shape()) && self.tokens(self.root()) == other.tokens(other.root())
    }

    /// For each node, its kind, its number of children, and its text if it is a leaf.
    fn shape(&self) -> impl Iterator<Item = (u16, usize, &str)> {
        let counts = |node: &Node| !node.is_extra() || self.role(*node) != NodeRole::NotSource;
        walk(self.root(), move |it| counts(&it)).filter(counts).map(move |node| {
            let children = node.children(&mut node.walk()).filter(counts).count();
            (
                node.kind_id(),
                children,
                if node.child_count() == 0 { self.text_of(node) } else { "" },
            )
        })
    }

    /// Finds the coverage points for `edits`. `code` is this file's [`Self::code_lines`]. `None` if
    /// a changed line does not parse.
    pub fn statements(
        &self,
        old: Option<&Self>,
        code: &[String],
        edits: &[ChangedLineRun],
    ) -> Option<ChangedStatements> {
        let mut finder = PointFinder {
            file: self,
            code,
            found: ChangedStatements::default(),
            known: HashMap::new(),
            constants: HashSet::new(),
            top_level: Vec::new(),
            defined: HashMap::new(),
        };
        for edit in edits {
            let has_words = |line: &usize| code[line - 1].contains(char::is_alphanumeric);
            let (worded, marks): (Vec<_>, Vec<_>) = edit.added.iter().copied().partition(has_words);
            worded.iter().try_for_each(|&line| finder.changed(line, true))?;
            if worded.is_empty() {
                marks.iter().try_for_each(|&line| finder.changed(line, false))?;
            }
            if let (Some(old), Some(&first), []) = (old, edit.removed.first(), &edit.added[..])
                && old.functions_in(old.root(), first).any(|it| line_of(it) < first)
            {
                finder.deleted_after(edit.after);
            }
        }
        // Any import runs top-level statements, so they count as proof only if no function changed.
        if finder.found.points.iter().all(|point| !point.proves) {
            finder.top_level.iter().for_each(|&at| finder.found.points[at].proves = true);
        }
        finder.found.changes_logic = finder.found.points.iter().any(|point| point.proves);
        finder.uses_of_constants();
        Some(finder.found)
    }

    /// The functions within `node` that span `line`, outermost first.
    fn functions_in<'t>(&'t self, node: Node<'t>, line: usize) -> impl Iterator<Item = Node<'t>> {
        let has_line = move |it: Node| (line_of(it)..=it.end_position().row + 1).contains(&line);
        walk(node, has_line).filter(move |it| has_line(*it) && self.role(*it) == NodeRole::Function)
    }
}

/// The state of the search for one file's coverage points.
struct PointFinder<'t> {
    file: &'t ParsedFile,
    code: &'t [String],
    found: ChangedStatements,
    /// The index of each point found so far, by its node's id.
    known: HashMap<usize, usize>,
    /// The names of the constants that changed.
    constants: HashSet<&'t str>,
    /// The indices of the points for changed statements outside any function.
    top_level: Vec<usize>,
    /// A cache of the functions within a node, by the node's id and then by starting line. A table
    /// literal with thousands of lines is one statement, and must not be searched again for each
    /// line.
    defined: HashMap<usize, HashMap<usize, Node<'t>>>,
}

/// The node of a coverage point, and whether it is an expression.
type PointNode<'t> = (Node<'t>, bool);

impl<'t> PointFinder<'t> {
    fn changed(&mut self, line: usize, is_counted: bool) -> Option<()> {
        let first = self.first_token(line)?;
        if ancestors(first).any(|node| node.is_error()) {
            return None;
        }
        let place @ (node, is_expression) = self.enclosing(first);
        let (function, role) = (self.function_around(node), self.file.role(node));
        let defined = match role {
            NodeRole::Function if !is_expression => Some(node),
            _ if function.is_some() => None,
            _ => self.defined_on(node, line),
        };
        let is_statement =
            is_expression || matches!(role, NodeRole::Statement | NodeRole::Assignment);
        let point = if let Some(defined) = defined {
            // Loading a file executes a function's definition line but none of its body, so the
            // point goes on the body's first statement.
            let entry = self.entry_of(defined);
            let point = entry.map(|entry| self.add(entry, true));
            point.filter(|_| entry.is_some_and(|(body, _)| line_of(body) == line))
        } else if let Some(function) = function {
            let reached = if is_statement { Some(place) } else { self.entry_of(function) };
            let point = reached.map(|it| self.add(it, true)).filter(|_| is_statement);
            // Python evaluates an `except` line only when something is raised, so the point goes on
            // the handler's first statement.
            let handler = first.parent().filter(|_| first.kind() == "except");
            let body = handler.and_then(|it| it.child(it.child_count() - 1));
            body.and_then(|it| self.first_in(it)).map(|it| self.add(it, true)).or(point)
        } else {
            if role == NodeRole::Assignment {
                let name = descendants(node).find(|it| is_name(*it));
                self.constants.extend(name.map(|it| self.file.text_of(it)));
            }
            let runs = is_statement && self.file.syntax.runs_top_level();
            let point = runs.then(|| self.add(place, false));
            self.top_level.extend(point.filter(|_| role == NodeRole::Statement));
            point
        };
        self.found.lines.extend(point.filter(|_| is_counted).map(|point| (line, point)));
        if let Some(arm) = node.parent().filter(|it| it.kind() == "match_arm" && function.is_some())
            && node.start_byte() > first.start_byte()
        {
            // A changed pattern also affects inputs that no longer match it, so the whole `match`
            // gets a point.
            self.add(self.enclosing(arm.parent()?), true);
        }
        Some(())
    }

    fn defined_on(&mut self, node: Node<'t>, line: usize) -> Option<Node<'t>> {
        let by_line = self.defined.entry(node.id()).or_insert_with(|| {
            let functions =
                descendants(node).filter(|it| self.file.role(*it) == NodeRole::Function);
            // The list is reversed so that, of several functions on one line, the outermost is
            // inserted last and wins.
            Vec::from_iter(functions).into_iter().rev().map(|it| (line_of(it), it)).collect()
        });
        by_line.get(&line).copied()
    }

    /// Adds a point for lines deleted after line `after`. No line is left to run, so entering the
    /// surrounding function counts.
    fn deleted_after(&mut self, after: usize) {
        let Some(line) = (1..=after).rfind(|&line| self.first_token(line).is_some()) else {
            return;
        };
        let outermost = self.file.functions_in(self.file.root(), line).next();
        if let Some(entry) = outermost.and_then(|function| self.entry_of(function)) {
            self.add(entry, true);
        }
    }

    /// Adds points where functions use a changed constant, since a test that runs those depends on
    /// the change.
    fn uses_of_constants(&mut self) {
        const MOST: usize = 50;
        // JavaScript assigns to `module` and `exports` in order to export things, so they are not
        // constants.
        self.constants.retain(|name| !["module", "exports"].contains(name));
        let file = self.file;
        let all = walk(file.root(), |node| {
            !self.constants.is_empty() && file.role(node) != NodeRole::NotSource
        });
        let uses = all.filter(|it| is_name(*it) && self.constants.contains(file.text_of(*it)));
        let uses = uses.filter(|it| self.function_around(*it).is_some()).take(MOST);
        for place in uses.map(|it| self.enclosing(it)).collect::<Vec<_>>() {
            if place.1 || matches!(file.role(place.0), NodeRole::Statement | NodeRole::Assignment) {
                self.add(place, true);
            }
        }
    }

    fn add(&mut self, (node, is_expression): PointNode, proves: bool) -> usize {
        let (points, file) = (&mut self.found.points, self.file);
        let at = *self.known.entry(node.id()).or_insert_with(|| {
            let (before, after) = file.syntax.failure(file, node, is_expression);
            let [start, end] =
                [node.start_position(), node.end_position()].map(|it| (it.row + 1, it.column));
            let failure = [(node.start_byte(), before), (node.end_byte(), after)];
            points.push(CoveragePoint { start, end, is_expression, proves, failure });
            points.len() - 1
        });
        points[at].proves |= proves;
        at
    }

    fn first_token(&self, line: usize) -> Option<Node<'t>> {
        let column = self.code.get(line - 1)?.find(|letter: char| !letter.is_whitespace())?;
        let [start, end] = [column, column + 1].map(|it| tree_sitter::Point::new(line - 1, it));
        self.file.root().descendant_for_point_range(start, end)
    }

    /// The nearest statement, declaration, function or expression body around `token`.
    fn enclosing(&self, token: Node<'t>) -> PointNode<'t> {
        for node in ancestors(token) {
            let function = node.parent().filter(|it| self.file.role(*it) == NodeRole::Function);
            if function.and_then(body_of) == Some(node) && !is_block(node) {
                return (node, true);
            } else if let Some(value) =
                node.child_by_field_name("value").filter(|_| node.kind() == "match_arm")
            {
                return (value, true);
            } else if self.file.role(node) != NodeRole::Other {
                return (node, false);
            }
        }
        (token, false)
    }

    fn function_around(&self, node: Node<'t>) -> Option<Node<'t>> {
        ancestors(node).skip(1).find(|it| self.file.role(*it) == NodeRole::Function)
    }

    /// The statement or expression that runs first when `function` is called.
    fn entry_of(&self, function: Node<'t>) -> Option<PointNode<'t>> {
        let body = body_of(function)?;
        if is_block(body) { self.first_in(body) } else { Some((body, true)) }
    }

    fn first_in(&self, block: Node<'t>) -> Option<PointNode<'t>> {
        let mut inside = walk(block, |node| self.file.role(node) == NodeRole::Other);
        let first = inside
            .find(|it| matches!(self.file.role(*it), NodeRole::Statement | NodeRole::Assignment));
        first.map(|statement| (statement, false))
    }
}

fn line_of(node: Node) -> usize {
    node.start_position().row + 1
}

fn body_of(function: Node) -> Option<Node> {
    function.child_by_field_name("definition").unwrap_or(function).child_by_field_name("body")
}

fn is_block(node: Node) -> bool {
    matches!(
        node.kind(),
        "block" | "statement_block" | "compound_statement" | "constructor_body" | "body_statement"
    )
}

fn is_name(node: Node) -> bool {
    matches!(node.kind(), "identifier" | "constant")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Treats the lines that end in `+` as changed. Returns each executable changed line with the
    /// line of its point, and the lines of the points that count as proof.
    fn found(path: &str, text: &str) -> (Vec<(usize, usize)>, Vec<usize>) {
        let file = ParsedFile::new(path.as_ref(), text).unwrap();
        let marked = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with('+'));
        let edit =
            ChangedLineRun { added: marked.map(|it| it.0).collect(), ..ChangedLineRun::default() };
        let code = file.code_lines();
        let ChangedStatements { points, lines, .. } =
            file.statements(None, &code, &without_comment_edits(vec![edit], &[], &code)).unwrap();
        let lines = lines.into_iter().map(|(line, point)| (line, points[point].start.0));
        (lines.collect(), points.iter().filter(|it| it.proves).map(|it| it.start.0).collect())
    }

    #[test]
    fn each_changed_line_is_tied_to_what_must_run() {
        type Case = (&'static str, &'static str, &'static [(usize, usize)], &'static [usize]);
        let cases: [Case; 14] = [
            ("a.py", "main() #+\n", &[(1, 1)], &[1]),
            ("a.py", "def f():\n    g() #+\nmain() #+\n", &[(2, 2), (3, 3)], &[2]),
            ("a.py", "import os #+\n# why +\ndef f():\n    'Doc.' #+\n    return 1\n", &[], &[]),
            ("a.py", "def f(a=2): #+\n    'Doc.'\n    return g(\n        a) #+\n", &[(4, 3)], &[3]),
            ("a.py", "@cache #+\ndef f():\n    return 1\n", &[], &[3]),
            ("a.py", "RATE = 2 #+\ndef f():\n    return RATE\n", &[(1, 1)], &[3]),
            (
                "a.py",
                "def f():\n    try:\n        g()\n    except E: #+\n        h()\n",
                &[(4, 5)],
                &[2, 5],
            ),
            ("a.js", "exports.f = (a) => a * 2; //+\n", &[(1, 1)], &[1]),
            ("a.js", "export function f() { //+\n  return 1;\n} //+\n", &[], &[2]),
            (
                "a.ts",
                "import a from 'a'; //+\ninterface A { b: 1 } //+\ntype C = A; //+\n",
                &[],
                &[],
            ),
            (
                "a.go",
                "package a\nconst R = 1 //+\nfunc f() int { return 1 } //+\n",
                &[(3, 3)],
                &[3],
            ),
            ("a.go", "package a\ntype T struct {\n\ta int //+\n}\n", &[], &[]),
            (
                "a.rs",
                "fn f() -> u8 {\n    match g() {\n        1 => 2, //+\n    }\n}\n",
                &[(3, 3)],
                &[3, 2],
            ),
            ("a.rs", "#[cfg(test)] //+\nmod tests { //+\n    fn t() { f(); } //+\n}\n", &[], &[]),
        ];
        for (path, text, lines, proving) in cases {
            assert_eq!(found(path, text), (lines.into(), proving.into()), "{text}");
        }
    }

    #[test]
    fn layout_is_no_change_but_indentation_and_strings_are() {
        let parsed = |text| ParsedFile::new("a.py".as_ref(), text).unwrap();
        let old = parsed("if a:\n    b('\\t ', 1 // 2)\n    c()\n");
        for (new, is_same) in [
            ("if a:  # why\n  b('\\t ',\n    1//2)\n  c()\n", true),
            ("if a:\n    b('\\t ', 1 // 2)\nc()\n", false),
            ("if a:\n    b('\\t', 1 // 2)\n    c()\n", false),
        ] {
            assert_eq!(old.is_same_as(&parsed(new)), is_same, "{new}");
        }
    }

    #[test]
    fn a_comment_at_the_end_of_a_line_changes_nothing() {
        let code = |text| ParsedFile::new("a.py".as_ref(), text).unwrap().code_lines();
        let edit = ChangedLineRun { removed: vec![1], added: vec![1, 2], after: 0 };
        assert_eq!(
            without_comment_edits(vec![edit], &code("a = 1\n"), &code("# why\na = 1  # so\n")),
            []
        );
    }
}
