//! Tables that the writer of a receipt adds to `report.html`, given as plain data.

use maud::{Markup, html};

use super::{name, requirements};
use crate::review::Review;
use crate::{FindingId, FindingKind};

/// A titled table to add to `report.html`. All of its text is escaped, and secrets are redacted.
/// A table with no rows is left out.
#[derive(Clone, Debug)]
pub struct ExtraTable {
    pub title: String,
    /// Whether the number of rows follows the title.
    pub shows_row_count: bool,
    /// The column headings.
    pub columns: Vec<String>,
    pub rows: Vec<Vec<TableCell>>,
}

/// One cell of an [`ExtraTable`].
#[derive(Clone, Debug)]
pub enum TableCell {
    Text(String),
    /// Text in a column that is kept from wrapping.
    NoWrap(String),
    /// A finding's kind and subject. If the review holds a verifier's probe for the finding, from
    /// an earlier tree, the probe is shown too.
    Finding {
        id: FindingId,
        kind: FindingKind,
        subject: String,
    },
}

pub fn section(table: &ExtraTable, review: Option<&Review>) -> Markup {
    html! {
        @if !table.rows.is_empty() {
            section {
                h2 {
                    (name(&table.title))
                    @if table.shows_row_count { " " span.quiet { (table.rows.len()) } }
                }
                div.sheet {
                    table {
                        tr { @for heading in &table.columns { th { (name(heading)) } } }
                        @for row in &table.rows { tr { @for it in row { (cell(it, review)) } } }
                    }
                }
            }
        }
    }
}

fn cell(cell: &TableCell, review: Option<&Review>) -> Markup {
    let carried_over = review.into_iter().flat_map(|review| &review.standing);
    html! {
        @match cell {
            TableCell::Text(text) => td { (name(text)) },
            TableCell::NoWrap(text) => td.fixed { (name(text)) },
            TableCell::Finding { id, kind, subject } => td {
                span.badge { (kind) } " " (name(subject))
                @for finding in carried_over.filter(|it| it.id() == *id) {
                    @if let Some(probe) = &finding.probe { (requirements::probe(probe)) }
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_text_is_escaped_and_an_empty_table_is_left_out() {
        let (kind, subject) = (FindingKind::NoProof, "<s>".to_owned());
        let finding = TableCell::Finding { id: FindingId::new(kind, &subject), kind, subject };
        let mut table = ExtraTable {
            title: "<t>".into(),
            shows_row_count: true,
            columns: vec!["<c>".into()],
            rows: vec![vec![finding, TableCell::Text("<a>".into()), TableCell::NoWrap("&".into())]],
        };

        assert_eq!(
            section(&table, None).into_string(),
            concat!(
                r#"<section><h2>&lt;t&gt; <span class="quiet">1</span></h2><div class="sheet">"#,
                r#"<table><tr><th>&lt;c&gt;</th></tr><tr><td><span class="badge">no_proof</span> "#,
                r#"&lt;s&gt;</td><td>&lt;a&gt;</td><td class="fixed">&amp;</td></tr></table>"#,
                "</div></section>",
            )
        );
        table.rows.clear();
        assert_eq!(section(&table, None).into_string(), "");
    }
}
