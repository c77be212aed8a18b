//! Turns syntax nodes into words: removes quotes, and collects the commands inside substitutions.

use tree_sitter::Node;

use super::operation::{Error, Result, ShellOperation, require};
use super::walker::{TreeWalker, children, hides_command, named_children, unescaped};
use crate::permissions::word::{ShellWord, UNKNOWN};

/// A word that is being assembled from adjacent nodes.
#[derive(Default)]
struct PartialWord {
    word: ShellWord,
    /// The word's unquoted, unescaped characters. Only these can be wildcards.
    bare: String,
}

impl TreeWalker<'_> {
    /// Joins adjacent nodes into one word.
    pub(super) fn word(&mut self, pieces: &[Node]) -> Result<ShellWord> {
        let mut partial = PartialWord::default();
        pieces.iter().try_for_each(|piece| self.piece(*piece, false, &mut partial))?;
        let PartialWord { mut word, bare } = partial;
        let has_list = bare.contains('{') && (bare.contains(',') || bare.contains(".."));
        word.is_pattern =
            bare.contains(['*', '?']) || bare.contains('[') && bare.contains(']') || has_list;
        if pieces.first().is_some_and(|first| self.text(*first).starts_with('~')) {
            let (user, _) = word.text.split_once('/').unwrap_or((&word.text, ""));
            let home = self.variables.get("HOME").filter(|_| user == "~");
            word.text.replace_range(..user.len(), home.map_or(UNKNOWN, String::as_str));
        }
        Ok(word)
    }

    pub(super) fn quoted_word(&mut self, node: Node) -> Result {
        self.piece(node, true, &mut PartialWord::default())
    }

    fn piece(&mut self, node: Node, quoted: bool, partial: &mut PartialWord) -> Result {
        let text = self.text(node);
        match node.kind() {
            "command_name" | "concatenation" | "translated_string" => {
                for pair in children(node).windows(2) {
                    require(pair[0].end_byte() == pair[1].start_byte())?;
                }
                children(node).into_iter().try_for_each(|it| self.piece(it, quoted, partial))?;
            }
            "word" | "number" | "brace_expression" | "variable_name" | "test_operator"
            | "file_descriptor" | "==" | "=~" => {
                require(unescaped(text).all(|(_, c)| !" \t\n;&|<>()'\"`$".contains(c)))?;
                partial.bare.extend(unescaped(text).map(|(_, c)| c));
                partial.word.text += &without_escapes(text, |_| true);
            }
            "regex" | "extglob_pattern" => {
                let is_pattern = node.parent().is_some_and(|it| it.kind() != "command");
                require(is_pattern && !hides_command(text) && !text.contains(['<', '>', '\n']))?;
            }
            "$" if self.source[node.end_byte()..].starts_with('"') => {}
            "$" => {
                let next = self.source[node.end_byte()..].chars().next();
                require(next.is_none_or(|c| " \t\n/|;&)".contains(c)))?;
                partial.word.text += text;
            }
            "raw_string" => partial.word.text += &text[1..text.len() - 1],
            "ansi_c_string" => {
                let inner = &text[2..text.len() - 1];
                require(
                    unescaped(&text[2..])
                        .find(|(_, c)| *c == '\'')
                        .is_some_and(|(at, _)| at == inner.len()),
                )?;
                let inner = inner.replace(r"\n", "\n").replace(r"\t", "\t");
                partial.word.text += if inner.contains('\\') { UNKNOWN } else { &inner };
            }
            "string" => self.string(node, partial)?,
            "process_substitution" => {
                self.sequence(node, &[])?;
                partial.word.text += "/dev/fd/63";
            }
            "simple_expansion" | "expansion" | "command_substitution" | "arithmetic_expansion" => {
                // In a string, the grammar counts the blanks before an expansion as part of it.
                let text = text.trim_start_matches([' ', '\t', '\n']);
                partial.word.text += &self.text(node)[..node.byte_range().len() - text.len()];
                let name = text.trim_matches(['$', '{', '}']);
                match self.variables.get(name).filter(|it| quoted || !it.contains([' ', '*'])) {
                    Some(value) => partial.word.text += value,
                    None => {
                        self.expansion(node, text)?;
                        partial.word.text += UNKNOWN;
                        partial.word.splits |= !quoted || text.contains('@');
                    }
                }
            }
            _ => return Err(Error::Syntax),
        }
        Ok(())
    }

    fn string(&mut self, node: Node, partial: &mut PartialWord) -> Result {
        let opening = self.text(node).find('"').ok_or(Error::Syntax)?;
        let mut from = node.start_byte() + opening + 1;
        for child in named_children(node).into_iter().filter(|it| it.kind() != "string_content") {
            partial.word.text += &self.string_content(from, child.start_byte())?;
            self.piece(child, true, partial)?;
            from = child.end_byte();
        }
        partial.word.text += &self.string_content(from, node.end_byte() - 1)?;
        Ok(())
    }

    fn string_content(&self, from: usize, to: usize) -> Result<String> {
        let text = self.source.get(from..to).ok_or(Error::Syntax)?;
        require(!hides_command(text) && unescaped(text).all(|(_, c)| c != '"'))?;
        Ok(without_escapes(text, |c| "$`\"\\\n".contains(c)))
    }

    fn expansion(&mut self, node: Node, text: &str) -> Result {
        match node.kind() {
            "simple_expansion" => require(!text.contains(char::is_whitespace)),
            "command_substitution" => {
                // Bash parses the text in backquotes twice and ends it at the first backquote.
                // Reject the characters that could make the grammar disagree.
                let quoted = text
                    .trim_start_matches('$')
                    .strip_prefix('`')
                    .and_then(|it| it.strip_suffix('`'));
                require(quoted.is_none_or(|it| !it.contains(['\\', '`', '#'])))?;
                if text.starts_with("$((") {
                    self.operations.push(ShellOperation::Evaluates);
                }
                self.sequence(node, &[])
            }
            _ => {
                let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
                if !text.trim_matches(['$', '{', '}']).chars().all(is_name) {
                    self.operations.push(ShellOperation::Evaluates);
                }
                self.within_expansion(node)
            }
        }
    }

    /// Collects the commands inside `${…}` or `$((…))`, where bash may run a command even between
    /// single quotes.
    fn within_expansion(&mut self, node: Node) -> Result {
        for child in named_children(node) {
            let text = self.text(child);
            match child.kind() {
                "command_substitution" | "process_substitution" | "string" => {
                    self.quoted_word(child)?
                }
                _ if child.child_count() > 0 => self.within_expansion(child)?,
                _ => require(!hides_command(text) && !text.contains("<(") && !text.contains(">("))?,
            }
        }
        Ok(())
    }
}

fn without_escapes(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let (mut plain, mut characters) = (String::new(), text.chars().peekable());
    while let Some(character) = characters.next() {
        match characters.next_if(|&next| character == '\\' && is_escapable(next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(character)),
        }
    }
    plain
}
