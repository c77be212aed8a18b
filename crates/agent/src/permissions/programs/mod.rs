//! What well-known programs do with their arguments. Tables are names with spaces between.

mod arguments;
pub mod files;
pub mod git;
pub mod interpreters;
mod publishers;
mod read_only;
mod stream_editors;
pub mod wrappers;

pub use arguments::Arguments;
pub use publishers::publishes;
pub use read_only::{is_harmless_variable, is_read_only};

fn is_in(table: &str, name: &str) -> bool {
    table.split_ascii_whitespace().any(|entry| entry == name)
}
