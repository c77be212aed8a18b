//! Styled text and its wrapping. All text is sanitized as it is added, so callers need not do that.

use console::Style;
use proofmark_app::display::text;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// One logical line of styled text, which may wrap to several terminal rows.
#[derive(Clone, Default)]
pub struct StyledLine {
    spans: Vec<(Style, String)>,
    /// The indentation of the rows after the first, in columns.
    hang: usize,
    /// If set, the terminal wraps the line itself, so that the user can copy it in one piece.
    is_verbatim: bool,
}

/// What fits on one row of the terminal, ready to be written.
#[derive(Clone, Default, PartialEq)]
pub struct TerminalRow {
    pub text: String,
    pub columns: usize,
}

/// One grapheme, and the index of its span.
type Cell<'a> = (&'a str, usize);

pub fn plain() -> Style {
    Style::new()
}

pub fn dim() -> Style {
    Style::new().dim()
}

impl StyledLine {
    pub fn new(style: Style, text: &str) -> Self {
        Self::default().and(style, text)
    }

    /// Splits `text` into lines. The first starts with `mark`, and the rest are indented to match.
    pub fn marked(mark: StyledLine, style: &Style, text: &str) -> Vec<Self> {
        let blank = StyledLine::new(plain(), &" ".repeat(mark.columns()));
        let marks = [mark].into_iter().chain(std::iter::repeat(blank));
        let text = text::inert(text);
        let lines = marks.zip(text.split('\n'));
        lines.map(|(mark, line)| mark.hanging().and(style.clone(), line)).collect()
    }

    pub fn and(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        self.spans.push((style, text::inert(text).replace('\t', "    ").replace('\n', " ")));
    }

    pub fn join(mut self, other: StyledLine) -> Self {
        self.spans.extend(other.spans);
        self
    }

    /// Makes wrapped rows line up under the text that is added next.
    pub fn hanging(self) -> Self {
        Self { hang: self.columns(), ..self }
    }

    pub fn verbatim(self) -> Self {
        Self { is_verbatim: true, ..self }
    }

    pub fn columns(&self) -> usize {
        self.cells().map(|(grapheme, _)| grapheme.width()).sum()
    }

    /// Returns the rows to write to the scrollback. A verbatim line is not wrapped.
    pub fn settled(&self, width: usize) -> Vec<TerminalRow> {
        self.rows(if self.is_verbatim { usize::MAX } else { width })
    }

    /// Wraps the line to `width`, between words where possible.
    pub fn rows(&self, width: usize) -> Vec<TerminalRow> {
        let cells: Vec<_> = self.cells().collect();
        let (mut rows, mut rest, mut indent) = (Vec::new(), &cells[..], 0);
        loop {
            let fitting = fitting(rest, width.saturating_sub(indent)).max(1);
            if fitting >= rest.len() {
                rows.push(self.row(indent, rest));
                return rows;
            }
            let margin = if rows.is_empty() { self.hang } else { 0 };
            let space = rest[..=fitting].iter().rposition(|(grapheme, _)| *grapheme == " ");
            let space = space.filter(|&at| at > margin);
            rows.push(self.row(indent, &rest[..space.unwrap_or(fitting)]));
            rest = &rest[space.map_or(fitting, |at| at + 1)..];
            indent = self.hang.min(width / 2);
        }
    }

    /// Returns the line as one row, cut with an ellipsis if it is too long.
    pub fn clipped(&self, width: usize) -> TerminalRow {
        let mut cells: Vec<_> = self.cells().take(width.saturating_mul(4)).collect();
        if fitting(&cells, width) < cells.len() {
            cells.truncate(fitting(&cells, width.saturating_sub(1)));
            cells.push(("…", cells.last().map_or(0, |(_, span)| *span)));
        }
        self.row(0, &cells)
    }

    fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let spans = self.spans.iter().enumerate();
        spans.flat_map(|(span, (_, text))| text.graphemes(true).map(move |it| (it, span)))
    }

    fn row(&self, indent: usize, cells: &[Cell]) -> TerminalRow {
        let mut row = TerminalRow { text: " ".repeat(indent), columns: indent };
        for run in cells.chunk_by(|a, b| a.1 == b.1) {
            let text: String = run.iter().map(|(grapheme, _)| *grapheme).collect();
            row.columns += run.iter().map(|(grapheme, _)| grapheme.width()).sum::<usize>();
            row.text += &self.spans[run[0].1].0.apply_to(text).to_string();
        }
        row
    }
}

/// How many of the first cells fit into `width` columns.
fn fitting(cells: &[Cell], width: usize) -> usize {
    let mut columns = 0;
    let fits = |(grapheme, _): &&Cell| {
        columns += grapheme.width();
        columns <= width
    };
    cells.iter().take_while(fits).count()
}
