//! Every command, through the binary, with real git and test runners. Only the model is scripted.

mod boundaries;
mod compatibility;
mod config;
mod delivery;
mod demo;
mod detection;
mod doctor;
mod git_states;
mod harness;
mod identity;
mod isolation;
mod mixed_files;
mod permissions;
mod prompt;
mod receipts;
mod refusals;
mod repair;
mod report;
mod resume;
mod run;
mod runners;
mod schemas;
mod signing;
mod team;
mod trust;
mod verdicts;
