//! Any text gets an answer, and a stricter policy never allows more. Nothing is run.

#![no_main]

use std::sync::LazyLock;

use proofmark_agent::permissions::{Mode, Policy, Rule};
use proofmark_fuzz::{allows, policy};

const DENY: [&str; 3] = ["Bash(git push -f:*)", "Read(.env)", "Edit(src/**)"];
static STRICT: LazyLock<Policy> = LazyLock::new(|| policy(Mode::ReadOnly, &DENY));
static LOOSE: LazyLock<Policy> = LazyLock::new(|| policy(Mode::Auto, &[]));

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(allows(&STRICT, text) <= allows(&LOOSE, text), "{text:?}");
    drop(text.parse::<Rule>());
});
