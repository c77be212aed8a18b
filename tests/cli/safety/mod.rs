//! With default settings, no secret leaks, no work is lost, and no command leaves a hook that runs
//! outside the sandbox.

mod bounds;
mod caches;
mod hidden_secrets;
mod in_place;
mod logins;
mod planting;
mod redaction;
mod undo;
mod unseen_content;
