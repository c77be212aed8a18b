//! Reads the user's and the project's settings, and resolves them for the other crates.
//!
//! [`config`] defines the keys. [`project_config`] combines the two config files, as far as
//! [`trust`] allows. [`sandbox`] and [`agent`] turn the result into those crates' own settings.

pub mod agent;
pub mod claude_rules;
pub mod config;
pub mod extensions;
pub mod keys;
pub mod project_config;
pub mod sandbox;
pub mod trust;
