//! Checks each effect of a tool call against a policy. The call gets the strictest of the
//! decisions.

mod commands;
mod evaluator;
mod files;
mod refusals;

use super::effects::{self, Effect, PathTarget};
use super::rule::{Access, RulePattern};
use super::{Decision, McpToolImpact, PermissionMode, Policy, ProjectPaths, ToolAction};
pub(super) use evaluator::Evaluator;
use evaluator::strictest;

impl Policy {
    /// Decides whether `action` may run. This runs no command and keeps no state, so repeating a
    /// call is never a reason to refuse it.
    pub fn permit(&self, action: &ToolAction, project: &ProjectPaths) -> Decision {
        Evaluator { policy: self, project }.action(action)
    }
}

impl Evaluator<'_> {
    pub fn action(&self, action: &ToolAction) -> Decision {
        let target = |path| PathTarget { path: self.project.cwd.join(path), is_pattern: false };
        match action {
            ToolAction::Read(path) => self.check_file_rules(Access::Read, &target(path), false),
            ToolAction::Write(path) => self.edit(&target(path)),
            ToolAction::Edit(path) => strictest([
                self.edit(&target(path)),
                self.check_file_rules(Access::Read, &target(path), false),
            ]),
            ToolAction::Call { tool, impact } => self.server_call(tool, *impact),
            ToolAction::Run(_)
                if self.policy.mode == PermissionMode::Yolo
                    && self.blocking_rules().next().is_none() =>
            {
                Decision::Allow
            }
            ToolAction::Run(source) => {
                strictest(effects::of(source, self.project).iter().map(|it| self.effect(it)))
            }
        }
    }

    fn server_call(&self, tool: &str, impact: McpToolImpact) -> Decision {
        let names_it =
            |subject: &RulePattern| matches!(subject, RulePattern::Tool(it) if it.matches(tool));
        let rules = self.blocking_rules().filter(|(rule, _)| names_it(&rule.subject));
        let by_rule = rules.map(|(rule, decide)| decide(refusals::rule(tool, rule)));
        let by_mode_and_risk = match impact {
            _ if self.is_allowed_by_rule(names_it) => Decision::Allow,
            McpToolImpact::Reads => Decision::Allow,
            McpToolImpact::Destroys if self.policy.mode >= PermissionMode::Auto => {
                self.ask_unless_yolo(refusals::destructive(tool))
            }
            McpToolImpact::Changes | McpToolImpact::Destroys => self.by_mode(tool),
        };
        strictest(by_rule.chain([by_mode_and_risk]))
    }

    pub fn effect(&self, effect: &Effect) -> Decision {
        match effect {
            Effect::Runs(command) => self.command(command),
            Effect::Uses(used, target) => self.file_use(*used, target),
            Effect::Redirects(target) if files::is_stream(&target.path) => Decision::Allow,
            Effect::Redirects(target) => self.edit(target),
            Effect::Alters(_) if self.allows_every_command() => Decision::Allow,
            Effect::Alters(what) => self.by_mode(what),
            Effect::Computed => self.unknown_command(refusals::computed()),
            Effect::Unparsed(error) => self.unknown_command(refusals::unparsed(*error)),
        }
    }
}
