//! Finds the simple commands and redirections in statements.

use tree_sitter::Node;

use super::operation::{Error, Result, ShellOperation, require};
use super::walker::{CommandParts, TreeWalker, children, named_children, unescaped};
use crate::permissions::word::ShellWord;

/// Shell keywords. If the grammar reports one as a command's name, it has misread the statement.
const KEYWORDS: &str = "! { } [[ ]] case coproc do done elif else esac fi for function if select \
                        then until while";

impl TreeWalker<'_> {
    /// Collects the operations of one statement. The grammar attaches `redirects` to a whole list
    /// or pipeline, but in bash they belong to its last command.
    pub(super) fn statement<'t>(&mut self, node: Node<'t>, redirects: &[Node<'t>]) -> Result {
        match node.kind() {
            "redirected_statement" => {
                let body = node.child_by_field_name("body");
                let own = named_children(node).into_iter().filter(|child| Some(*child) != body);
                let redirects: Vec<_> = own.chain(redirects.iter().copied()).collect();
                match body {
                    Some(body) => self.statement(body, &redirects),
                    None => self.simple_command(&redirects),
                }
            }
            "command" => self.simple_command(&[&children(node), redirects].concat()),
            "list" | "pipeline" | "negated_command" => self.sequence(node, redirects),
            _ => {
                let mut parts = CommandParts::default();
                redirects.iter().try_for_each(|redirect| self.part(*redirect, &mut parts))?;
                require(parts.words.is_empty())?;
                self.compound(node)?;
                parts
                    .continuations
                    .into_iter()
                    .try_for_each(|continuation| self.statement(continuation, &[]))
            }
        }
    }

    fn compound(&mut self, node: Node) -> Result {
        match node.kind() {
            "program"
            | "subshell"
            | "do_group"
            | "if_statement"
            | "elif_clause"
            | "else_clause"
            | "while_statement"
            | "case_statement"
            | "case_item"
            | "function_definition"
            | "variable_assignments"
            | "array" => {}
            "compound_statement" if self.text(node).starts_with('{') => {}
            "test_command" if !self.text(node).starts_with("[[") => return self.bracket_test(node),
            "compound_statement" | "test_command" | "c_style_for_statement" | "subscript" => {
                self.operations.push(ShellOperation::Evaluates)
            }
            "declaration_command" | "unset_command" => {
                self.require_one_line(&children(node))?;
                self.operations.push(ShellOperation::Evaluates);
            }
            "binary_expression"
            | "unary_expression"
            | "ternary_expression"
            | "postfix_expression"
            | "parenthesized_expression" => {}
            "variable_assignment" | "for_statement" => {
                let name = node.named_child(0).ok_or(Error::Syntax)?;
                self.operations.push(ShellOperation::Sets(self.text(name).into()));
            }
            "comment" => return self.comment(node),
            "file_redirect" | "herestring_redirect" => return self.simple_command(&[node]),
            _ => return self.word(&[node]).map(drop),
        }
        self.sequence(node, &[])
    }

    /// Handles `[ … ]`, which the grammar parses as an expression but bash runs as a simple
    /// command.
    fn bracket_test(&mut self, test: Node) -> Result {
        let operands = flattened(test);
        self.require_one_line(&operands)?;
        require(self.text(test).starts_with("[ "))?;
        let mut words = vec![ShellWord::new("[")];
        for operand in &operands[1..] {
            let text = self.text(*operand);
            require(operand.is_named() || !text.contains(['|', '&', '<', '>', '(', ')']))?;
            words.push(if operand.is_named() {
                self.word(&[*operand])?
            } else {
                ShellWord::new(text)
            });
        }
        self.operations.push(ShellOperation::Command(words));
        Ok(())
    }

    pub(super) fn sequence<'t>(&mut self, node: Node<'t>, redirects: &[Node<'t>]) -> Result {
        let all_succeed = children(node).iter().any(|child| child.kind() == "&&");
        let statements = named_children(node);
        for (index, statement) in statements.iter().enumerate() {
            let changes = self.folder_changes;
            let is_last = index + 1 == statements.len();
            self.statement(*statement, if is_last { redirects } else { &[] })?;
            if self.folder_changes > changes && !all_succeed {
                self.operations.push(ShellOperation::FolderUncertain);
            }
        }
        Ok(())
    }

    fn simple_command(&mut self, nodes: &[Node]) -> Result {
        let mut parts = CommandParts::default();
        self.require_one_line(nodes)?;
        // Reject a word that touches an assignment or a redirection, since the grammar has then
        // split one bash word in two.
        let is_word = |node: &Node| {
            !node.kind().ends_with("_redirect") && node.kind() != "variable_assignment"
        };
        require(
            !nodes
                .windows(2)
                .any(|it| touch(&it[0], &it[1]) && !is_word(&it[0]) && is_word(&it[1])),
        )?;
        nodes.iter().try_for_each(|node| self.part(*node, &mut parts))?;
        let words = self.words(&parts.words)?;
        if let (Some(name), Some(node)) = (words.first(), parts.words.first()) {
            require(!KEYWORDS.split(' ').any(|keyword| keyword == self.text(*node)))?;
            self.folder_changes += usize::from(["cd", "pushd"].contains(&name.text.as_str()));
            self.operations.push(ShellOperation::Command(words));
        }
        parts.continuations.into_iter().try_for_each(|continuation| {
            self.operations.push(ShellOperation::FolderUncertain);
            self.statement(continuation, &[])
        })
    }

    pub(super) fn part<'t>(&mut self, node: Node<'t>, parts: &mut CommandParts<'t>) -> Result {
        match node.kind() {
            "variable_assignment" | "comment" => self.compound(node),
            "file_redirect" => self.file_redirect(node, parts),
            "heredoc_redirect" => self.heredoc(node, parts),
            "herestring_redirect" => self.sequence(node, &[]),
            // A subshell can follow a command's name, as in `time (…)`.
            "subshell" => self.compound(node),
            _ => {
                parts.words.push(node);
                Ok(())
            }
        }
    }

    fn file_redirect<'t>(&mut self, node: Node<'t>, parts: &mut CommandParts<'t>) -> Result {
        self.require_one_line(&children(node))?;
        let operator = children(node).into_iter().find(|child| !child.is_named());
        let operator = operator.ok_or(Error::Syntax)?.kind();
        let after: Vec<_> = node.children_by_field_name("destination", &mut node.walk()).collect();
        if operator.ends_with('-') {
            parts.words.extend(after);
            return Ok(());
        }
        let target = after.chunk_by(touch).next().ok_or(Error::Syntax)?;
        parts.words.extend(&after[target.len()..]);
        let target = self.word(target)?;
        let is_descriptor = target.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        match operator {
            "<&" | ">&" if is_descriptor => {}
            "<" | "<&" => self.operations.push(ShellOperation::Reads(target)),
            _ => self.operations.push(ShellOperation::Writes(target)),
        }
        Ok(())
    }

    fn words(&mut self, nodes: &[Node]) -> Result<Vec<ShellWord>> {
        self.require_one_line(nodes)?;
        nodes.chunk_by(touch).map(|pieces| self.word(pieces)).collect()
    }

    /// Fails if a line ends between two of `nodes`, or if only escaped blanks or newlines separate
    /// them. The grammar can continue a command past the end of a line, and it treats those escapes
    /// as spaces although bash joins the words around them.
    fn require_one_line(&self, nodes: &[Node]) -> Result {
        nodes.windows(2).try_for_each(|pair| {
            let gap =
                self.source.get(pair[0].end_byte()..pair[1].start_byte()).ok_or(Error::Syntax)?;
            require(gap.is_empty() || unescaped(gap).next().is_some())?;
            require(unescaped(gap).all(|(_, c)| c != '\n'))
        })
    }

    /// Checks that bash would also see a comment here: `#` starts one only at the start of a word.
    fn comment(&self, node: Node) -> Result {
        let before = self.source[..node.start_byte()].trim_end_matches("\\\n");
        let Some(earlier) = before.strip_suffix([' ', '\t', '\n', ';', '&', '|', '(']) else {
            return require(before.is_empty());
        };
        require(!earlier.ends_with('\\') && self.text(node).starts_with('#'))
    }
}

fn touch(left: &Node, right: &Node) -> bool {
    left.end_byte() == right.start_byte()
}

/// An expression's operators and operands, in order.
fn flattened(expression: Node) -> Vec<Node> {
    let is_nested = |it: &Node| ["unary_expression", "binary_expression"].contains(&it.kind());
    children(expression)
        .into_iter()
        .flat_map(|it| if is_nested(&it) { flattened(it) } else { vec![it] })
        .collect()
}
