//! With no settings, no secret leaves, no work is lost, and nothing is planted.

mod bounds;
mod caches;
mod hidden_secrets;
mod in_place;
mod logins;
mod planting;
mod redaction;
mod undo;
mod unseen_content;
