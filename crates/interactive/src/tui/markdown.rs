//! Markdown as lines for a terminal, also while it is still arriving.

use console::Style;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::line::{StyledLine, dim, plain};
use super::region;

/// A message that is being streamed.
#[derive(Default)]
pub struct MarkdownStream {
    text: String,
    has_grown: bool,
    /// How many rendered lines have already been written to the scrollback.
    settled: usize,
    pub unsettled: Vec<StyledLine>,
}

impl MarkdownStream {
    pub fn push(&mut self, more: &str) {
        self.text += more;
        self.has_grown = true;
    }

    /// Returns the new lines that further text can no longer change. Each line is returned once.
    pub fn settle(&mut self) -> Vec<StyledLine> {
        if !std::mem::take(&mut self.has_grown) {
            return Vec::new();
        }
        let MarkdownRenderer { mut lines, stable, .. } = MarkdownRenderer::render(&self.text);
        let stable = stable.max(self.settled).min(lines.len());
        self.unsettled = lines.split_off(stable);
        let fresh = lines.split_off(self.settled.min(stable));
        self.settled = self.settled.max(stable);
        fresh
    }

    /// Ends the message, and returns the lines that `settle` has not returned.
    pub fn end(&mut self) -> Vec<StyledLine> {
        let Self { text, settled, .. } = std::mem::take(self);
        MarkdownRenderer::render(&text).lines.into_iter().skip(settled).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }
}

/// Converts the Markdown parser's events to styled lines.
#[derive(Default)]
struct MarkdownRenderer {
    lines: Vec<StyledLine>,
    /// How many of `lines` would stay the same if more text arrived.
    stable: usize,
    line: Option<StyledLine>,
    styles: Vec<Style>,
    /// The prefix that each open block quote or list item adds to the next line.
    margins: Vec<String>,
    /// The next item number of each open list, or `None` for a bulleted one.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    table: Vec<Vec<StyledLine>>,
    is_in_code: bool,
}

impl MarkdownRenderer {
    fn render(text: &str) -> Self {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
        let (mut page, mut depth, mut grows_by_lines) = (Self::default(), 0, false);
        let mut follows_table = false;
        for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
            if depth == 0 {
                // What follows a table may be the start of its next row.
                page.stable = if follows_table { page.stable } else { page.lines.len() };
                follows_table = matches!(event, Event::Start(Tag::Table(_)));
                page.lines.push(StyledLine::default());
                grows_by_lines = matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::List(_)));
            }
            depth += i32::from(matches!(event, Event::Start(_)));
            depth -= i32::from(matches!(event, Event::End(_)));
            match event {
                // Keep the underscores: `__x__` is far more often a Python name than emphasis.
                Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
                    if text[range.start..].starts_with("__") =>
                {
                    page.write(page.style(), "__");
                }
                event => page.handle_event(event),
            }
        }
        // Only code blocks and lists settle early. A paragraph may still become a table or a
        // heading.
        if grows_by_lines {
            page.stable = page.stable.max(page.lines.len().saturating_sub(3));
        }
        page
    }

    fn handle_event(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Code(code) => self.write(self.style().cyan(), &code),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                for piece in text.split_inclusive('\n') {
                    self.write(self.style(), piece.trim_end_matches('\n'));
                    if piece.ends_with('\n') {
                        self.end_line();
                    }
                }
            }
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.write(dim(), "────────");
                self.end_line();
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let style = self.style();
        self.styles.push(match &tag {
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => style.bold(),
            Tag::Emphasis => style.italic(),
            Tag::Strikethrough => style.strikethrough(),
            Tag::Link { .. } => style.underlined(),
            Tag::CodeBlock(_) => style.cyan(),
            _ => style,
        });
        match tag {
            Tag::BlockQuote(_) => self.indent("│ ".into()),
            Tag::CodeBlock(_) => {
                self.indent("  ".into());
                self.is_in_code = true;
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let number = number.map(|next| std::mem::replace(next, *next + 1));
                self.indent(number.map_or("• ".into(), |number| format!("{number}. ")));
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            Tag::TableCell => self.line = Some(StyledLine::default()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Item => {
                self.end_line();
                self.margins.pop();
                self.is_in_code = false;
            }
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_line(),
            TagEnd::List(_) => drop(self.lists.pop()),
            // Always show the address, so that a link's text cannot hide its target.
            TagEnd::Link | TagEnd::Image => {
                let address = self.links.pop().unwrap_or_default();
                self.write(dim(), &format!(" ({address})"));
            }
            TagEnd::TableCell => {
                let cell = self.line.take();
                self.table.last_mut().into_iter().zip(cell).for_each(|(row, cell)| row.push(cell));
            }
            TagEnd::Table => self.lines.extend(aligned(std::mem::take(&mut self.table))),
            _ => {}
        }
    }

    fn indent(&mut self, margin: String) {
        self.end_line();
        self.margins.push(margin);
    }

    fn write(&mut self, style: Style, text: &str) {
        let line = self.line.get_or_insert_with(|| {
            let line = StyledLine::new(dim(), &self.margins.concat()).hanging();
            for bullet in self.margins.iter_mut().filter(|margin| !margin.starts_with('│')) {
                *bullet = " ".repeat(bullet.chars().count());
            }
            if self.is_in_code { line.verbatim() } else { line }
        });
        line.push(style, text);
    }

    fn end_line(&mut self) {
        self.lines.extend(self.line.take());
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }
}

