//! Checks that no text makes the permission check panic, and that a stricter policy never allows
//! more. No command is run.

#![no_main]

use std::sync::LazyLock;

use proofmark_agent::permissions::{PermissionMode, Policy, Rule};
use proofmark_fuzz::{allows, policy};

const DENY: [&str; 3] = ["Bash(git push -f:*)", "Read(.env)", "Edit(src/**)"];
static STRICT: LazyLock<Policy> = LazyLock::new(|| policy(PermissionMode::ReadOnly, &DENY));
static LOOSE: LazyLock<Policy> = LazyLock::new(|| policy(PermissionMode::Auto, &[]));

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(allows(&STRICT, text) <= allows(&LOOSE, text), "{text:?}");
    drop(text.parse::<Rule>());
});
