//! The stacks, and how to know them in a command.

use crate::text::words;

/// In the order that their set-ups and builds run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stack {
    Python,
    Node,
    Cargo,
    Go,
    Make,
}

impl Stack {
    pub const LANGUAGES: [Self; 4] = [Self::Python, Self::Node, Self::Cargo, Self::Go];

    fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["python", "python3", "uv", "poetry"],
            Self::Node => &["npm", "pnpm", "yarn", "npx", "node"],
            Self::Cargo => &["cargo"],
            Self::Go => &["go"],
            Self::Make => &["make"],
        }
    }

    /// Words that mean a test run on their own.
    fn runners(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["pytest", "py.test", "unittest", "tox", "nox", "runtests.py"],
            Self::Node => &["jest", "vitest", "mocha", "ava"],
            Self::Cargo => &["nextest"],
            Self::Go => &["gotestsum", "ginkgo"],
            Self::Make => &[],
        }
    }

    pub fn is_run_by(self, commands: &str) -> bool {
        words(commands)
            .any(|word| self.programs().contains(&word) || self.runners().contains(&word))
    }

    pub fn is_tested_by(self, commands: &str) -> bool {
        // In lower case, `$(CARGO) test` reads as what it stands for.
        commands.to_lowercase().lines().any(|line| {
            let says_test = words(line).any(|word| word.trim_start_matches('-') == "test");
            words(line).any(|word| self.runners().contains(&word))
                || says_test && self.is_run_by(line)
        })
    }
}
