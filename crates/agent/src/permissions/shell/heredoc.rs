//! Handles here-documents. The grammar sometimes ends one at a different place than bash does, so
//! this file finds the end itself, and reports a syntax error if the two disagree.

use tree_sitter::Node;

use super::operation::{Error, Result, require};
use super::walker::{CommandParts, TreeWalker, hides_command, named_children};

impl TreeWalker<'_> {
    pub(super) fn heredoc<'t>(&mut self, node: Node<'t>, parts: &mut CommandParts<'t>) -> Result {
        let inside = named_children(node);
        let find = |kind| inside.iter().position(|it| it.kind() == kind).ok_or(Error::Syntax);
        let (start, body, end) =
            (find("heredoc_start")?, find("heredoc_body")?, find("heredoc_end")?);
        let opening = inside.get(start..body).ok_or(Error::Syntax)?;
        for &child in &opening[1..] {
            if child.kind() == "pipeline" || node.child_by_field_name("right") == Some(child) {
                parts.continuations.push(child);
            } else {
                self.part(child, parts)?;
            }
        }

        let written = self.text(inside[start]);
        let delimiter = delimiter(written)?;
        let opening_end = inside[body - 1].end_byte();
        let (blanks, lines) = self.source[opening_end..].split_once('\n').ok_or(Error::Syntax)?;
        require(blanks.trim_matches([' ', '\t']).is_empty())?;
        require(
            self.source[inside[start].end_byte()..].starts_with([' ', '\t', '\n'])
                || opening.len() > 1,
        )?;
        let strips_tabs = self.source[..inside[start].start_byte()].trim_end().ends_with("<<-");
        let (length, last_line) = extent(lines, delimiter, strips_tabs).ok_or(Error::Syntax)?;
        let from = self.source.len() - lines.len();
        require(inside[end].end_byte() == from + length + last_line)?;
        if written == delimiter {
            self.expand_body(inside[body], from, from + length)
        } else {
            Ok(())
        }
    }

    fn expand_body(&mut self, body: Node, mut from: usize, to: usize) -> Result {
        let is_plain =
            |source: &str, from, to| source.get(from..to).is_some_and(|it| !hides_command(it));
        for child in named_children(body).into_iter().filter(|it| it.kind() != "heredoc_content") {
            require(is_plain(self.source, from, child.start_byte()))?;
            self.quoted_word(child)?;
            from = child.end_byte();
        }
        require(is_plain(self.source, from, to))
    }
}

fn delimiter(written: &str) -> Result<&str> {
    let within = |quote| written.strip_prefix(quote)?.strip_suffix(quote);
    let bare = within('\'').or(within('"')).or(written.strip_prefix('\\')).unwrap_or(written);
    require(!bare.is_empty() && !bare.contains(|c| "'\"\\$`;&|<>()\n".contains(c)))?;
    Ok(bare)
}

/// The length in bytes of a here-document's body, and of the delimiter line that ends it.
fn extent(lines: &str, delimiter: &str, strips_tabs: bool) -> Option<(usize, usize)> {
    let mut length = 0;
    for line in lines.split('\n') {
        if delimiter == if strips_tabs { line.trim_start_matches('\t') } else { line } {
            return Some((length, line.len()));
        }
        length += line.len() + 1;
    }
    None
}
