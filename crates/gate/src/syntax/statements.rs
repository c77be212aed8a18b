//! Finds the statements that a change to a source file touches.

use std::collections::{BTreeMap, HashMap, HashSet};

use proofmark_repo::Replacement;
use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::{Parsed, Role, ancestors, descendants, walk};

/// A statement, or an expression that is a function's body, which coverage is asked about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// A line from 1, and a column in bytes from 0.
    pub start: (usize, usize),
    pub end: (usize, usize),
    pub is_expression: bool,
    /// Whether a test that reaches it has run changed code. Defining a constant is not that.
    pub proves: bool,
    /// Text to insert, by offset, so that reaching it fails.
    #[serde(skip)]
    pub failure: [(usize, String); 2],
}

/// What changed in one file.
#[derive(Debug, Default)]
pub struct Statements {
    pub points: Vec<Point>,
    /// Each changed line that can run, with the place of its point.
    pub lines: BTreeMap<usize, usize>,
    /// Whether anything changed but constants and declarations.
    pub changes_logic: bool,
}

/// The lines of each [`Replacement`] that differ in more than comments and blank lines.
pub fn in_substance(edits: Vec<Replacement>, old: &[String], new: &[String]) -> Vec<Replacement> {
    fn code(lines: &[String], number: usize) -> &str {
        lines.get(number - 1).map_or("", String::as_str)
    }
    let narrow = |mut edit: Replacement| {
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

impl Parsed {
    /// Each line with all that is not source blanked out, so that columns stay as they are.
    pub fn code_lines(&self) -> Vec<String> {
        let mut text = self.text.clone().into_bytes();
        let is_source = |node| self.role(node) != Role::NotSource;
        for node in walk(self.root(), is_source).filter(|node| !is_source(*node)) {
            text[node.byte_range()].iter_mut().filter(|it| **it != b'\n').for_each(|it| *it = b' ');
        }
        String::from_utf8_lossy(&text).lines().map(|line| line.trim_end().to_owned()).collect()
    }

    /// Whether the two differ in nothing but comments and layout.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.shape().eq(other.shape()) && self.tokens(self.root()) == other.tokens(other.root())
    }

    /// Each node's kind, with the number of its children or else its text.
    fn shape(&self) -> impl Iterator<Item = (u16, usize, &str)> {
        let counts = |node: &Node| !node.is_extra() || self.role(*node) != Role::NotSource;
        walk(self.root(), move |it| counts(&it)).filter(counts).map(move |node| {
            let children = node.children(&mut node.walk()).filter(counts).count();
            (
                node.kind_id(),
                children,
                if node.child_count() == 0 { self.text_of(node) } else { "" },
            )
        })
    }

    /// `code` is this file's [`Self::code_lines`]. `None` if a changed line does not parse.
    pub fn statements(
        &self,
        old: Option<&Self>,
        code: &[String],
        edits: &[Replacement],
    ) -> Option<Statements> {
        let mut finder = Finder {
            file: self,
            code,
            found: Statements::default(),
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
        // Any import reaches them, so beside a changed function they show nothing.
        if finder.found.points.iter().all(|point| !point.proves) {
            finder.top_level.iter().for_each(|&at| finder.found.points[at].proves = true);
        }
        finder.found.changes_logic = finder.found.points.iter().any(|point| point.proves);
        finder.uses_of_constants();
        Some(finder.found)
    }

    /// The functions in `node` that have a part on `line`, the outermost first.
    fn functions_in<'t>(&'t self, node: Node<'t>, line: usize) -> impl Iterator<Item = Node<'t>> {
        let has_line = move |it: Node| (line_of(it)..=it.end_position().row + 1).contains(&line);
        walk(node, has_line).filter(move |it| has_line(*it) && self.role(*it) == Role::Function)
    }
}

struct Finder<'t> {
    file: &'t Parsed,
    code: &'t [String],
    found: Statements,
    /// The place of each node's point.
    known: HashMap<usize, usize>,
    /// The names of the constants that changed.
    constants: HashSet<&'t str>,
    /// The points of changed statements that are in no function.
    top_level: Vec<usize>,
    /// The functions in a node, by the line on which they start. A table of many thousand lines is
    /// one statement, and must not be searched for each of them.
    defined: HashMap<usize, HashMap<usize, Node<'t>>>,
}

/// A point's node, and whether that is an expression.
type Place<'t> = (Node<'t>, bool);

impl<'t> Finder<'t> {
    fn changed(&mut self, line: usize, is_counted: bool) -> Option<()> {
        let first = self.first_token(line)?;
        if ancestors(first).any(|node| node.is_error()) {
            return None;
        }
        let place @ (node, is_expression) = self.enclosing(first);
        let (function, role) = (self.function_around(node), self.file.role(node));
        let defined = match role {
            Role::Function if !is_expression => Some(node),
            _ if function.is_some() => None,
            _ => self.defined_on(node, line),
        };
        let is_statement = is_expression || matches!(role, Role::Statement | Role::Assignment);
        let point = if let Some(defined) = defined {
            // Loading a file runs the line that defines a function, but nothing of the function.
            let entry = self.entry_of(defined);
            let point = entry.map(|entry| self.add(entry, true));
            point.filter(|_| entry.is_some_and(|(body, _)| line_of(body) == line))
        } else if let Some(function) = function {
            let reached = if is_statement { Some(place) } else { self.entry_of(function) };
            let point = reached.map(|it| self.add(it, true)).filter(|_| is_statement);
            // The names in an `except` line are not looked up until something is raised.
            let handler = first.parent().filter(|_| first.kind() == "except");
            let body = handler.and_then(|it| it.child(it.child_count() - 1));
            body.and_then(|it| self.first_in(it)).map(|it| self.add(it, true)).or(point)
        } else {
            if role == Role::Assignment {
                let name = descendants(node).find(|it| it.kind() == "identifier");
                self.constants.extend(name.map(|it| self.file.text_of(it)));
            }
            let runs = is_statement && self.file.syntax.runs_top_level();
            let point = runs.then(|| self.add(place, false));
            self.top_level.extend(point.filter(|_| role == Role::Statement));
            point
        };
        self.found.lines.extend(point.filter(|_| is_counted).map(|point| (line, point)));
        if let Some(arm) = node.parent().filter(|it| it.kind() == "match_arm" && function.is_some())
            && node.start_byte() > first.start_byte()
        {
            // A pattern also matters where it no longer matches.
            self.add(self.enclosing(arm.parent()?), true);
        }
        Some(())
    }

