//! Every command, through the binary, with real git and test runners. Only the model is scripted.

mod demo;
mod harness;
