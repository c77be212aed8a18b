//! A judgement for people to read: as one page of HTML, or as a pull request's comment.
//!
//! Almost every string in here was written by a test, a patch or a model. Each goes through
//! `text` on its way out.

mod diff;
mod facts;
mod html;
mod markdown;
mod table;
mod text;

pub(crate) use html::html;
pub use html::{ExtraTable, TableCell, page};
pub use markdown::markdown;
pub use text::visible;
