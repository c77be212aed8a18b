//! Flags that several commands share, and how each combines with config.
//!
//! The doc comment of a flag is its `--help` text. The flags that derive `Serialize` are stored in a
//! run's journal under their fields' names, so renaming such a field needs a `#[serde(rename)]`.

mod gate;
mod model;
mod permissions;
mod resume;
mod roles;

use clap::builder::{PossibleValuesParser, TypedValueParser};

pub use gate::{FormatFlag, GateFlags, VerdictFormat};
pub use model::ModelFlags;
pub use permissions::PermissionFlags;
pub use resume::ResumeFlags;
pub use roles::{RoleFlags, VerifierFlags};

// The flags of `run` and `chat`. A doc comment here would replace those commands' help text.
#[derive(clap::Args, Default, PartialEq)]
pub struct AgentFlags {
    #[command(flatten)]
    pub resume: ResumeFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub permissions: PermissionFlags,
}

/// Parses a library's enum by its serde names, so that the libraries need not depend on clap.
pub fn one_of<T>(names: &[&'static str]) -> impl TypedValueParser<Value = T>
where
    T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names)
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}
