//! The evaluator, and the decisions that the checks of commands and of files have in common.

use proofmark_secrets::redact;
use tracing::debug;

use super::refusals;
use crate::permissions::rule::RulePattern;
use crate::permissions::{
    Decision, PermissionMode, Policy, ProjectPaths, Refusal, RefusalCause, Rule,
};

/// Applies one policy to actions in one project.
pub struct Evaluator<'a> {
    pub policy: &'a Policy,
    pub project: &'a ProjectPaths<'a>,
}

/// A `deny` or `ask` rule, with the constructor of the decision that applies when it matches.
type BlockingRule<'a> = (&'a Rule, fn(Refusal) -> Decision);

impl Evaluator<'_> {
    /// The mode's decision on a change that no allow rule covers. `what` describes the change.
    pub(super) fn by_mode(&self, what: &str) -> Decision {
        match self.policy.mode {
            PermissionMode::ReadOnly => {
                Decision::Deny(refusals::mode(what, PermissionMode::ReadOnly))
            }
            PermissionMode::Ask => Decision::Ask(refusals::mode(what, PermissionMode::Ask)),
            PermissionMode::Auto | PermissionMode::Yolo => Decision::Allow,
        }
    }

    /// The decision on a command that cannot be audited or undone.
    pub(super) fn ask_unless_yolo(&self, refusal: Refusal) -> Decision {
        if self.policy.mode == PermissionMode::Yolo {
            Decision::Allow
        } else {
            Decision::Ask(refusal)
        }
    }

    /// The decision on a command whose text is unknown. Any `deny` or `ask` rule might apply to it,
    /// so such a rule makes it need approval even in `yolo` mode.
    pub(super) fn unknown_command(&self, refusal: Refusal) -> Decision {
        match self.policy.mode {
            PermissionMode::ReadOnly => Decision::Deny(refusal),
            _ if self.allows_every_command() && self.blocking_rules().next().is_none() => {
                Decision::Allow
            }
            _ => Decision::Ask(refusal),
        }
    }

    /// Deny rules, and then ask rules.
    pub(super) fn blocking_rules(&self) -> impl Iterator<Item = BlockingRule<'_>> {
        let deny = self.policy.deny.iter().map(|rule| (rule, Decision::Deny as fn(_) -> _));
        deny.chain(self.policy.ask.iter().map(|rule| (rule, Decision::Ask as fn(_) -> _)))
    }

    /// Whether `matches` accepts the pattern of any allow rule. `read-only` ignores allow rules.
    pub(super) fn is_allowed_by_rule(&self, matches: impl Fn(&RulePattern) -> bool) -> bool {
        let mut rules =
            self.policy.allow.iter().filter(|_| self.policy.mode != PermissionMode::ReadOnly);
        let Some(rule) = rules.find(|rule| matches(&rule.subject)) else { return false };
        debug!(rule = &*redact(&rule.to_string()), "an allow rule matches");
        true
    }

    pub(super) fn allows_every_command(&self) -> bool {
        self.is_allowed_by_rule(
            |it| matches!(it, RulePattern::Command(pattern) if pattern.is_universal()),
        )
    }
}

/// The strictest decision: deny, then ask, then allow. A tie goes to the cause that is declared
/// first in [`RefusalCause`].
pub(super) fn strictest(decisions: impl IntoIterator<Item = Decision>) -> Decision {
    let rank = |decision: &Decision| -> (u8, Option<RefusalCause>) {
        match decision {
            Decision::Deny(refusal) => (0, Some(refusal.cause)),
            Decision::Ask(refusal) => (1, Some(refusal.cause)),
            Decision::Allow => (2, None),
        }
    };
    decisions.into_iter().min_by_key(rank).unwrap_or(Decision::Allow)
}