fn aligned(table: Vec<Vec<StyledLine>>) -> Vec<StyledLine> {
    let widest =
        |column| table.iter().filter_map(|row| row.get(column)).map(StyledLine::columns).max();
    let widths: Vec<_> = (0..).map_while(widest).collect();
    if widths.iter().map(|width| width + 2).sum::<usize>() > region::size().0 + 2 {
        return as_records(&table);
    }
    let join = |row: Vec<StyledLine>| {
        let mut gap = String::new();
        row.into_iter().zip(&widths).fold(StyledLine::default(), |line, (cell, width)| {
            let before = std::mem::replace(&mut gap, " ".repeat(width - cell.columns() + 2));
            line.and(plain(), &before).join(cell)
        })
    };
    table.into_iter().map(join).collect()
}

/// Lays out a table that is too wide: each cell on its own line, after its column's heading.
fn as_records(table: &[Vec<StyledLine>]) -> Vec<StyledLine> {
    let Some((headings, rows)) = table.split_first() else { return Vec::new() };
    let field = |(heading, cell): (&StyledLine, &StyledLine)| {
        heading.clone().and(plain(), ": ").hanging().join(cell.clone())
    };
    let records: Vec<Vec<_>> =
        rows.iter().map(|row| headings.iter().zip(row).map(field).collect()).collect();
    records.join(&StyledLine::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "# Title\n\nSome **bold** __init__.py and `code`,\nand [a link](http://x).\n\n\
        1. one\n2. two\n   - inner\n\n3. three\n\n```py\nx = 1\n\ny = 2\nz = 3\n```\n\n\
        | a | long head |\n|---|---|\n| 日本 | b |\n\n> quoted\n> twice\n\n---\nEnd &#27;[2J";

    fn texts(lines: Vec<StyledLine>) -> Vec<String> {
        let rows = lines.into_iter().flat_map(|line| line.rows(80));
        rows.map(|row| console::strip_ansi_codes(&row.text).trim_end().into()).collect()
    }

    #[test]
    fn every_construct_is_shown_as_text() {
        let expected = "\nTitle\n\nSome bold __init__.py and code,\nand a link (http://x).\n\n\
            1. one\n2. two\n   • inner\n3. three\n\n  x = 1\n\n  y = 2\n  z = 3\n\n\
            a     long head\n日本  b\n\n│ quoted\n│ twice\n\n────────\n\nEnd [2J";
        let shown = texts(MarkdownRenderer::render(SAMPLE).lines).join("\n");
        assert_eq!(shown.replace('\u{fffd}', ""), expected);
    }

    #[test]
    fn a_message_looks_the_same_however_it_is_cut() {
        for size in 1..20 {
            let (mut stream, mut lines) = (MarkdownStream::default(), Vec::new());
            for piece in Vec::from_iter(SAMPLE.chars()).chunks(size) {
                stream.push(&String::from_iter(piece));
                lines.extend(stream.settle());
            }
            assert!(lines.len() > 20, "lines settle while it streams");
            lines.extend(stream.end());
            assert_eq!(texts(lines), texts(MarkdownRenderer::render(SAMPLE).lines), "{size}");
        }
    }
}
