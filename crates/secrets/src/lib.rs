//! Recognises secrets, and redacts them from whatever Proofmark sends, stores or shows.
//!
//! A secret is either a value that this process has learned from its environment variables and
//! credential files, or text in the format of a well-known token. Learned values are global to the
//! process, so that no caller can redact with an incomplete list.
//!
//! Start reading at `redaction.rs`. `known.rs` holds the learned values, and `token_formats.rs` the
//! patterns.

mod files;
mod json;
mod known;
mod redaction;
mod stream;
mod token_formats;
mod variables;

pub use files::{env_file_without_values, learn_credential_file, learn_env_file, without_secrets};
pub use json::{redact_fields, redact_json};
pub use known::{exempt, learn, learn_variable};
pub use redaction::{RedactionMarkers, redact, redact_in_place};
pub use stream::StreamRedactor;
pub use token_formats::tokens;
pub use variables::is_secret_variable;
