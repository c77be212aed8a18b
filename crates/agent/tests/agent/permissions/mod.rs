//! Tests of a policy's decisions. No command in these tests is run, except in `tools`.

mod auto;
mod modes;
mod rules;
mod syntax;
mod tools;

use proofmark_agent::permissions::{
    Decision, PermissionMode, Policy, ProjectPaths, RefusalCause, ToolAction,
};

use crate::project::Project;

fn policy(mode: PermissionMode, allow: &[&str], ask: &[&str], deny: &[&str]) -> Policy {
    let rules = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    let mut policy = Policy::default();
    (policy.mode, policy.allow, policy.ask, policy.deny) =
        (mode, rules(allow), rules(ask), rules(deny));
    policy
}

/// A policy, and a small project in which to check commands against it.
struct PolicyTester {
    policy: Policy,
    project: Project,
}

impl PolicyTester {
    fn new(mode: PermissionMode, allow: &[&str], deny: &[&str]) -> Self {
        let project = Project::new().with(".env", "KEY=secret\n").with("src/lib.py", "");
        std::os::unix::fs::symlink(".env", project.path("link")).unwrap();
        Self { policy: policy(mode, allow, &[], deny), project }
    }

    fn of(mode: PermissionMode) -> Self {
        Self::new(mode, &[], &[])
    }

    fn decide(&self, command: &str) -> Decision {
        self.policy.permit(&ToolAction::Run(command), &ProjectPaths::of(&self.project.sandbox))
    }

    #[track_caller]
    fn allows(&self, commands: &[&str]) {
        self.answers(None, commands);
    }

    #[track_caller]
    fn refuses(&self, cause: RefusalCause, commands: &[&str]) {
        self.answers(Some(cause), commands);
    }

    #[track_caller]
    fn answers(&self, expected: Option<RefusalCause>, commands: &[&str]) {
        let cause = |command| self.decide(command).headless().err().map(|refusal| refusal.cause);
        let answers = commands.iter().map(|command| (command, cause(command)));
        let wrong: Vec<_> = answers.filter(|(_, cause)| *cause != expected).collect();
        assert!(wrong.is_empty(), "expected {expected:?}: {wrong:#?}");
    }
}