    fn defined_on(&mut self, node: Node<'t>, line: usize) -> Option<Node<'t>> {
        let by_line = self.defined.entry(node.id()).or_insert_with(|| {
            let functions = descendants(node).filter(|it| self.file.role(*it) == Role::Function);
            // Of several on a line, the outermost comes last and stays.
            Vec::from_iter(functions).into_iter().rev().map(|it| (line_of(it), it)).collect()
        });
        by_line.get(&line).copied()
    }

    /// No line is left to run, so entering the function has to do.
    fn deleted_after(&mut self, after: usize) {
        let Some(line) = (1..=after).rfind(|&line| self.first_token(line).is_some()) else {
            return;
        };
        let outermost = self.file.functions_in(self.file.root(), line).next();
        if let Some(entry) = outermost.and_then(|function| self.entry_of(function)) {
            self.add(entry, true);
        }
    }

    /// A test that reads a changed constant through a function runs that change too.
    fn uses_of_constants(&mut self) {
        const MOST: usize = 50;
        // JavaScript assigns to these to export what is not a constant at all.
        self.constants.retain(|name| !["module", "exports"].contains(name));
        let file = self.file;
        let all = walk(file.root(), |node| {
            !self.constants.is_empty() && file.role(node) != Role::NotSource
        });
        let uses = all
            .filter(|it| it.kind() == "identifier" && self.constants.contains(file.text_of(*it)));
        let uses = uses.filter(|it| self.function_around(*it).is_some()).take(MOST);
        for place in uses.map(|it| self.enclosing(it)).collect::<Vec<_>>() {
            if place.1 || matches!(file.role(place.0), Role::Statement | Role::Assignment) {
                self.add(place, true);
            }
        }
    }

    fn add(&mut self, (node, is_expression): Place, proves: bool) -> usize {
        let (points, file) = (&mut self.found.points, self.file);
        let at = *self.known.entry(node.id()).or_insert_with(|| {
            let (before, after) = file.syntax.failure(file, node, is_expression);
            let [start, end] =
                [node.start_position(), node.end_position()].map(|it| (it.row + 1, it.column));
            let failure = [(node.start_byte(), before), (node.end_byte(), after)];
            points.push(Point { start, end, is_expression, proves, failure });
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

    /// The nearest statement, declaration, function or function's expression around `token`.
    fn enclosing(&self, token: Node<'t>) -> Place<'t> {
        for node in ancestors(token) {
            let function = node.parent().filter(|it| self.file.role(*it) == Role::Function);
            if function.and_then(body_of) == Some(node) && !is_block(node) {
                return (node, true);
            } else if let Some(value) =
                node.child_by_field_name("value").filter(|_| node.kind() == "match_arm")
            {
                return (value, true);
            } else if self.file.role(node) != Role::Other {
                return (node, false);
            }
        }
        (token, false)
    }

    fn function_around(&self, node: Node<'t>) -> Option<Node<'t>> {
        ancestors(node).skip(1).find(|it| self.file.role(*it) == Role::Function)
    }

    /// What runs first when `function` is called.
    fn entry_of(&self, function: Node<'t>) -> Option<Place<'t>> {
        let body = body_of(function)?;
        if is_block(body) { self.first_in(body) } else { Some((body, true)) }
    }

    fn first_in(&self, block: Node<'t>) -> Option<Place<'t>> {
        let mut inside = walk(block, |node| self.file.role(node) == Role::Other);
        let first =
            inside.find(|it| matches!(self.file.role(*it), Role::Statement | Role::Assignment));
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
    matches!(node.kind(), "block" | "statement_block")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lines that end in `+` are changed. Returns each counted line with the line of its point,
    /// and the lines of the points that prove.
    fn found(path: &str, text: &str) -> (Vec<(usize, usize)>, Vec<usize>) {
        let file = Parsed::new(path.as_ref(), text).unwrap();
        let marked = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with('+'));
        let edit = Replacement { added: marked.map(|it| it.0).collect(), ..Replacement::default() };
        let code = file.code_lines();
        let Statements { points, lines, .. } =
            file.statements(None, &code, &in_substance(vec![edit], &[], &code)).unwrap();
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
        let parsed = |text| Parsed::new("a.py".as_ref(), text).unwrap();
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
        let code = |text| Parsed::new("a.py".as_ref(), text).unwrap().code_lines();
        let edit = Replacement { removed: vec![1], added: vec![1, 2], after: 0 };
        assert_eq!(in_substance(vec![edit], &code("a = 1\n"), &code("# why\na = 1  # so\n")), []);
    }
}
