//! Recognises secrets, and redacts them from whatever Proofmark sends, stores or shows.
//!
//! A secret is a value that this process has learned from its variables and credential files, or
//! text with the shape of a well-known token. What it has learned holds for the whole process, so
//! that no place where text leaves it can be handed an incomplete list.

mod files;
mod json;
mod known;
mod redaction;
mod shapes;
mod stream;
mod variables;

pub use files::{env_file_without_values, learn_credential_file, learn_env_file, without_secrets};
pub use json::{redact_fields, redact_json};
pub use known::{exempt, learn, learn_variable};
pub use redaction::{Markers, redact, redact_in_place};
pub use shapes::tokens;
pub use stream::Stream;
pub use variables::is_secret_variable;
