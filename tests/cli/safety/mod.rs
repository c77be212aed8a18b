//! With default settings, no secret leaks, no work is lost, and no command leaves a hook that runs
//! outside the sandbox.

mod caches;
mod hidden_secrets;
mod hook_injection;
mod in_place;
mod logins;
mod redaction;
mod resource_limits;
mod undo;
mod unseen_content;
