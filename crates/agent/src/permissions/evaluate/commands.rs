//! Checks one simple command against the rules, the mode and the list of risky commands.

use std::path::Path;

use super::evaluator::{Evaluator, strictest};
use super::refusals;
use crate::permissions::effects::{self, SimpleCommand};
use crate::permissions::programs::git::{self, DataLoss};
use crate::permissions::programs::{self, interpreters};
use crate::permissions::rule::{RuleMatch, RulePattern};
use crate::permissions::word::{ShellWord, abbreviated};
use crate::permissions::{Decision, PermissionMode, Refusal};

impl Evaluator<'_> {
    pub(super) fn command(&self, command: &SimpleCommand) -> Decision {
        strictest([self.check_command_rules(command), self.check_mode_and_risk(command)])
    }

    fn check_command_rules(&self, command: &SimpleCommand) -> Decision {
        let shown = || format!("`{}`", abbreviated(&command.words));
        let by_rule = self.blocking_rules().map(|(rule, decide)| match &rule.subject {
            RulePattern::Command(pattern) => match pattern.blocks(command) {
                RuleMatch::Yes => decide(refusals::rule(&shown(), rule)),
                RuleMatch::Maybe => Decision::Ask(refusals::rule_may_apply(&shown(), rule)),
                RuleMatch::No => Decision::Allow,
            },
            RulePattern::File(..) | RulePattern::Tool(_) => Decision::Allow,
        });
        strictest(by_rule)
    }

    fn check_mode_and_risk(&self, command: &SimpleCommand) -> Decision {
        let (program, arguments) = (command.program(), command.arguments());
        if self.is_allowed_by_rule(
            |it| matches!(it, RulePattern::Command(pattern) if pattern.allows(command)),
        ) {
            return Decision::Allow;
        }
        if self.policy.mode < PermissionMode::Auto
            && !programs::is_read_only(&command.words[0], arguments)
        {
            return self.by_mode(&format!("`{}`", abbreviated(&command.words)));
        }
        match interpreters::inline_code(program, arguments) {
            // A shell script on stdin cannot be inspected, so it could hold any command that a rule
            // blocks.
            Some(from_file) if from_file.is_shell() => {
                self.unknown_command(refusals::inline_code(command, from_file))
            }
            Some(from_file) => self.ask_unless_yolo(refusals::inline_code(command, from_file)),
            None => {
                self.irreversible(command).map_or(Decision::Allow, |it| self.ask_unless_yolo(it))
            }
        }
    }

    /// The refusal for a command that publishes something or discards uncommitted work.
    fn irreversible(&self, command: &SimpleCommand) -> Option<Refusal> {
        if programs::publishes(command.program(), command.arguments()) {
            return Some(refusals::publish(command));
        }
        let discards =
            match (command.program() == "git").then(|| git::loss(command.arguments()))?? {
                DataLoss::IgnoredFiles => true,
                _ if self.policy.users_work_is_safe => false,
                DataLoss::Work => true,
                DataLoss::WorkIfPath(word) => self.may_be_path(&word, command),
            };
        discards.then(|| refusals::discard(&abbreviated(&command.words)))
    }

    /// Whether the operand of `git checkout` may be a path, whose changes would be lost, and not a
    /// branch.
    fn may_be_path(&self, word: &ShellWord, command: &SimpleCommand) -> bool {
        let Some(text) = word.literal() else { return true };
        let extension = Path::new(text).extension().and_then(|it| it.to_str());
        let mut folders = command.folders.clone();
        for folder in git::split(command.arguments()).values("-C") {
            folders = effects::paths(folder, &folders);
        }
        let exists = |path: &_| self.project.files.walk(path, 0).is_none_or(|it| !it.is_empty());
        text.contains([':', '*'])
            || extension.is_some_and(|it| it != "x" && it.chars().all(char::is_alphabetic))
            || effects::paths(word, &folders).iter().any(|path| exists(path.as_path()))
    }
}
