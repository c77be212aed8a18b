//! One file a command. Each returns its exit code.

pub mod demo;
pub mod doctor;
pub mod gate;
pub mod init;
pub mod permit;
pub mod run;
pub mod schema;
pub mod solve;
pub mod trust;
pub mod verify;
