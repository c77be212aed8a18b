//! Renders a judgement as an HTML page, a pull request comment in Markdown, or annotations.
//!
//! Almost every string in a report comes from a test, a patch or a model, so each is sanitized by
//! the `text` module before it is written.

mod annotations;
mod diff;
mod html;
mod markdown;
mod table;
mod text;
mod wording;

pub use annotations::annotations;
pub(crate) use html::html;
pub use html::{ExtraTable, TableCell, page};
pub use markdown::markdown;
pub use text::visible;
