//! What well-known programs do with their arguments. A list of names or options is written as one
//! space-separated string, which `is_in` searches.

mod arguments;
pub mod files;
pub mod git;
pub mod interpreters;
mod publishers;
mod read_only;
mod stream_editors;
pub mod wrappers;

pub use arguments::Arguments;
use arguments::is_in;
pub use publishers::publishes;
pub use read_only::{is_harmless_variable, is_read_only};
